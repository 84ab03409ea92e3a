package installers

import (
	"cmp"
	"slices"

	"rocmup/rocm"
)

// Difference is a package that two sets do not share. A version is empty where a set lacks it.
type Difference struct {
	Name   string `json:"name"`
	Before string `json:"before"`
	After  string `json:"after"`
}

func (d Difference) String() string {
	switch {
	case d.Before == "":
		return d.Name + ": added, " + d.After
	case d.After == "":
		return d.Name + ": removed, was " + d.Before
	case d.Before == d.After:
		return d.Name + ": " + d.After + ", rebuilt with other contents"
	default:
		return d.Name + ": " + d.Before + " -> " + d.After
	}
}

// Differences lists by name the packages that differ in version or contents.
func Differences(before, after []rocm.Package) (differences []Difference) {
	earlier := rocm.ByName(before)
	for _, p := range after {
		if was := earlier[p.Name]; !was.IsSameFile(p) {
			differences = append(differences, Difference{p.Name, was.Version, p.Version})
		}
		delete(earlier, p.Name)
	}
	for name, was := range earlier {
		differences = append(differences, Difference{Name: name, Before: was.Version})
	}
	slices.SortFunc(differences, func(a, b Difference) int { return cmp.Compare(a.Name, b.Name) })
	return differences
}
