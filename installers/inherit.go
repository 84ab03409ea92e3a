package installers

import (
	"context"
	"slices"

	"rocmup/rocm"
	"rocmup/store"
	"rocmup/store/tree"
)

// Inherit gives the user's files in an old patch to a later one that was installed beside it, once. Call it after the
// change has brought that one to its goal; had is the tree that it had before.
func (in *Installer) Inherit(ctx context.Context, change *store.Change, old rocm.Toolchain, name, had string) error {
	t, _ := change.State().Named(name)
	if slices.Contains(t.Predecessors, old.Name) {
		return nil
	}
	found, err := tree.Look(ctx, in.options.Home.Tree(old.Tree), tree.ByDates)
	if err != nil || found.Fault != nil || len(found.UserFiles()) == 0 {
		return err
	}
	// They go into a new tree, so that a rollback takes them out again.
	if t.Tree == had {
		goal, err := in.RepairGoal(ctx, t)
		if err == nil {
			_, err = in.Install(ctx, change, goal)
		}
		if err != nil {
			return err
		}
		t, _ = change.State().Named(name)
	}
	change.Carry(found, t.Tree)
	return nil
}
