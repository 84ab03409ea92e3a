package choose

import (
	"rocmup/manifest"
	"rocmup/rocm"
)

// movingBuild returns the build that --from names in a distro release which is still in development. The manifest has
// the version that it had last, and its index has the one of today.
func (c Chooser) movingBuild(from string) (manifest.Build, bool) {
	for _, build := range c.Offered(c.Manifest.Releases, from) {
		if build.Moves && from != "" {
			return build, true
		}
	}
	return manifest.Build{}, false
}

// MovedTo returns a moving build as it is at another version. Its compiler is unknown then.
func (c Chooser) MovedTo(build manifest.Build, v rocm.Version) manifest.Build {
	if v != build.Release.Version {
		build.Release, build.LLVM = manifest.Release{Version: v}, 0
		if releases, err := c.Manifest.Matching(rocm.Exactly(v)); err == nil {
			build.Release = releases[0]
		}
	}
	return build
}
