package manifest

import (
	"cmp"
	"slices"
	"strings"

	"rocmup/internal/fault"
	"rocmup/internal/set"
	"rocmup/rocm"
)

// Release is one version of ROCm.
type Release struct {
	Version rocm.Version `toml:"version"`
	// Dir is its directory on the server, where that is not the usual one.
	Dir  string `toml:"dir"`
	LLVM int    `toml:"llvm"`
	// Inferred says that no source shows the release on AMD's server.
	Inferred bool `toml:"inferred"`
	// Unconfirmed names the platforms and values that were reasoned, not seen.
	Unconfirmed []string `toml:"unconfirmed"`
	Note        string   `toml:"note"`
	// Unlisted marks a release that neither the data nor a server has shown.
	Unlisted bool `toml:"-"`
	// Learned marks one that only a server has shown.
	Learned bool `toml:"-"`
	// Sightings are by the sources whose listings have it, and Missing holds those whose listings do not.
	Sightings map[rocm.Source]Sighting `toml:"-"`
	Missing   rocm.Set[rocm.Source]    `toml:"-"`
}

func compareRelease(r Release, v rocm.Version) int { return r.Version.Compare(v) }

// isAt reports whether a release is taken to be at a source, or at any.
func (r Release) isAt(source rocm.Source) bool {
	_, seen := r.Sightings[source]
	return seen || !r.Inferred && !r.Missing.Has(source)
}

func (r Release) dir() string {
	return cmp.Or(r.Dir, strings.TrimSuffix(r.Version.String(), ".0"))
}

// Newest is the last release that the manifest lists.
func (m *Manifest) Newest() Release { return m.Releases[len(m.Releases)-1] }

// Matching returns the releases that a spec selects, newest first. Only its full
// version selects an inferred one. A plain number beyond the newest release
// selects an unlisted one, to which the newest era's rules apply.
func (m *Manifest) Matching(spec rocm.Spec) ([]Release, error) { return m.MatchingAt(spec, "") }

// MatchingAt is Matching for one source. Releases that its server does not list count only if no other matches.
func (m *Manifest) MatchingAt(spec rocm.Spec, source rocm.Source) ([]Release, error) {
	if spec.IsNightly() {
		return m.matchingNightlies(spec)
	}
	var matches, elsewhere, inferred []Release
	for _, release := range slices.Backward(m.Releases) {
		switch {
		case !spec.Matches(release.Version):
		case release.isAt(source) || spec.IsExact():
			matches = append(matches, release)
		case len(release.Sightings)+len(release.Missing) > 0:
			elsewhere = append(elsewhere, release)
		default:
			inferred = append(inferred, release)
		}
	}
	if len(matches) == 0 {
		matches = elsewhere
	}
	if len(matches) > 0 {
		return matches, nil
	}
	if len(inferred) > 0 {
		return nil, fault.Errorf("ROCm %s is only inferred to be on AMD's server, so it needs its full version", spec).
			Next("run: rocmup install %s", inferred[0].Version)
	}
	wanted, plain := spec.Lowest()
	if !plain {
		return nil, fault.Errorf("no ROCm release matches %q; they run from %s to %s",
			spec, m.Releases[0].Version, m.Newest().Version).
			Next("run: rocmup list --available")
	}
	if wanted.Compare(m.Newest().Version) > 0 {
		return []Release{{Version: wanted, LLVM: m.Newest().LLVM, Unlisted: true}}, nil
	}
	return nil, fault.Errorf("there is no ROCm %s; the nearest are %s", spec, strings.Join(m.neighbours(wanted), " and ")).
		Next("run: rocmup list --available")
}

// matchingNightlies needs a sighting, unless the spec has the numbers too, as that of a toolchain or a lock file has.
func (m *Manifest) matchingNightlies(spec rocm.Spec) ([]Release, error) {
	matches := set.Filter(m.Nightlies, func(r Release) bool { return spec.Matches(r.Version) })
	if slices.Reverse(matches); len(matches) > 0 {
		return matches, nil
	}
	if v, hasNumbers := spec.Lowest(); hasNumbers {
		return []Release{{Version: v, LLVM: m.Newest().LLVM, Unconfirmed: []string{"llvm"}}}, nil
	}
	return nil, fault.Errorf("only the server can say what %s is", spec).Next("run: rocmup info %s --refresh", spec)
}

// neighbours returns the listed versions on either side of one that is not listed.
func (m *Manifest) neighbours(wanted rocm.Version) (names []string) {
	seen := slices.DeleteFunc(slices.Clone(m.Releases), func(r Release) bool { return r.Inferred })
	next, _ := slices.BinarySearchFunc(seen, wanted, compareRelease)
	first := max(0, min(next-1, len(seen)-2))
	for _, release := range seen[first:min(first+2, len(seen))] {
		names = append(names, release.Version.String())
	}
	return names
}
