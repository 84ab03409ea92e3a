package installers

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"rocmup/internal/fetch"
	"rocmup/internal/format"
	"rocmup/internal/home"
	"rocmup/internal/store"
	"rocmup/internal/toolchain"
	"rocmup/manifest"
)

// Outcome is what an install came to.
type Outcome struct {
	Toolchain toolchain.Toolchain
	// Changed is false if the toolchain was there already, with all that was asked for.
	Changed bool
	// Default is the name of the home's default afterwards.
	Default string
}

// Plan returns every package that the toolchain would have after Install. It changes only the cache.
func (in *Installer) Plan(ctx context.Context, request Request) (*Plan, error) {
	var state home.State
	if in.options.Machine.IsLocal() {
		var err error
		if state, err = in.options.Home.Load(); err != nil {
			return nil, err
		}
	}
	return in.planIn(ctx, state, request)
}

func (in *Installer) planIn(ctx context.Context, state home.State, request Request) (plan *Plan, err error) {
	err = in.withFallback(request, func(t target) (err error) {
		if t, _, err = in.extend(state, t, request.From); err == nil {
			in.warnOfHardware(t.build)
			plan, err = in.plan(ctx, t)
		}
		return err
	})
	return plan, err
}

// Install makes a toolchain, or adds to one that is there. The first one becomes the default.
func (in *Installer) Install(ctx context.Context, request Request) (Outcome, error) {
	return in.install(ctx, request, true)
}

func (in *Installer) install(ctx context.Context, request Request, mayBecomeDefault bool) (outcome Outcome, err error) {
	err = in.withFallback(request, func(t target) (err error) {
		outcome, err = in.ensure(ctx, job{
			description:      "install " + t.build.ToolchainName(),
			mayBecomeDefault: mayBecomeDefault,
			decide:           func(state home.State) (target, bool, error) { return in.extend(state, t, request.From) },
		})
		return err
	})
	return outcome, err
}

// withFallback works on a request's target. Where no version was named and AMD's
// server is out of reach, it works on the distro's own build instead.
func (in *Installer) withFallback(request Request, work func(target) error) error {
	t, err := in.targetOf(request)
	if err != nil {
		return err
	}
	failure := work(t)
	if request.Version != "" || request.From != "" || t.build.Source == toolchain.Distro ||
		!errors.Is(failure, fetch.ErrUnreachable) && !errors.Is(failure, fetch.ErrOffline) {
		return failure
	}
	instead, err := in.targetOf(Request{From: string(toolchain.Distro), Selection: request.Selection})
	if err != nil {
		return failure
	}
	in.say("AMD's server cannot be reached, so this takes %s.\n\tfor AMD's later, run: rocmup install %s", describe(instead.build), t.build.Release.Version.Series())
	return work(instead)
}

func (in *Installer) targetOf(request Request) (t target, err error) {
	if err := in.checkMachine(); err != nil {
		return t, err
	}
	spec, from, err := in.parseVersion(request)
	if err != nil {
		return t, err
	}
	if t.selection, err = in.normalise(request.Selection); err != nil {
		return t, err
	}
	t.anyPatch = !spec.IsExact()
	t.build, err = in.choose(spec, from, t.selection)
	return t, err
}

// extend makes a target keep what the toolchain of its name already has, and
// reports whether that toolchain has all of it.
func (in *Installer) extend(state home.State, t target, from string) (_ target, done bool, _ error) {
	installed, exists := state.Named(t.build.ToolchainName())
	if !exists {
		return t, false, nil
	}
	if installed.Source == toolchain.Linked {
		return t, false, fmt.Errorf("the name %s is taken by the linked directory %s\n\trun: rocmup uninstall %[1]s", installed.Name, installed.LinkedDir)
	}
	if from != t.build.Platform {
		if build, err := in.buildOf(installed.Version, installed.Source, installed.Build); err == nil {
			t.build = build
		}
	}
	t.selection = in.merge(t.build, installed.Selection, t.selection)
	// A tree that someone has deleted is made again.
	_, lost := toolchain.ReadReceipt(in.options.Home.Tree(installed.Tree))
	if errors.Is(lost, format.ErrNewer) {
		return t, false, lost
	}
	return t, lost == nil && t.build.Platform == installed.Build && sameSelection(t.selection, installed.Selection), nil
}

// job is one change to one toolchain.
type job struct {
	description      string
	mayBecomeDefault bool
	// decide gives the target for a state, and whether the state meets it already.
	decide func(home.State) (t target, done bool, err error)
}

// ensure decides under the lock, since another process may have done the work meanwhile.
func (in *Installer) ensure(ctx context.Context, j job) (Outcome, error) {
	if outcome, done := in.doneInReadOnlyHome(j); done {
		return outcome, nil
	}
	change, err := in.options.Begin(ctx, j.description)
	if err != nil {
		return Outcome{}, err
	}
	defer change.Close()
	t, done, err := j.decide(change.State())
	if err != nil {
		return Outcome{}, err
	}
	name := t.build.ToolchainName()
	if !done {
		in.warnOfHardware(t.build)
		plan, err := in.plan(ctx, t)
		if err != nil {
			return Outcome{}, err
		}
		name = plan.Build.ToolchainName()
		isFirst := len(change.State().Toolchains) == 0
		if done, err = in.apply(ctx, change, plan); err != nil {
			return Outcome{}, err
		}
		if isFirst && j.mayBecomeDefault {
			change.SetDefault(name)
		}
	}
	return commit(change, name, !done)
}

// doneInReadOnlyHome lets those who cannot take the lock ask for what is there already.
func (in *Installer) doneInReadOnlyHome(j job) (Outcome, bool) {
	if !in.options.Home.IsReadOnly() {
		return Outcome{}, false
	}
	state, err := in.options.Home.Load()
	if err != nil {
		return Outcome{}, false
	}
	t, done, _ := j.decide(state) // Begin refuses whatever is not done.
	return outcomeOf(state, t.build.ToolchainName(), false), done
}

// apply puts a plan's toolchain into a change, unless the same is there already.
func (in *Installer) apply(ctx context.Context, change *store.Change, plan *Plan) (wasThere bool, _ error) {
	old, exists := change.State().Named(plan.Build.ToolchainName())
	if exists && sameSelection(old.Selection, plan.Selection) && sameOwnPackages(in.receiptOf(old).Packages, plan.Packages()) {
		return true, nil
	}
	return false, in.build(ctx, change, plan)
}

func commit(change *store.Change, name string, changed bool) (Outcome, error) {
	if err := change.Commit(); err != nil {
		return Outcome{}, err
	}
	return outcomeOf(change.State(), name, changed), nil
}

func outcomeOf(state home.State, name string, changed bool) Outcome {
	installed, _ := state.Named(name)
	return Outcome{Toolchain: installed, Changed: changed, Default: state.Default}
}

// receiptOf is empty for a linked toolchain, and for one whose receipt is damaged.
func (in *Installer) receiptOf(t toolchain.Toolchain) toolchain.Receipt {
	if t.Tree == "" {
		return toolchain.Receipt{}
	}
	receipt, _ := toolchain.ReadReceipt(in.options.Home.Tree(t.Tree))
	return receipt
}

func ownPackages(packages []toolchain.Package) []toolchain.Package {
	return slices.DeleteFunc(slices.Clone(packages), func(p toolchain.Package) bool { return p.ForHost })
}

func sameOwnPackages(a, b []toolchain.Package) bool {
	return len(Differences(ownPackages(a), ownPackages(b))) == 0
}

// toolchainOf describes what a plan makes, but for its tree and layout.
func (in *Installer) toolchainOf(plan *Plan) toolchain.Toolchain {
	name := plan.Build.ToolchainName()
	return toolchain.Toolchain{
		Name: name, Version: plan.Build.Release.Version, Source: plan.Build.Source, Build: plan.Build.Platform,
		Selection: plan.Selection, Components: plan.Components, Prefix: in.options.Home.Prefix(name),
	}
}

// installedBuild is buildOf for a toolchain that rocmup made.
func (in *Installer) installedBuild(t toolchain.Toolchain, verb string) (manifest.Build, error) {
	if t.Source == toolchain.Linked {
		return manifest.Build{}, fmt.Errorf("cannot %s %s: it is a linked directory, which rocmup never writes to\n\tafter changing %s yourself, run: rocmup link %[2]s %[3]s", verb, t.Name, t.LinkedDir)
	}
	return in.buildOf(t.Version, t.Source, t.Build)
}
