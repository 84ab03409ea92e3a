package resolve

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"rocmup/installers/choose"
	"rocmup/installers/source"
	"rocmup/installers/source/repo"
	"rocmup/rocm"
)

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
func ReleaseIn(chooser choose.Chooser, goal choose.Goal, index repo.Index) (newest rocm.Version, _ error) {
	goal.Selection = rocm.Selection{Profile: "runtime"}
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
