package installers

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"rocmup/installers/choose"
	"rocmup/installers/resolve"
	"rocmup/installers/source"
	"rocmup/installers/stage"
	"rocmup/internal/fault"
	"rocmup/internal/fetch"
	"rocmup/internal/format"
	"rocmup/internal/set"
	"rocmup/manifest"
	"rocmup/rocm"
	"rocmup/store"
	"rocmup/store/tree"
)

// Repair gives a toolchain a new tree, from its intact packages and fresh copies of the others. The tree gains the
// libraries that the host has lost since, and loses those that the host has gained.
func (in *Installer) Repair(ctx context.Context, name string) error {
	change, err := in.begin(ctx, "verify "+name+" --repair")
	if err != nil {
		return err
	}
	defer change.Close()
	t, err := change.State().FindInstalled(name)
	if err != nil {
		return err
	}
	build, err := in.installedBuild(t, "repair")
	if err != nil {
		return err
	}
	dir := in.options.Home.Tree(t.Tree)
	receipt, err := rocm.ReadReceipt(dir)
	if errors.Is(err, format.ErrNewer) {
		return err
	}
	if differences, err := tree.Verify(ctx, dir); err != nil || slices.Contains(differences.Changed, rocm.ReceiptFile) {
		receipt = rocm.Receipt{}
	}
	plan, replaced, err := in.planRepair(ctx, t, build, receipt)
	if err != nil {
		return err
	}
	repairing := *in
	repairing.stager.Purpose = stage.Repair
	err = repairing.stage(ctx, change, plan)
	if len(replaced) > 0 && (errors.Is(err, fetch.ErrMismatch) || errors.Is(err, fetch.ErrNotFound)) {
		return fault.Errorf("cannot repair %s: the cache lacks a package that it was made from, and %s",
			t.Name, describeChanges(replaced)).
			Next("to take what the server has now, run: %s", in.renewal(t, build))
	}
	if err != nil {
		return err
	}
	return change.Commit()
}

// renewal is the command that gives a toolchain the packages which its release has today.
func (in *Installer) renewal(t rocm.Toolchain, build manifest.Build) string {
	if in.chooser.NewestPatch(build, t.Selection).Build.ToolchainName() == t.Name {
		return "rocmup update " + t.Name
	}
	return "rocmup uninstall " + t.Name + " && rocmup install " + spell(build, t.Selection)
}

// planRepair plans the receipt's packages again. Their hashes were in a signed index once, so the cache serves without
// a network. What must be downloaded is looked up in the index, since a receipt's URLs lack passwords and queries. It
// also returns the release packages that the server has replaced.
func (in *Installer) planRepair(ctx context.Context, t rocm.Toolchain, build manifest.Build,
	receipt rocm.Receipt) (_ resolve.Plan, replaced []Difference, _ error) {
	installed := rocm.ReleasePackages(receipt.Packages)
	goal := choose.Goal{
		Build: build, Selection: t.Selection, Pinned: rocm.ByName(installed), Closed: len(installed) > 0,
		Libraries: choose.LibrariesOf(receipt), Force: receipt.Forced,
	}
	recorded, readable := in.recordedPlan(goal, t, receipt)
	if !readable {
		plan, err := in.resolve(ctx, goal)
		return plan, nil, err
	}
	lostLibrary := len(set.Filter(receipt.HostLibraries, in.chooser.Machine.HasLibrary)) < len(receipt.HostLibraries)
	uncached := slices.ContainsFunc(recorded.Items, func(item resolve.Item) bool { return !in.client.Cached(item.File()) })
	// An earlier rocmup knew of fewer dependencies.
	if !lostLibrary && !uncached && t.Layout.Revision >= rocm.LayoutRevision {
		return recorded, nil, nil
	}
	plan, err := in.plan(ctx, goal)
	if _, movedOn := errors.AsType[*resolve.IndexError](err); movedOn {
		goal.Pinned, goal.Closed = nil, false
		if plan, err = in.plan(ctx, goal); err == nil {
			plan.Items, replaced = keepInstalled(recorded.Items, plan.Items)
		}
	}
	switch {
	case err == nil:
		recorded.Items, recorded.Lacks = plan.Items, plan.Lacks
		in.tellOfGaps(resolve.Plan{Lacks: plan.Lacks})
	case lostLibrary || ctx.Err() != nil:
		return plan, nil, in.explain(ctx, goal, err)
	case uncached:
		in.say("warning: repairing without the index, from the packages that are intact or cached: %v", err)
	}
	return recorded, replaced, nil
}

// keepInstalled joins the installed release packages with the host packages of today's plan. It also returns the
// release packages that today's plan has in another form.
func keepInstalled(installed, today []resolve.Item) (items []resolve.Item, replaced []Difference) {
	for _, item := range set.Filter(installed, func(item resolve.Item) bool { return !item.ForHost }) {
		var now resolve.Item
		if i := slices.IndexFunc(today, func(other resolve.Item) bool { return other.Name == item.Name }); i >= 0 {
			now = today[i]
		}
		if isSameFile(item.Package, now.Package) {
			item.URL, item.Opener = now.URL, now.Opener
		} else {
			replaced = append(replaced, Difference{item.Name, item.Version, now.Version})
		}
		items = append(items, item)
	}
	return append(items, set.Filter(today, func(item resolve.Item) bool { return item.ForHost })...), replaced
}

// recordedPlan is the plan that a receipt records, less the packages that the host has gained since.
func (in *Installer) recordedPlan(goal choose.Goal, t rocm.Toolchain,
	receipt rocm.Receipt) (plan resolve.Plan, readable bool) {
	plan = resolve.Plan{Goal: goal, Components: t.Components}
	for _, component := range receipt.OmittedComponents {
		plan.Omissions = append(plan.Omissions, resolve.Omission{Component: component})
	}
	superseded, _ := store.Superseded(in.chooser.Machine, in.options.Home.Tree(t.Tree), receipt)
	for _, p := range receipt.Packages {
		packageType := goal.Build.Format
		if p.ForHost {
			packageType = in.chooser.PackageType()
		}
		known, found := source.Types[cmp.Or(manifest.Format(p.Type), packageType)]
		if !found {
			return plan, false
		}
		if !slices.Contains(superseded, p.Name) {
			plan.Items = append(plan.Items, resolve.Item{Package: p, Opener: known.Opener})
		}
	}
	return plan, len(plan.Items) > 0
}

// installedBuild finds the build of a toolchain that rocmup made.
func (in *Installer) installedBuild(t rocm.Toolchain, verb string) (manifest.Build, error) {
	if t.Source == rocm.Linked {
		return manifest.Build{}, fault.Errorf("cannot %s %s: it is a linked directory, which rocmup never writes to",
			verb, t.Name).
			Next("after changing %s yourself, run: rocmup link %s %[1]s", t.LinkedDir, t.Name)
	}
	return in.chooser.BuildOf(t.Version, t.Source, t.Build)
}
