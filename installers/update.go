package installers

import (
	"context"
	"fmt"

	"rocmup/home"
	"rocmup/installers/resolve"
	"rocmup/rocm"
)

// Update installs the newest patch of a toolchain's series, or its newest
// packages, with the same selection. The default follows; the old patch stays.
func (in *Installer) Update(ctx context.Context, name string) (Outcome, error) {
	change, err := in.begin(ctx, "update "+name)
	if err != nil {
		return Outcome{}, err
	}
	defer change.Close()
	old, err := change.State().FindInstalled(name)
	if err != nil {
		return Outcome{}, err
	}
	plan, changed, err := in.planUpdate(ctx, change.State(), old)
	if err != nil {
		return Outcome{}, err
	}
	name = plan.Build.ToolchainName()
	if changed {
		if err := in.stage(ctx, change, plan); err != nil {
			return Outcome{}, err
		}
	}
	change.Succeed(old.Name, name)
	change.Describe(fmt.Sprintf("update %s to %s", old.Name, name))
	return commit(change, name, changed)
}

// PlanUpdate returns the plan that Update would follow, and how its release packages differ from the toolchain's. It
// changes only the cache.
func (in *Installer) PlanUpdate(ctx context.Context, name string) (*Plan, []Difference, error) {
	state, err := in.options.Home.Load()
	if err != nil {
		return nil, nil, err
	}
	old, err := state.FindInstalled(name)
	if err != nil {
		return nil, nil, err
	}
	plan, _, err := in.planUpdate(ctx, state, old)
	if err != nil {
		return nil, nil, err
	}
	return publicPlan(plan), in.differencesFrom(old, plan), nil
}

// planUpdate also reports whether the plan's toolchain must be made, because it is absent or differs.
func (in *Installer) planUpdate(ctx context.Context, state home.State, old rocm.Toolchain) (plan resolve.Plan,
	changed bool, _ error) {
	build, err := in.installedBuild(old, "update")
	if err != nil {
		return plan, false, err
	}
	goal, err := in.fixVersion(ctx, in.chooser.NewestPatch(build, old.Selection))
	if err != nil {
		return plan, false, err
	}
	if goal, _, err = in.merge(state, goal); err != nil {
		return plan, false, err
	}
	if plan, err = in.resolve(ctx, goal); err != nil {
		return plan, false, err
	}
	there, _ := state.Named(plan.Build.ToolchainName())
	return plan, !there.Selection.Equal(plan.Selection) || len(in.differencesFrom(there, plan)) > 0, nil
}

func (in *Installer) differencesFrom(t rocm.Toolchain, plan resolve.Plan) []Difference {
	return Differences(rocm.ReleasePackages(in.receiptOf(t).Packages), rocm.ReleasePackages(plan.Packages()))
}
