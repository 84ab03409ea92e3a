package resolve

import (
	"slices"
	"strings"

	"rocmup/installers/source/repo"
	"rocmup/internal/set"
	"rocmup/manifest"
	"rocmup/rocm"
)

// Unreached lists the build's packages that none of the plans has, and that the manifest does not leave out. A package
// that only gathers the packages of every GPU counts as reached with them.
func (p Planner) Unreached(build manifest.Build, plans ...Plan) (names []string, _ error) {
	reached := map[string]bool{}
	for _, plan := range plans {
		for _, item := range plan.Items {
			name := strings.ToLower(item.Name)
			gathering := gpuSuffix.ReplaceAllString(name, "")
			reached[name], reached[gathering], reached[strings.Replace(gathering, build.Release.Version.Series(), "",
				1)] = true, true, true
		}
	}
	leftOut := p.Manifest.Contents(build).LeftOut
	for _, name := range set.Union(p.Index.Names()) {
		if reached[name] || leftOut.Match(name) || build.Source == rocm.Distro {
			continue
		}
		packages, err := p.Index.Named(name)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(packages, func(candidate *repo.Package) bool {
			return accepts(build, candidate)
		}) {
			names = append(names, name)
		}
	}
	return names, nil
}
