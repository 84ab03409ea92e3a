package installers

import (
	"cmp"
	"fmt"
	"slices"

	"rocmup/internal/set"
	"rocmup/rocm"
)

const rebuilt = "rebuilt with other contents"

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
		return d.Name + ": " + d.After + ", " + rebuilt
	default:
		return d.Name + ": " + d.Before + " -> " + d.After
	}
}

// Differences lists by name the packages that differ in version or contents.
func Differences(before, after []rocm.Package) (differences []Difference) {
	earlier := rocm.ByName(before)
	for _, p := range after {
		if was := earlier[p.Name]; !isSameFile(was, p) {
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

// isSameFile allows for an unsigned file, which has no hash until it has been fetched.
func isSameFile(a, b rocm.Package) bool {
	return a.Version == b.Version && (a.SHA256 == b.SHA256 || a.SHA256 == "" || b.SHA256 == "")
}

// describeChanges says how an index differs from what was installed or locked. AMD may replace hundreds of files at once.
func describeChanges(differences []Difference) string {
	const shown = 10
	text := "the signed index differs from it"
	if replaced := set.Filter(differences, func(d Difference) bool { return d.Before == d.After }); len(replaced) > 0 {
		text += fmt.Sprintf(": the server has replaced %d of its files without a new version", len(replaced))
	}
	text += "\n\t  " + joinLines(differences[:min(shown, len(differences))], "\n\t  ")
	if more := len(differences) - shown; more > 0 {
		text += fmt.Sprintf("\n\t  and %d more", more)
	}
	return text
}
