package installers

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"rocmup/internal/home"
	"rocmup/internal/project"
	"rocmup/internal/toolchain"
)

// staleLockError says why a lock file cannot be followed on this machine today.
type staleLockError struct{ reason string }

func (e *staleLockError) Error() string { return e.reason }

// Sync installs what a pin asks for, as its lock file has it. A lock file that
// is missing or cannot be followed is written anew, unless locked is set.
func (in *Installer) Sync(ctx context.Context, pin project.Pin, locked bool) (outcome Outcome, wroteLock bool, _ error) {
	lock, found, err := pin.ReadLock()
	if err != nil {
		return outcome, false, err
	}
	switch {
	case !found:
		err = &staleLockError{"it does not exist"}
	case lock.Pin != pin.Request():
		err = &staleLockError{fmt.Sprintf("it was written for %q, and %s asks for %q", lock.Pin, pin.Path, pin.Request())}
	default:
		outcome, err = in.followLock(ctx, pin, lock)
	}
	if _, stale := errors.AsType[*staleLockError](err); !stale {
		return outcome, false, err
	}
	if locked {
		return outcome, false, fmt.Errorf("cannot follow %s: %w\n\tto write it anew, run: rocmup sync", pin.LockPath(), err)
	}
	if found {
		in.say("Writing %s anew: %v", pin.LockPath(), err)
	}
	outcome, err = in.writeLock(ctx, pin)
	return outcome, err == nil, err
}

func (in *Installer) writeLock(ctx context.Context, pin project.Pin) (Outcome, error) {
	t, err := in.pinTarget(pin)
	if err != nil {
		return Outcome{}, err
	}
	plan, err := in.plan(ctx, t)
	if err != nil {
		return Outcome{}, err
	}
	t.build, t.selection, t.pinned = plan.Build, plan.Selection, byName(ownPackages(plan.Packages()))
	outcome, err := in.ensurePinned(ctx, t, func() error { return nil })
	if err != nil {
		return Outcome{}, err
	}
	lock := project.Lock{
		Toolchain: outcome.Toolchain.Name, Version: t.build.Release.Version, Source: t.build.Source, Build: t.build.Platform, GPUs: t.selection.GPUs,
	}
	// The receipt also has the hashes that no index gave.
	for _, p := range in.receiptOf(outcome.Toolchain).Packages {
		if _, isPinned := t.pinned[p.Name]; isPinned {
			lock.Packages = append(lock.Packages, project.LockedPackage{Name: p.Name, Version: p.Version, SHA256: p.SHA256})
		}
	}
	return outcome, pin.WriteLock(lock)
}

// pinTarget prefers the toolchain that the pin selects already, so that sync is no upgrade.
func (in *Installer) pinTarget(pin project.Pin) (target, error) {
	state, err := in.options.Home.Load()
	if err != nil {
		return target{}, err
	}
	if installed, err := state.Find(pin.Version); err == nil && installed.Source != toolchain.Linked {
		if t, err := in.targetOf(Request{Version: installed.Version.String(), From: installed.Build, Selection: pin.Selection}); err == nil {
			return t, nil
		}
	}
	return in.targetOf(Request{Version: pin.Version, Selection: pin.Selection})
}

func (in *Installer) followLock(ctx context.Context, pin project.Pin, lock project.Lock) (Outcome, error) {
	t, err := in.lockTarget(pin, lock)
	if err != nil {
		return Outcome{}, err
	}
	return in.ensurePinned(ctx, t, func() error {
		plan, err := in.plan(ctx, t)
		if _, unresolved := errors.AsType[*indexError](err); unresolved {
			// Resolving freely shows what the index has in place of the locked packages.
			plan, err = in.plan(ctx, target{build: t.build, selection: t.selection})
		}
		if err != nil {
			return err
		}
		var lines []string
		for _, difference := range Differences(lockedPackages(lock), ownPackages(plan.Packages())) {
			lines = append(lines, difference.String())
		}
		if len(lines) > 0 {
			return &staleLockError{"the signed index differs from it\n\t  " + strings.Join(lines, "\n\t  ")}
		}
		return nil
	})
}

func (in *Installer) lockTarget(pin project.Pin, lock project.Lock) (t target, err error) {
	t.pinned, t.selection = byName(lockedPackages(lock)), pin.Selection
	t.selection.GPUs = lock.GPUs
	if t.selection, err = in.normalise(t.selection); err != nil {
		return t, err
	}
	if t.build, err = in.buildOf(lock.Version, lock.Source, lock.Build); err != nil {
		return t, &staleLockError{err.Error()}
	}
	spec, _, err := in.parseVersion(Request{Version: pin.Version})
	if err != nil {
		return t, err
	}
	_, reachable := in.distroReleaseOf(t.build)
	switch {
	case !spec.Matches(lock.Version) || lock.Toolchain != t.build.ToolchainName():
		return t, &staleLockError{fmt.Sprintf("it names %s (ROCm %s), which the pin %q does not select", lock.Toolchain, lock.Version, pin.Version)}
	case !in.host.CanRun(t.build):
		return t, &staleLockError{fmt.Sprintf("%s needs glibc %s, and this machine has %s", describe(t.build), t.build.Glibc.Series(), in.host.Glibc.Series())}
	case t.build.Source == toolchain.Distro && !reachable:
		return t, &staleLockError{fmt.Sprintf("%s cannot be had on %s", describe(t.build), in.hostName())}
	}
	return t, nil
}

// ensurePinned gives the target's toolchain its pinned packages, beside any others
// that it has. check runs first, and only if something must be fetched.
func (in *Installer) ensurePinned(ctx context.Context, t target, check func() error) (Outcome, error) {
	return in.ensure(ctx, job{
		description:      "sync " + t.build.ToolchainName(),
		mayBecomeDefault: true,
		decide: func(state home.State) (target, bool, error) {
			extended, done, err := in.extend(state, t, t.build.Platform)
			if err != nil {
				return t, false, err
			}
			installed, _ := state.Named(t.build.ToolchainName())
			has := byName(in.receiptOf(installed).Packages)
			for name, pinned := range t.pinned {
				done = done && len(Differences([]toolchain.Package{pinned}, []toolchain.Package{has[name]})) == 0
			}
			if done {
				return extended, true, nil
			}
			return extended, false, check()
		},
	})
}

func lockedPackages(lock project.Lock) (packages []toolchain.Package) {
	for _, p := range lock.Packages {
		packages = append(packages, toolchain.Package{Name: p.Name, Version: p.Version, SHA256: p.SHA256})
	}
	return packages
}
