package installers

import (
	"context"
	"fmt"

	"rocmup/internal/toolchain"
	"rocmup/internal/version"
)

// Update installs the newest patch of a toolchain's series, or its newest
// packages, with the same selection. The default follows; the old patch stays.
func (in *Installer) Update(ctx context.Context, name string) (Outcome, error) {
	change, err := in.options.Begin(ctx, "update "+name)
	if err != nil {
		return Outcome{}, err
	}
	defer change.Close()
	old, err := change.State().FindInstalled(name)
	if err != nil {
		return Outcome{}, err
	}
	t, err := in.newestPatchOf(old)
	if err != nil {
		return Outcome{}, err
	}
	if t, _, err = in.extend(change.State(), t, ""); err != nil {
		return Outcome{}, err
	}
	plan, err := in.plan(ctx, t)
	if err != nil {
		return Outcome{}, err
	}
	wasThere, err := in.apply(ctx, change, plan)
	if err != nil {
		return Outcome{}, err
	}
	newName := plan.Build.ToolchainName()
	if change.State().Default == old.Name {
		change.SetDefault(newName)
	}
	change.Describe(fmt.Sprintf("update %s to %s", old.Name, newName))
	return commit(change, newName, !wasThere)
}

func (in *Installer) newestPatchOf(old toolchain.Toolchain) (target, error) {
	build, err := in.installedBuild(old, "update")
	if err != nil {
		return target{}, err
	}
	// The same platform if the newer patch has it, else any of the same source.
	for _, from := range []string{old.Build, string(old.Source)} {
		newer, err := in.choose(version.SeriesOf(old.Version), from, old.Selection)
		if err == nil && newer.Release.Version.Compare(build.Release.Version) > 0 {
			build = newer
		}
	}
	return target{build: build, selection: old.Selection, anyPatch: true}, nil
}
