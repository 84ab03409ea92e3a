package manifest

import (
	"rocmup/internal/host"
	"rocmup/internal/toolchain"
	"rocmup/internal/version"
)

// StandIns lists the targets that the GPU can pass for under a release.
func (g GPU) StandIns(release version.Version) (targets []toolchain.Target) {
	for _, override := range g.Overrides {
		if gfx, err := version.Parse(override.Version); err == nil && override.Releases.Matches(release) {
			targets = append(targets, host.TargetNumbered(uint64(gfx.Major), uint64(gfx.Minor), uint64(gfx.Patch)))
		}
	}
	return targets
}
