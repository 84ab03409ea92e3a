package installers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"rocmup/doctor"
	"rocmup/home"
	"rocmup/installers/choose"
	"rocmup/installers/resolve"
	"rocmup/installers/source"
	"rocmup/installers/source/repo"
	"rocmup/internal/fault"
	"rocmup/internal/format"
	"rocmup/internal/set"
	"rocmup/internal/signature"
	"rocmup/manifest"
	"rocmup/rocm"
	"rocmup/store"
)

// This file has the steps that every verb takes, in their order.

// choose picks the build for a request, and fixes its version. A request for more of a release goes to the toolchain
// that is installed, if that can give it.
func (in *Installer) choose(ctx context.Context, state home.State, request Request) (choose.Goal, error) {
	if t, found := in.chooser.Narrowed(choose.Request(request), state.Find); found {
		request.Version, request.From = t.Version.String(), t.Build
	}
	goal, err := in.chooser.Goal(choose.Request(request))
	if err != nil {
		return goal, err
	}
	if t, found := in.chooser.Beside(choose.Request(request), goal, state.Toolchains); found {
		there, err := in.chooser.Goal(choose.Request{Version: t.Version.String(), From: t.Build, Selection: request.Selection})
		if err == nil {
			return there, nil
		}
		why, _, _ := strings.Cut(err.Error(), "\n")
		in.say("This cannot be added to %s: %s.\n\tit takes %s instead, as a toolchain beside it", t.Name, why,
			choose.Describe(goal.Build))
	}
	return in.fixVersion(ctx, goal)
}

// fixVersion asks the index for the version where the manifest cannot know it.
func (in *Installer) fixVersion(ctx context.Context, goal choose.Goal) (choose.Goal, error) {
	if goal.Build.Moves {
		return in.followSuite(ctx, goal), nil
	}
	release := goal.Build.Release
	if release.Unlisted {
		in.say("ROCm %s is newer than this rocmup's manifest, which ends at %s; trying it by that release's rules",
			release.Version.Series(), in.options.Manifest.Newest().Version)
	}
	if !release.Unlisted || !goal.AnyPatch || !goal.Build.Shared {
		return goal, nil
	}
	index, err := in.index(ctx, goal)
	if err == nil {
		goal.Build.Release.Version, err = source.NewestPatch(index, release.Version)
	}
	if err != nil {
		return goal, in.explain(ctx, goal, err)
	}
	return goal, nil
}

// index opens the verified index that holds a goal's release packages.
func (in *Installer) index(ctx context.Context, goal choose.Goal) (repo.Index, error) {
	build := goal.Build
	if in.unusable != nil {
		return nil, in.unusable
	}
	if build.Source == rocm.Distro {
		return in.distroIndex(ctx, build)
	}
	key := fmt.Sprint(build.URLs, build.Platform, build.FamiliesOf(goal.Selection.Targets()...))
	if index, opened := in.indexes[key]; opened {
		return index, nil
	}
	keys, err := in.trustedKeys()
	if err != nil {
		return nil, err
	}
	index, err := source.Open(ctx, repo.Origin{
		Build: build, GPUs: goal.Selection.Targets(), Manifest: in.options.Manifest, Machine: in.chooser.Machine,
		Client: in.client, AllowUnsigned: in.options.AllowUnsigned,
		Trust: &signature.Trust{Keys: keys, Fingerprints: build.Key.Fingerprints, KeyURLs: build.Key.URLs, Client: in.client},
	})
	if err == nil {
		in.indexes[key] = index
	}
	return index, err
}

func (in *Installer) distroIndex(ctx context.Context, build manifest.Build) (repo.Index, error) {
	instead := fmt.Sprintf("run: rocmup install %s --from amd", build.Release.Version)
	release, reachable := in.chooser.DistroRelease(build)
	if !reachable {
		return nil, fault.Errorf("it cannot be had from the package sources of %s", in.chooser.HostName()).Then(instead)
	}
	group := in.hostRepos.Release(ctx, release)
	switch {
	case group.Unusable:
		return nil, group.Failure
	case group.Failure != nil:
		in.say("warning: going on without one of the package sources: %v", group.Failure)
	case group.Index.Location() == "":
		return nil, fault.Errorf("apt has no source for %s on this machine", in.chooser.Host.Release.Codename).
			Next("add one under /etc/apt/sources.list.d, or %s", instead)
	}
	return group.Index, nil
}

// merge makes a goal keep what the toolchain of its name has, and reports whether that toolchain meets the goal already.
func (in *Installer) merge(state home.State, goal choose.Goal) (_ choose.Goal, met bool, _ error) {
	installed, exists := state.Named(goal.Build.ToolchainName())
	if !exists {
		return goal, false, nil
	}
	if installed.Source == rocm.Linked {
		return goal, false, fault.Errorf("the name %s is taken by the linked directory %s",
			installed.Name, installed.LinkedDir).
			Next("run: rocmup uninstall %s", installed.Name)
	}
	asked := goal.Selection.With
	if goal.Selection.Profile != "" && goal.Pinned == nil {
		asked = in.chooser.Components(goal.Build, goal.Selection)
	}
	goal, err := in.chooser.Extend(goal, installed)
	if err != nil {
		return goal, false, err
	}
	// A tree that someone has deleted is made again.
	receipt, lost := rocm.ReadReceipt(in.options.Home.Tree(installed.Tree))
	if errors.Is(lost, format.ErrNewer) {
		return goal, false, lost
	}
	goal.Closed, goal.Libraries, goal.Force = false, choose.LibrariesOf(receipt), receipt.Forced
	if len(goal.TakeOut) > 0 {
		goal.Libraries = nil // The check finds again those that the rest still needs.
	}
	// A later manifest may give a profile more components than the toolchain was made with.
	lacking := set.Without(asked, slices.Concat(installed.Components, receipt.OmittedComponents))
	met = lost == nil && goal.Build.Platform == installed.Build && goal.Selection.Equal(installed.Selection) &&
		len(lacking) == 0
	has := rocm.ByName(receipt.Packages)
	for name, pinned := range goal.Pinned {
		met = met && isSameFile(pinned, has[name])
	}
	return goal, met, nil
}

// resolve makes the plan for a goal, and says what it goes without. Its errors name the release.
func (in *Installer) resolve(ctx context.Context, goal choose.Goal) (plan resolve.Plan, err error) {
	if goal, err = in.chooser.WithDefaults(goal); err != nil {
		return plan, err
	}
	goal.Force = goal.Force || in.options.Force
	if plan, err = in.plan(ctx, goal); err != nil {
		return plan, in.explain(ctx, goal, err)
	}
	in.tellOfGaps(plan)
	return plan, nil
}

func (in *Installer) plan(ctx context.Context, goal choose.Goal) (resolve.Plan, error) {
	planner, err := in.planner(ctx, goal)
	if err == nil {
		err = in.checkSuite(goal, planner.Index)
	}
	if err != nil {
		return resolve.Plan{}, err
	}
	plan, err := planner.Plan(goal)
	return plan, cmp.Or(ctx.Err(), err)
}

func (in *Installer) planner(ctx context.Context, goal choose.Goal) (resolve.Planner, error) {
	index, err := in.index(ctx, goal)
	return resolve.Planner{
		Chooser: in.chooser, Index: index, HostRepos: in.hostRepos.Dependencies(ctx),
		Holds: func(item resolve.Item, soname string) bool { return in.stager.Holds(ctx, item, soname) },
	}, err
}

// stage makes a plan's tree, and puts it into the change unless it would not work.
func (in *Installer) stage(ctx context.Context, change *store.Change, plan resolve.Plan) error {
	name := plan.Build.ToolchainName()
	old, _ := change.State().Named(name)
	var id string
	tree, plan, err := in.complete(ctx, plan, in.options.Home.Tree(old.Tree), func() (dir string, err error) {
		id, dir, err = change.Stage(name)
		return dir, err
	})
	if err == nil {
		err = choose.RefuseGPUs(set.Without(tree.Unbuildable, old.Selection.Targets()))
	}
	if err == nil && len(doctor.Errors(tree.Findings)) > 0 && !plan.Force {
		kept := "the downloads are kept; "
		if in.options.NoCache {
			kept = ""
		}
		err = fault.Errorf("it would not work on this machine, so nothing was changed\n%s", joinLines(tree.Findings, "\n")).
			Next("%sto keep the toolchain anyway, run: rocmup install %s --force", kept, spell(plan.Build, plan.Selection))
	}
	if err != nil {
		return in.explain(ctx, plan.Goal, err)
	}
	for _, finding := range tree.Findings {
		in.say("%s", finding)
	}
	in.tellOfUserFiles(tree.UserFiles, in.options.Home.Tree(old.Tree))
	in.tellOfKernels(plan.Build, tree)
	in.tellOfNoTarget(tree.Toolchain, old)
	tree.Toolchain.Tree = id
	change.Put(tree.Toolchain)
	return nil
}

func commit(change *store.Change, name string, changed bool) (Outcome, error) {
	if err := change.Commit(); err != nil {
		return Outcome{}, err
	}
	return outcomeOf(change.State(), name, changed), nil
}
