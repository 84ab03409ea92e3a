package installers

import (
	"context"
	"errors"
	"strings"

	"rocmup/home/project"
	"rocmup/installers/choose"
	"rocmup/installers/resolve"
	"rocmup/internal/fault"
	"rocmup/rocm"
)

// Sync installs what a pin asks for, as its lock file has it. A lock file that is missing or cannot be followed is
// written anew, unless locked is set.
func (in *Installer) Sync(ctx context.Context, pin project.Pin, locked bool) (outcome Outcome, wroteLock bool, _ error) {
	lock, err := pin.ReadLock()
	if err == nil {
		outcome, err = in.followLock(ctx, pin, lock)
	}
	stale, isStale := errors.AsType[*project.StaleLockError](err)
	if !isStale {
		return outcome, false, err
	}
	if locked {
		return outcome, false, fault.Errorf("cannot follow %s: %w", pin.LockPath(), err).
			Next("to write it anew, run: rocmup sync%s", keepFiles(err))
	}
	if !stale.Missing {
		in.say("Writing %s anew: %v", pin.LockPath(), err)
	}
	outcome, err = in.writeLock(ctx, pin)
	return outcome, err == nil, err
}

func (in *Installer) writeLock(ctx context.Context, pin project.Pin) (Outcome, error) {
	goal, err := in.pinGoal(ctx, pin)
	if err != nil {
		return Outcome{}, err
	}
	plan, err := in.resolve(ctx, goal)
	if err != nil {
		return Outcome{}, err
	}
	goal.ExactPlatform, goal.Pinned = true, rocm.ByName(rocm.ReleasePackages(plan.Packages()))
	outcome, err := in.ensure(ctx, "sync", goal, firstIsDefault)
	if err != nil {
		return Outcome{}, err
	}
	t := outcome.Toolchain
	// The lock also takes the packages that the check of the tree has added.
	if goal.Libraries = choose.LibrariesOf(in.receiptOf(t)); len(goal.Libraries) > 0 {
		if plan, err = in.resolve(ctx, goal); err != nil {
			return Outcome{}, err
		}
		goal.Pinned = rocm.ByName(rocm.ReleasePackages(plan.Packages()))
	}
	lock := project.Lock{Toolchain: t.Name, Version: t.Version, Source: t.Source, Build: t.Build,
		GPUs: plan.Selection.Targets()}
	// The receipt also has the hashes that no index gave.
	for _, p := range in.receiptOf(t).Packages {
		if _, isPinned := goal.Pinned[p.Name]; isPinned {
			lock.Packages = append(lock.Packages, project.LockedPackage{Name: p.Name, Version: p.Version, SHA256: p.SHA256})
		}
	}
	return outcome, pin.WriteLock(lock)
}

// pinGoal prefers the toolchain that the pin selects already, so that sync is no upgrade.
func (in *Installer) pinGoal(ctx context.Context, pin project.Pin) (choose.Goal, error) {
	state, err := in.options.Home.Load()
	if err != nil {
		return choose.Goal{}, err
	}
	if installed, err := state.Find(pin.Version); err == nil && installed.Source != rocm.Linked {
		request := Request{Version: installed.Version.String(), From: installed.Build, Selection: pin.Needs()}
		if goal, err := in.choose(ctx, state, request); err == nil {
			return goal, nil
		}
	}
	return in.choose(ctx, state, Request{Version: pin.Version, Selection: pin.Needs()})
}

func (in *Installer) followLock(ctx context.Context, pin project.Pin, lock project.Lock) (Outcome, error) {
	goal, err := in.lockGoal(pin, lock)
	if err != nil {
		return Outcome{}, err
	}
	// The index is asked only if something must be fetched.
	if _, installed := in.installed(goal); !installed {
		if err := in.compareWithIndex(ctx, goal, lock); err != nil {
			return Outcome{}, err
		}
	}
	return in.ensure(ctx, "sync", goal, firstIsDefault)
}

func (in *Installer) compareWithIndex(ctx context.Context, goal choose.Goal, lock project.Lock) error {
	locked := lockedPackages(lock)
	goal, err := in.chooser.WithDefaults(goal)
	if err != nil {
		return err
	}
	plan, err := in.plan(ctx, goal)
	if err == nil && len(Differences(locked, rocm.ReleasePackages(plan.Packages()))) == 0 {
		return nil
	}
	if _, unresolved := errors.AsType[*resolve.IndexError](err); err != nil && !unresolved {
		return in.explain(ctx, goal, err)
	}
	// Resolving freely shows what the index has in place of the locked packages.
	goal.Pinned, goal.Closed = nil, false
	if plan, err = in.resolve(ctx, goal); err != nil {
		return err
	}
	return &project.StaleLockError{Reason: describeChanges(Differences(locked, rocm.ReleasePackages(plan.Packages())))}
}

func (in *Installer) lockGoal(pin project.Pin, lock project.Lock) (goal choose.Goal, err error) {
	goal = choose.Goal{Pinned: rocm.ByName(lockedPackages(lock)), Selection: pin.Needs(), ExactPlatform: true,
		Closed: true}
	if len(lock.GPUs) > 0 {
		goal.Selection.Kernels = lock.GPUs
	}
	if goal.Selection, err = in.chooser.Normalise(goal.Selection); err != nil {
		return goal, err
	}
	var stale string
	switch goal.Build, err = in.chooser.BuildOf(lock.Version, lock.Source, lock.Build); {
	case err != nil:
		stale = fault.Text(err)
	case !in.chooser.Host.CanRun(goal.Build):
		stale = choose.Describe(goal.Build) + " " + in.chooser.NeedsGlibc(goal.Build)
	case !in.chooser.Reaches(goal.Build):
		stale = choose.Describe(goal.Build) + " cannot be had on " + in.chooser.HostName()
	default:
		if len(lock.GPUs) == 0 {
			goal.Selection = in.chooser.FitKernels(goal.Build, goal.Selection)
		}
		return goal, nil
	}
	return goal, &project.StaleLockError{Reason: stale}
}

func lockedPackages(lock project.Lock) (packages []rocm.Package) {
	for _, p := range lock.Packages {
		packages = append(packages, rocm.Package{Name: p.Name, Version: p.Version, SHA256: p.SHA256})
	}
	return packages
}

// keepFiles tells how to hold on to locked files, if the server has replaced them.
func keepFiles(stale error) string {
	if !strings.Contains(stale.Error(), rebuilt) {
		return ""
	}
	return "\n\tor, to keep the locked files, add --mirror with a mirror that was made before the change"
}
