package installers

import (
	"maps"
	"slices"

	"rocmup/installers/choose"
	"rocmup/manifest"
	"rocmup/rocm"
)

// Offer is a release as one source has it for this machine.
type Offer struct {
	Build manifest.Build
	// Runs says that the machine's C library is new enough.
	Runs bool
	// Suits holds the machine's GPUs that the release serves, and Misses the others.
	Suits, Misses []rocm.Target
}

// Available lists every release with each source that has it, oldest first. It needs no network.
func (in *Installer) Available() (offers []Offer) {
	for _, release := range in.options.Manifest.Releases {
		for _, source := range choose.Sources {
			builds := in.chooser.Offered([]manifest.Release{release}, string(source))
			if len(builds) == 0 {
				continue
			}
			build, err := in.chooser.Best(builds, manifest.ProfileDef{}, "")
			if err != nil {
				build = choose.OldestGlibc(builds)
			}
			offers = append(offers, in.offerOf(build))
		}
	}
	return offers
}

func (in *Installer) offerOf(build manifest.Build) Offer {
	offer := Offer{Build: build, Runs: in.chooser.Host.CanRun(build)}
	for _, target := range in.chooser.MachineTargets() {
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
	Name     rocm.Component
	Packages []manifest.PackageName
	Profiles []rocm.Profile
}

// Info describes the build that a request would install, or the nearest to it. It needs no network.
func (in *Installer) Info(request Request) (Info, error) {
	spec, from, err := in.chooser.Parse(choose.Request(request))
	if err != nil {
		return Info{}, err
	}
	build, err := in.chooser.Build(spec, from, rocm.Selection{})
	if err != nil {
		if build, err = in.unrunnable(spec, from, err); err != nil {
			return Info{}, err
		}
	}
	m := in.options.Manifest
	info := Info{Offer: in.offerOf(build), Builds: m.Builds(build.Release), Fixes: m.FixesFor(build, in.chooser.Host)}
	contents := m.Contents(build)
	for _, name := range slices.Sorted(maps.Keys(contents.Components)) {
		component := ComponentInfo{Name: name, Packages: contents.Components[name]}
		for _, profile := range slices.Sorted(maps.Keys(m.Profiles)) {
			if slices.Contains(in.chooser.Components(build, rocm.Selection{Profile: profile}), name) {
				component.Profiles = append(component.Profiles, profile)
			}
		}
		info.Components = append(info.Components, component)
	}
	return info, nil
}

// unrunnable finds a build that was refused only because this machine cannot run it.
func (in *Installer) unrunnable(spec rocm.Spec, from string, refusal error) (manifest.Build, error) {
	releases, err := in.options.Manifest.Matching(spec)
	if err != nil {
		return manifest.Build{}, err
	}
	if builds := in.chooser.Offered(releases[:1], from); len(builds) > 0 {
		return choose.OldestGlibc(builds), nil
	}
	return manifest.Build{}, refusal
}
