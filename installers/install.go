package installers

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"

	"rocmup/doctor"
	"rocmup/installers/choose"
	"rocmup/installers/resolve"
	"rocmup/installers/source/repo"
	"rocmup/installers/stage"
	"rocmup/internal/fault"
	"rocmup/internal/fetch"
	"rocmup/internal/set"
	"rocmup/rocm"
	"rocmup/store"
	"rocmup/store/tree"
)

// Install brings a toolchain to a goal, as part of a change. It reports false if there was nothing to do. Every
// install, update, sync and repair goes through here.
func (in *Installer) Install(ctx context.Context, change *store.Change, goal choose.Goal) (changed bool, _ error) {
	change.RelyOn(goal.Name())
	change.RelyOn(goal.Base.Name)
	if goal.Work == choose.Nothing {
		return false, nil
	}
	if err := change.LockTrees(); err != nil {
		return false, err
	}
	plan, err := in.Plan(ctx, goal)
	if err != nil || isInstalled(plan) {
		return false, err
	}
	verb := "Installing"
	if goal.Repair {
		verb = "Repairing"
	}
	tree, plan, err := in.build(ctx, change, plan, verb)
	if err == nil {
		err = in.judge(plan, tree)
	}
	if err != nil {
		return false, in.explain(ctx, goal, err)
	}
	in.tellOfTree(plan, tree)
	tree.Toolchain.Profiles = in.Chooser.Profiles(plan.Build, plan.Components, plan.Omitted)
	change.Put(tree.Toolchain)
	if tree.Old != nil {
		change.Carry(tree.Old, tree.Toolchain.Tree)
	}
	return true, nil
}

// Plan lists every package that a goal's toolchain is made from, and says what it goes without. It changes only the cache.
func (in *Installer) Plan(ctx context.Context, goal choose.Goal) (resolve.Plan, error) {
	if goal.Work == choose.Resolve && !goal.Repair {
		in.warnOfHardware(goal.Build)
	}
	plan, err := in.plan(ctx, goal)
	if err != nil {
		return plan, in.explain(ctx, goal, err)
	}
	in.tellOfGaps(plan)
	return plan, nil
}

func (in *Installer) plan(ctx context.Context, goal choose.Goal) (plan resolve.Plan, err error) {
	planner := resolve.Planner{Chooser: in.Chooser}
	if goal.Work == choose.Resolve {
		planner, err = in.Planner(ctx, goal)
	}
	// Packages that are fixed already are the same in the last index that was read.
	isFixed := len(rocm.ReleasePackages(goal.Kept))+len(goal.Lock.Packages) > 0
	if isFixed && (fetch.IsUnavailable(err) || errors.Is(err, ErrNoBuild)) && !in.Client.ReadsCopy() {
		cached := in.offline()
		defer cached.Close()
		if plan, err := cached.plan(ctx, goal); err == nil {
			return plan, nil
		}
	}
	if err == nil && !isFixed {
		planner.Index = repo.NewestServing(planner.Index, func(index repo.Index) ([]fetch.File, error) {
			trial := planner
			trial.Index = index
			plan, err := trial.Plan(goal)
			release := set.Filter(plan.Items, func(item resolve.Item) bool { return !item.ForHost })
			return set.Map(release, resolve.Item.File), err
		})
	}
	if err == nil {
		plan, err = planner.Plan(goal)
	}
	if err == nil {
		err = in.checkVouched(plan)
	}
	return plan, cmp.Or(ctx.Err(), err)
}

// isInstalled reports whether a plan comes to what its toolchain has.
func isInstalled(plan resolve.Plan) bool {
	base := plan.Base
	return !plan.Repair && base.Name == plan.Name() && base.Build == plan.Build.Platform &&
		base.Selection.Equal(plan.Selection) && slices.Equal(base.Components, plan.Components) &&
		len(Differences(base.Receipt.Packages, plan.Packages())) == 0
}

// build makes a plan's tree. A library that the tree lacks goes back to the planner, until no new one can be had. Each
// round starts from the tree of the round before. It returns the last tree and its plan.
func (in *Installer) build(ctx context.Context, site stage.Site, plan resolve.Plan, verb string) (
	tree stage.Tree, _ resolve.Plan, _ error,
) {
	for oldDir := plan.Base.Dir; ; oldDir = tree.Dir {
		base := tree.Old
		staging, err := in.Stager.Begin(ctx, site, plan, oldDir)
		if err == nil {
			err = in.locate(ctx, plan, staging.Wanted, in.Client.Cached)
		}
		if err == nil {
			tree, err = staging.Finish(ctx, verb)
		}
		if err != nil {
			return tree, plan, err
		}
		if oldDir != plan.Base.Dir {
			tree.Old = base
			_ = os.RemoveAll(oldDir) // Whoever made the directory removes what is left.
		}
		next, improves, err := in.findLibraries(ctx, plan, tree.Findings)
		if err != nil || !improves {
			return tree, plan, err
		}
		plan = next
	}
}

// findLibraries plans again with the missing libraries that have not been looked for yet, and says what that adds.
func (in *Installer) findLibraries(ctx context.Context, plan resolve.Plan, findings []doctor.Finding) (
	next resolve.Plan, improves bool, _ error,
) {
	goal, had := plan.Goal, rocm.ByName(plan.Packages())
	missing := set.Filter(stage.Missing(findings), func(library choose.Library) bool {
		return !slices.ContainsFunc(goal.Libraries, func(sought choose.Library) bool {
			return sought.Soname == library.Soname && sought.IsMissed
		})
	})
	if len(missing) == 0 {
		return plan, false, ctx.Err()
	}
	inventory, _ := tree.ReadInventory(goal.Base.Dir) // Without one, no package is known to have had a library.
	for _, library := range missing {
		if holder := inventory.Holder(library.Soname); had[holder].Name == "" {
			library.Package = holder
		}
		isAlias := len(resolve.AliasesOf(in.Chooser.Manifest.Contents(goal.Build), library.Soname)) > 0
		breaks := slices.ContainsFunc(in.unexcused(plan, findings),
			func(finding doctor.Finding) bool { return finding.MissingLibrary == library.Soname })
		if library.Package == "" && (breaks && !isAlias || goal.Repair) {
			goal.Work = choose.Resolve
		}
		goal.Libraries, improves = append(slices.Clip(goal.Libraries), library), improves || isAlias
	}
	next, err := in.plan(ctx, goal)
	if _, isRefused := errors.AsType[resolve.HeldError](err); isRefused || ctx.Err() != nil {
		return plan, false, err
	}
	if failure := cmp.Or(err, next.SearchFailure); failure != nil {
		in.say("warning: the search for a missing library was incomplete: %v", failure)
	}
	for _, item := range set.Filter(next.Items, func(item resolve.Item) bool { return had[item.Name].Name == "" }) {
		if improves = true; !item.Fixed && (item.Supplies != "" || goal.Repair) {
			in.say("Adding %s: %s.", item.Name, item.Reason)
		}
	}
	return next, improves && err == nil, nil
}

// judge refuses a tree that would not work, unless --force excuses that now, or did so for the same fault before.
func (in *Installer) judge(plan resolve.Plan, tree stage.Tree) error {
	if err := choose.RefuseGPUs(set.Without(tree.Unbuildable, plan.Base.Selection.Targets())); err != nil {
		return err
	}
	faults := in.unexcused(plan, tree.Findings)
	if len(faults) == 0 || in.options.Force {
		return nil
	}
	if missing := stage.Missing(faults); plan.Selection.Portable && len(missing) > 0 {
		return fault.Errorf("none of this machine's package sources has %s", missing[0].Soname).Then(portableNeeds)
	}
	next := "rocmup install " + Arguments(plan.Goal) + " --force"
	if plan.Repair {
		next = "rocmup uninstall " + plan.Name() + " && " + next
	}
	next = "to keep the toolchain anyway, run: " + next
	if !in.options.NoCache {
		next = "the downloads are kept; " + next
	}
	return fault.Errorf("it would not work on this machine, so nothing was changed\n%s", joinLines(faults, "\n")).Then(next)
}

func (in *Installer) unexcused(plan resolve.Plan, findings []doctor.Finding) []doctor.Finding {
	base, faults := plan.Base, doctor.Errors(findings)
	excused := base.Receipt.Excused
	if base.Receipt.Forced && len(faults) > 0 {
		// Format 1 does not say what was excused: it is what the old tree lacks, unless the host had that then.
		old, _ := doctor.CheckStaged(in.Chooser.Machine, in.Chooser.Manifest, base.Toolchain, base.Dir)
		for _, finding := range doctor.Errors(old) {
			excused = excused.With([]string{stage.Excuse(finding)}).Without(base.Receipt.HostLibraries)
		}
	}
	return set.Filter(faults, func(finding doctor.Finding) bool { return !excused.Has(stage.Excuse(finding)) })
}

// Rehearse makes a plan's tree in a temporary directory, to learn what it lacks.
func (in *Installer) Rehearse(ctx context.Context, plan resolve.Plan) (stage.Tree, resolve.Plan, error) {
	dir, err := in.Client.Scratch(ctx)
	if err != nil {
		return stage.Tree{}, plan, err
	}
	defer os.RemoveAll(dir)
	return in.build(ctx, scratch(dir), plan, "Checking")
}

type scratch string

func (scratch) Trees() []string { return nil }

func (s scratch) Stage(string) (id, dir string, err error) {
	dir, err = os.MkdirTemp(string(s), "")
	return "", dir, err
}
