package resolve

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"rocmup/installers/choose"
	"rocmup/installers/source"
	"rocmup/installers/source/repo"
	"rocmup/internal/fault"
	"rocmup/internal/plain"
	"rocmup/internal/set"
	"rocmup/manifest"
	"rocmup/rocm"
)

// roots lists the packages that a goal's components name, less the extras that belong to what it goes without.
func (p Planner) roots(goal choose.Goal, targets []rocm.Target) []Root {
	roots := p.rootsOf(goal, p.Components(goal.Build, goal.Selection), targets)
	unwanted := p.rootsOf(goal, goal.Selection.Without, targets)
	return set.Filter(roots, func(root Root) bool {
		isUnwanted := slices.ContainsFunc(unwanted, func(other Root) bool { return slices.Equal(other.Names, root.Names) })
		isForDroppedGPU := len(targets) == 0 && gpuSuffix.MatchString(root.Names[0]) &&
			!isForOtherGPU(root.Names[0], goal.Selection.Kernels.Exceptions())
		return !isForDroppedGPU && (root.gives != nil || !isUnwanted)
	})
}

func (p Planner) rootsOf(goal choose.Goal, components []rocm.Component, targets []rocm.Target) (roots []Root) {
	contents := p.Manifest.Contents(goal.Build)
	if len(components) == 0 {
		return nil
	}
	if len(contents.Whole) > 0 {
		return []Root{{Names: p.Index.Names(), Reason: "holds every component", gives: components}}
	}
	for _, component := range components {
		packages, _ := contents.Packages(component)
		for i, name := range packages {
			gpus := []rocm.Target{""}
			if name.PerGPU() {
				gpus = targets
			}
			for _, gpu := range gpus {
				for _, names := range p.expand(name.Spellings(goal.Build, gpu), targets) {
					// Packages come and go in a distro that is in development.
					root := Root{Names: names, Optional: name.Optional() || goal.Build.Moves,
						Reason: "component " + string(component), component: component, gpu: gpu}
					if !p.Manifest.IsComponent(component) {
						root.Reason = "asked for by its name"
					}
					if i == 0 { // A component's first package is the component; the others are its extras.
						root.gives = []rocm.Component{component}
					}
					roots = append(roots, root)
				}
			}
		}
	}
	fillNumbers(roots, p.Index)
	return roots
}

// expand turns a pattern into one root for each match that serves the GPUs.
func (p Planner) expand(spellings []string, gpus []rocm.Target) (roots [][]string) {
	if strings.Contains(spellings[0], "*") {
		for _, name := range set.Union(set.Filter(p.Index.Names(), manifest.Patterns(spellings).Match)) {
			if len(gpus) == 0 || !isForOtherGPU(name, gpus) {
				roots = append(roots, []string{name})
			}
		}
	}
	if len(roots) == 0 {
		return [][]string{spellings}
	}
	return roots
}

var gpuSuffix = regexp.MustCompile(`-(gfx[0-9a-fx]+)(kdb)?$`)

// isForOtherGPU spots what a package for all GPUs would pull in beside the chosen ones.
func isForOtherGPU(name string, gpus []rocm.Target) bool {
	suffix := gpuSuffix.FindStringSubmatch(name)
	return suffix != nil && !slices.ContainsFunc(gpus, manifest.Family(suffix[1]).Holds)
}

// GPUs lists the known targets for which the index has packages of the build's series.
func (p Planner) GPUs(build manifest.Build) []rocm.Target {
	names := set.Filter(p.Index.Names(), func(name string) bool {
		return gpuSuffix.MatchString(name) && strings.Contains(name, build.Release.Version.Series()+"-")
	})
	return set.Filter(p.Manifest.Hardware.KnownTargets(), func(gpu rocm.Target) bool {
		return slices.ContainsFunc(names, func(name string) bool { return !isForOtherGPU(name, []rocm.Target{gpu}) })
	})
}

// targets lists the GPUs whose packages a goal takes. It is empty for a build whose packages serve all.
func (p Planner) targets(goal choose.Goal) []rocm.Target {
	if !goal.Selection.Kernels.IsOpen() {
		return goal.Selection.Targets()
	}
	return set.Without(p.GPUs(goal.Build), goal.Selection.Kernels.Exceptions())
}

// checkNamed refuses the packages that a goal newly names in the place of components, unless the index has them and they
// can be of use in a prefix.
func (p Planner) checkNamed(goal choose.Goal) error {
	fixes := p.Manifest.FixesFor(goal.Build, p.Host)
	for _, root := range p.rootsOf(goal, goal.Selection.With.Without(goal.Base.Components), nil) {
		name := string(root.component)
		if p.Manifest.IsComponent(root.component) {
			continue
		}
		forAll := set.Filter(fixes, func(fix manifest.Fix) bool { return len(fix.Packages) == 0 && fix.Versions.IsZero() })
		if fix, fixed := fixOf(forAll, name); fixed && fix.Drop.Match(name) {
			return fault.Errorf("no toolchain takes %s: %s", name, fix.Reason).Next("leave it out of --with")
		}
		if names := p.Index.Names(); !slices.ContainsFunc(names, manifest.Patterns(root.Names).Match) {
			contents := p.Manifest.Contents(goal.Build)
			names = set.Filter(names, func(other string) bool { return goal.Build.Source != rocm.Distro || contents.Own.Match(other) })
			names = set.Union(names, plain.Strings(slices.Collect(maps.Keys(contents.Components))))
			return fault.Errorf("there is no component or package %q; the nearest are %s", name, plain.Join(plain.Nearest(name, names))).
				Next("for its components, run: rocmup info %s", goal.Build.Release.Version)
		}
	}
	return nil
}

// numberMark stands in a name for a number that changes between releases, as a soname's does.
const numberMark = "{n}"

// fillNumbers replaces each name that has a numberMark with the index's. It takes the one that another root depends on,
// or that has the number of the clang which hipcc depends on, and else the highest.
func fillNumbers(roots []Root, index repo.Index) {
	for i, root := range roots {
		stem, ending, numbered := strings.Cut(root.Names[0], numberMark)
		if !numbered {
			continue
		}
		var numbers []int
		for _, name := range index.Names() {
			if rest, found := strings.CutPrefix(name, stem); found && strings.HasSuffix(rest, ending) {
				if number, err := strconv.Atoi(strings.TrimSuffix(rest, ending)); err == nil {
					numbers = append(numbers, number)
				}
			}
		}
		slices.Sort(numbers)
		for _, number := range numbers {
			name := stem + strconv.Itoa(number) + ending
			if roots[i].Names = []string{name}; isDependedOn(roots, index, name, "clang-"+strconv.Itoa(number)) {
				break
			}
		}
	}
}

func isDependedOn(roots []Root, index repo.Index, names ...string) bool {
	for _, root := range roots {
		packages, _ := index.Named(root.Names[0]) // Resolving reports a damaged entry.
		for _, p := range packages {
			if slices.ContainsFunc(p.Depends, func(d repo.Dependency) bool { return slices.Contains(names, d[0].Name) }) {
				return true
			}
		}
	}
	return false
}

// ReleaseIn returns the release that a distro's index has, which goes by the version of its HIP runtime.
func ReleaseIn(chooser choose.Chooser, build manifest.Build, index repo.Index) (newest rocm.Version, _ error) {
	goal := choose.Goal{Pick: choose.Pick{Build: build}, Selection: rocm.Selection{Profile: "runtime"}}
	for _, root := range (Planner{Chooser: chooser, Index: index}).roots(goal, nil) {
		packages, err := index.Named(root.Names[0])
		if err != nil {
			return newest, err
		}
		for _, p := range packages {
			if release := source.ReleaseOf(p); slices.Contains(root.gives, "hip") && release.Compare(newest) > 0 {
				newest = release
			}
		}
	}
	if newest.IsZero() {
		return newest, &IndexError{index.Location(), errors.New("it has no HIP runtime")}
	}
	return newest, nil
}
