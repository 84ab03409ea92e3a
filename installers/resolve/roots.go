package resolve

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"rocmup/installers/choose"
	"rocmup/installers/source"
	"rocmup/installers/source/repo"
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
		for i, name := range contents.Components[component] {
			gpus := []rocm.Target{""}
			if name.PerGPU() {
				gpus = targets
			}
			for _, gpu := range gpus {
				for _, names := range p.expand(name.Spellings(goal.Build, gpu), targets) {
					root := Root{Names: names, Optional: name.Optional(), Reason: "component " + string(component),
						component: component, gpu: gpu}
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

// numberMark ends a name whose number changes between releases, as a soname's does.
const numberMark = "{n}"

// fillNumbers replaces each name that has a numberMark with the index's. It takes the one that another root depends on,
// as hipcc does on the device libraries of its LLVM, and else the highest.
func fillNumbers(roots []Root, index repo.Index) {
	for i, root := range roots {
		stem, numbered := strings.CutSuffix(root.Names[0], numberMark)
		if !numbered {
			continue
		}
		var numbers []int
		for _, name := range index.Names() {
			if rest, found := strings.CutPrefix(name, stem); found {
				if number, err := strconv.Atoi(rest); err == nil {
					numbers = append(numbers, number)
				}
			}
		}
		slices.Sort(numbers)
		for _, number := range numbers {
			roots[i].Names = []string{stem + strconv.Itoa(number)}
			if isDependedOn(roots[i].Names[0], roots, index) {
				break
			}
		}
	}
}

func isDependedOn(name string, roots []Root, index repo.Index) bool {
	for _, root := range roots {
		packages, _ := index.Named(root.Names[0]) // Resolving reports a damaged entry.
		for _, p := range packages {
			if slices.ContainsFunc(p.Depends, func(d repo.Dependency) bool { return d[0].Name == name }) {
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
