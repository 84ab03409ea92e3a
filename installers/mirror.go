package installers

import (
	"context"
	"errors"

	"rocmup/doctor"
	"rocmup/home"
	"rocmup/home/project"
	"rocmup/installers/resolve"
	"rocmup/installers/source/hostrepo"
	"rocmup/internal/fault"
)

// Mirror writes into dir all that installing the requests needs, as its origin serves it. What dir holds already stays.
func (in *Installer) Mirror(ctx context.Context, dir string, requests []Request) (plans []*Plan, _ error) {
	if err := hostrepo.CheckMirror(dir); err != nil {
		return nil, err
	}
	for _, request := range requests {
		plan, err := in.planIn(ctx, home.State{}, request)
		if err == nil {
			plan, err = in.download(ctx, plan.resolved)
		}
		if err != nil {
			return nil, err
		}
		plans = append(plans, plan)
	}
	return plans, in.export(ctx, dir)
}

// MirrorLock is Mirror for the packages of a pin's lock file.
func (in *Installer) MirrorLock(ctx context.Context, dir string, pin project.Pin) (*Plan, error) {
	if err := hostrepo.CheckMirror(dir); err != nil {
		return nil, err
	}
	locked, err := in.planLock(ctx, pin)
	if _, stale := errors.AsType[*project.StaleLockError](err); stale {
		return nil, fault.Errorf("cannot mirror %s: %w", pin.LockPath(), err).Next("to write it, run: rocmup sync")
	} else if err != nil {
		return nil, err
	}
	plan, err := in.download(ctx, locked)
	if err != nil {
		return nil, err
	}
	return plan, in.export(ctx, dir)
}

func (in *Installer) planLock(ctx context.Context, pin project.Pin) (plan resolve.Plan, _ error) {
	lock, err := pin.ReadLock()
	if err != nil {
		return plan, err
	}
	goal, err := in.lockGoal(pin, lock)
	if err == nil {
		err = in.compareWithIndex(ctx, goal, lock)
	}
	if err != nil {
		return plan, err
	}
	return in.resolve(ctx, goal)
}

// download fetches a plan's packages. It also unpacks them, since only a tree shows the libraries that none declares.
func (in *Installer) download(ctx context.Context, plan resolve.Plan) (*Plan, error) {
	tree, plan, err := in.rehearse(ctx, plan)
	if err == nil {
		in.say("Mirroring %s", in.Summary(publicPlan(plan)))
		err = in.stager.Download(ctx, plan.Items)
	}
	if err != nil {
		return nil, in.explain(ctx, plan.Goal, err)
	}
	for _, finding := range doctor.Errors(tree.Findings) {
		in.say("warning: an install from this mirror will fail on a machine like this one: %s", finding.Summary)
	}
	return publicPlan(plan), nil
}

func (in *Installer) export(ctx context.Context, dir string) error {
	if err := in.client.Export(ctx, dir); err != nil {
		return err
	}
	return in.hostRepos.Export(dir)
}
