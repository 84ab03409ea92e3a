package installers

import (
	"maps"
	"slices"

	"rocmup/internal/toolchain"
	"rocmup/internal/version"
	"rocmup/manifest"
)

// Offer is a release as one source has it for this machine.
type Offer struct {
	Build manifest.Build
	// Runs says that the machine's C library is new enough.
	Runs bool
	// Suits holds the machine's GPUs that the release serves, and Misses the others.
	Suits, Misses []toolchain.Target
}

// Available lists every release with each source that has it, oldest first. It needs no network.
func (in *Installer) Available() (offers []Offer) {
	targets := in.machineTargets()
	for _, release := range in.options.Manifest.Releases {
		for _, source := range sources {
			builds := in.offered([]manifest.Release{release}, string(source))
			if len(builds) == 0 {
				continue
			}
			build, err := in.best(builds, manifest.ProfileDef{}, "")
			if err != nil {
				build = slices.MinFunc(builds, byGlibc)
			}
			offers = append(offers, in.offerOf(build, targets))
		}
	}
	return offers
}

func byGlibc(a, b manifest.Build) int { return a.Glibc.Compare(b.Glibc) }

func (in *Installer) offerOf(build manifest.Build, targets []toolchain.Target) Offer {
	offer := Offer{Build: build, Runs: in.host.CanRun(build)}
	for _, target := range targets {
		if in.options.Manifest.Hardware.Suits(build.Release.Version, target) {
			offer.Suits = append(offer.Suits, target)
		} else {
			offer.Misses = append(offer.Misses, target)
		}
	}
	return offer
}

// Info is what the manifest says of one build.
type Info struct {
	Offer
	// Builds are all those of its release.
	Builds     []manifest.Build
	Components []ComponentInfo
	Fixes      []manifest.Fix
}

// ComponentInfo is a component of a build, and the profiles that bring it.
type ComponentInfo struct {
	Name     toolchain.Component
	Packages []manifest.PackageName
	Profiles []toolchain.Profile
}

// Info describes the build that a request would install, or the nearest to it. It needs no network.
func (in *Installer) Info(request Request) (Info, error) {
	spec, from, err := in.parseVersion(request)
	if err != nil {
		return Info{}, err
	}
	build, err := in.choose(spec, from, toolchain.Selection{})
	if err != nil {
		if build, err = in.unrunnable(spec, from, err); err != nil {
			return Info{}, err
		}
	}
	m := in.options.Manifest
	info := Info{Offer: in.offerOf(build, in.machineTargets()), Builds: m.Builds(build.Release), Fixes: m.FixesFor(build, in.host)}
	contents := m.Contents(build)
	for _, name := range slices.Sorted(maps.Keys(contents.Components)) {
		component := ComponentInfo{Name: name, Packages: contents.Components[name]}
		for _, profile := range slices.Sorted(maps.Keys(m.Profiles)) {
			if slices.Contains(in.components(build, toolchain.Selection{Profile: profile}), name) {
				component.Profiles = append(component.Profiles, profile)
			}
		}
		info.Components = append(info.Components, component)
	}
	return info, nil
}

// unrunnable finds a build that choose refused only for this machine's sake.
func (in *Installer) unrunnable(spec version.Spec, from string, refusal error) (manifest.Build, error) {
	releases, err := in.options.Manifest.Matching(spec)
	if err != nil {
		return manifest.Build{}, err
	}
	if builds := in.offered(releases[:1], from); len(builds) > 0 {
		return slices.MinFunc(builds, byGlibc), nil
	}
	return manifest.Build{}, refusal
}
