package installers

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"rocmup/internal/plain"
	"rocmup/internal/suggest"
	"rocmup/internal/toolchain"
	"rocmup/internal/version"
	"rocmup/manifest"
)

// sources stand in the order in which they are preferred.
var sources = []toolchain.Source{toolchain.AMD, toolchain.Distro, toolchain.TheRock}

// choose picks a build without the network: the newest matching series, then the
// source, then that source's newest patch.
func (in *Installer) choose(spec version.Spec, from string, selection toolchain.Selection) (manifest.Build, error) {
	if err := in.checkFrom(from); err != nil {
		return manifest.Build{}, err
	}
	releases, err := in.options.Manifest.Matching(spec)
	if err != nil {
		return manifest.Build{}, err
	}
	set, err := in.options.Manifest.Expand(selection)
	if err != nil {
		return manifest.Build{}, err
	}
	var refusal error
	for _, series := range bySeries(releases) {
		offered := in.offered(series, from)
		if len(offered) == 0 {
			continue
		}
		build, err := in.best(offered, set, from)
		// With no version named, any series that works will do.
		if err == nil && (!spec.IsZero() || in.suits(build, selection.GPUs)) {
			return build, nil
		}
		if refusal = cmp.Or(refusal, err); !spec.IsZero() {
			break
		}
	}
	if refusal == nil && spec.IsZero() {
		return in.newestWhateverTheGPU(from, selection)
	}
	return manifest.Build{}, cmp.Or(refusal, in.notOffered(spec, from))
}

// newestWhateverTheGPU serves a machine whose GPUs no release suits. The install warns of them.
func (in *Installer) newestWhateverTheGPU(from string, selection toolchain.Selection) (manifest.Build, error) {
	latest, err := version.ParseSpec("latest")
	if err != nil {
		return manifest.Build{}, err
	}
	return in.choose(latest, from, selection)
}

func (in *Installer) suits(build manifest.Build, gpus []toolchain.Target) bool {
	if len(gpus) == 0 {
		gpus = in.machineTargets()
	}
	return in.options.Manifest.Hardware.Suits(build.Release.Version, gpus...) && (build.Signed || build.Source == toolchain.TheRock)
}

func (in *Installer) checkFrom(from string) error {
	known := slices.Concat(plain.Strings(sources), slices.Collect(maps.Keys(in.options.Manifest.Platforms)))
	if from == "" || slices.Contains(known, from) {
		return nil
	}
	return fmt.Errorf("there is no source %q; the nearest are %s\n\tchoose from: %s", from, plain.Join(suggest.Nearest(from, known)), plain.Join(sources))
}

func bySeries(releases []manifest.Release) (series [][]manifest.Release) {
	for i, release := range releases {
		if i == 0 || release.Version.Series() != releases[i-1].Version.Series() {
			series = append(series, nil)
		}
		series[len(series)-1] = append(series[len(series)-1], release)
	}
	return series
}

// offered lists the builds of some releases that --from allows and that the host's
// sources can reach. Without --from, a distro's build serves only its own release.
func (in *Installer) offered(releases []manifest.Release, from string) (builds []manifest.Build) {
	for _, release := range releases {
		for _, build := range in.options.Manifest.Builds(release) {
			named := from == string(build.Source) || from == build.Platform
			if from != "" && !named {
				continue
			}
			if _, reachable := in.distroReleaseOf(build); build.Source != toolchain.Distro || in.isMadeForHost(build) || named && reachable {
				builds = append(builds, build)
			}
		}
	}
	return builds
}

func (in *Installer) isMadeForHost(build manifest.Build) bool {
	return slices.Contains(build.MadeFor, in.host.Name())
}

// distroReleaseOf returns the release of the host's distro, its own or an earlier one, that a build is part of.
func (in *Installer) distroReleaseOf(build manifest.Build) (manifest.DistroRelease, bool) {
	for _, release := range append([]manifest.DistroRelease{in.host.Release}, in.host.Earlier()...) {
		if slices.Contains(build.MadeFor, in.host.NameOf(release)) {
			return release, true
		}
	}
	return manifest.DistroRelease{}, false
}

// best picks among the builds of one series.
func (in *Installer) best(offered []manifest.Build, set manifest.ProfileDef, from string) (manifest.Build, error) {
	lacks := func(build manifest.Build, components []toolchain.Component) []toolchain.Component {
		return in.options.Manifest.Contents(build).Lacks(components)
	}
	complete := slices.DeleteFunc(slices.Clone(offered), func(b manifest.Build) bool { return len(lacks(b, set.Needs)) > 0 })
	if len(complete) == 0 {
		build := offered[0]
		next := "rocmup info " + build.Release.Version.String()
		if from != "" && from != string(toolchain.AMD) {
			next += "\n\tor leave out --from, to take a source that has it"
		}
		return manifest.Build{}, fmt.Errorf("%s has no %s\n\tfor what it has, run: %s", describe(build), plain.Join(tidy(lacks(build, set.Needs))), next)
	}
	runnable := slices.DeleteFunc(slices.Clone(complete), func(b manifest.Build) bool { return !in.host.CanRun(b) })
	if len(runnable) == 0 {
		return manifest.Build{}, in.glibcTooOld(slices.MinFunc(complete, byGlibc))
	}
	return slices.MinFunc(runnable, func(a, b manifest.Build) int {
		return cmp.Or(
			cmp.Compare(len(lacks(a, set.Prefers)), len(lacks(b, set.Prefers))),
			cmp.Compare(in.rank(a), in.rank(b)),
			b.Release.Version.Compare(a.Release.Version),
			in.nearer(a, b),
		)
	}), nil
}

// rank orders the sources for this host: a signed build made for it (AMD's first),
// AMD's other signed builds, and then the rest.
func (in *Installer) rank(build manifest.Build) int {
	order := slices.Index(sources, build.Source)
	switch {
	case build.Signed && in.isMadeForHost(build):
		return order
	case build.Signed:
		return len(sources) + order
	default:
		return 2*len(sources) + order
	}
}

// nearer orders the builds of one release: for the host's distro, in its format, and then the newest.
// A host with neither format takes debs, whose index is always signed.
func (in *Installer) nearer(a, b manifest.Build) int {
	distance := func(build manifest.Build) int {
		isFor := func(distro string) bool {
			return distro != "" && slices.ContainsFunc(build.MadeFor, func(name string) bool { return strings.HasPrefix(name, distro+"-") })
		}
		switch {
		case in.isMadeForHost(build):
			return 0
		case isFor(in.host.Distro.Name) || isFor(in.host.Distro.Like):
			return 1
		case build.Format == cmp.Or(in.host.Distro.Format, manifest.Deb):
			return 2
		default:
			return 3
		}
	}
	newer := byGlibc(b, a)
	if in.host.Glibc.IsZero() {
		newer = -newer // The oldest is the safest guess.
	}
	return cmp.Or(cmp.Compare(distance(a), distance(b)), newer)
}

// describe names a build in a sentence.
func describe(build manifest.Build) string {
	made := "AMD's build for " + build.Platform
	switch build.Source {
	case toolchain.Distro:
		made = "the build in " + build.Platform
	case toolchain.TheRock:
		made = "TheRock's tarball"
	}
	return fmt.Sprintf("ROCm %s (%s)", build.Release.Version, made)
}

// buildOf finds the build that an installed toolchain or a lock file names.
func (in *Installer) buildOf(v version.Version, source toolchain.Source, platform string) (manifest.Build, error) {
	releases, err := in.options.Manifest.Matching(version.Exactly(v))
	if err != nil {
		releases = []manifest.Release{{Version: v}} // A site manifest had it.
	}
	for _, build := range in.options.Manifest.Builds(releases[0]) {
		if build.Source == source && build.Platform == platform {
			return build, nil
		}
	}
	return manifest.Build{}, fmt.Errorf("the manifest has no %s build of ROCm %s from %q\n\tupgrade rocmup, or restore the site manifest that had it", platform, v, source)
}
