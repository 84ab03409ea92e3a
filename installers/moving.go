package installers

import (
	"context"

	"rocmup/installers/choose"
	"rocmup/installers/resolve"
	"rocmup/installers/source/repo"
	"rocmup/internal/fault"
)

// followSuite takes the release that a distro in development has today, if the request allows it. A failure is left to
// resolve, since a toolchain that is installed already needs no index.
func (in *Installer) followSuite(ctx context.Context, goal choose.Goal) choose.Goal {
	index, err := in.index(ctx, goal)
	if err != nil {
		return goal
	}
	listed := goal.Build.Release.Version
	if now, err := resolve.ReleaseIn(in.chooser, goal, index); err == nil && now != listed && goal.Spec.Matches(now) {
		in.say("%s has moved on from ROCm %s to %s, so this takes %[3]s.", goal.Build.Platform, listed, now)
		goal.Build = in.chooser.MovedTo(goal.Build, now)
	}
	return goal
}

// checkSuite keeps one release's packages from being installed under the name of another.
func (in *Installer) checkSuite(goal choose.Goal, index repo.Index) error {
	if !goal.Build.Moves {
		return nil
	}
	now, err := resolve.ReleaseIn(in.chooser, goal, index)
	if err == nil && (now != goal.Build.Release.Version || !goal.Spec.Matches(now)) {
		err = fault.Errorf("%s has only ROCm %s today", goal.Build.Platform, now).
			Next("for that, run: rocmup install --from distro")
	}
	return err
}
