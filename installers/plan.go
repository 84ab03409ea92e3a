package installers

import (
	"context"

	"rocmup/home"
	"rocmup/installers/choose"
	"rocmup/installers/resolve"
	"rocmup/manifest"
	"rocmup/rocm"
)

// Plan is every file that a toolchain is made from.
type Plan struct {
	Build manifest.Build
	// Selection has its profile filled in, and its GPUs where the build needs some.
	Selection rocm.Selection
	// Components are those that the packages give.
	Components []rocm.Component

	resolved resolve.Plan
}

// Packages lists the plan's files. Their URLs have no passwords.
func (p *Plan) Packages() []rocm.Package { return p.resolved.Packages() }

// Summary says in a line what a plan is and what it takes.
func (in *Installer) Summary(plan *Plan) string {
	return choose.Describe(plan.Build) + ": " + in.stager.SizeOf(plan.resolved.Items).String()
}

// Plan returns every package that the toolchain would have after Install. It changes only the cache.
func (in *Installer) Plan(ctx context.Context, request Request) (_ *Plan, err error) {
	var state home.State
	if in.chooser.Machine.IsLocal() {
		if state, err = in.options.Home.Load(); err != nil {
			return nil, err
		}
	}
	return in.planIn(ctx, state, request)
}

func (in *Installer) planIn(ctx context.Context, state home.State, request Request) (*Plan, error) {
	goal, err := in.choose(ctx, state, request)
	if err != nil {
		return nil, err
	}
	if goal, _, err = in.merge(state, goal); err != nil {
		return nil, err
	}
	in.warnOfHardware(goal.Build)
	plan, err := in.resolve(ctx, goal)
	if instead, found := in.fallback(request, goal.Build, err); found {
		return in.planIn(ctx, state, instead)
	}
	if err != nil {
		return nil, err
	}
	return publicPlan(plan), nil
}

func publicPlan(plan resolve.Plan) *Plan {
	return &Plan{plan.Build, plan.Selection, plan.Components, plan}
}
