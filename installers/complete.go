package installers

import (
	"cmp"
	"context"
	"os"
	"slices"

	"rocmup/installers/choose"
	"rocmup/installers/resolve"
	"rocmup/installers/stage"
	"rocmup/internal/set"
	"rocmup/rocm"
)

// complete is the pipeline's only loop: a library that the staged tree lacks goes back to resolve, until no new one can
// be had. Each round builds in a new directory, from the tree of the round before. It returns the last tree and its plan.
func (in *Installer) complete(ctx context.Context, plan resolve.Plan, oldDir string,
	newDir func() (string, error)) (stage.Tree, resolve.Plan, error) {
	var replaced []string
	for round := 0; ; round++ {
		dir, err := newDir()
		if err != nil {
			return stage.Tree{}, plan, err
		}
		tree, err := in.stager.Build(ctx, plan, dir, oldDir)
		if err != nil {
			return tree, plan, err
		}
		replaced = set.Union(replaced, tree.UserFiles.Replaced)
		tree.UserFiles.Replaced = replaced
		if round > 0 {
			_ = os.RemoveAll(oldDir) // Whoever made the directory removes what is left.
		}
		next, improves := in.findLibraries(ctx, plan, tree.Missing())
		if !improves {
			return tree, plan, ctx.Err()
		}
		plan, oldDir = next, dir
	}
}

// findLibraries resolves a plan again with the libraries that it has not looked for yet, and says what that adds.
func (in *Installer) findLibraries(ctx context.Context, plan resolve.Plan, missing []choose.Library) (next resolve.Plan,
	improves bool) {
	missing = set.Filter(missing, func(library choose.Library) bool {
		return !slices.ContainsFunc(plan.Libraries, func(sought choose.Library) bool { return sought.Soname == library.Soname })
	})
	if len(missing) == 0 {
		return plan, false
	}
	goal := plan.Goal
	goal.Libraries = slices.Concat(goal.Libraries, missing)
	next, err := in.plan(ctx, goal)
	if err = cmp.Or(err, next.SearchFailure); err != nil && ctx.Err() == nil {
		in.say("warning: the search for a missing library was incomplete: %v", err)
	}
	had := rocm.ByName(plan.Packages())
	for _, item := range next.Items {
		if _, was := had[item.Name]; !was && item.Supplies != "" {
			in.say("Adding %s: %s.", item.Name, item.Reason)
			improves = true
		}
	}
	return next, improves || len(next.Items) > 0 && slices.ContainsFunc(missing, func(library choose.Library) bool {
		return len(resolve.AliasesOf(in.options.Manifest.Contents(plan.Build), library.Soname)) > 0
	})
}

// rehearse stages a plan in a temporary directory, to learn what it lacks.
func (in *Installer) rehearse(ctx context.Context, plan resolve.Plan) (stage.Tree, resolve.Plan, error) {
	scratch, err := in.client.Scratch(ctx)
	if err != nil {
		return stage.Tree{}, plan, err
	}
	defer os.RemoveAll(scratch)
	checking := *in
	checking.stager.Purpose = stage.Check
	return checking.complete(ctx, plan, scratch, func() (string, error) { return os.MkdirTemp(scratch, "") })
}
