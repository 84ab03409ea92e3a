package bisect

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// commitsFile is where TheRock's builds record their sources.
const commitsFile = "share/therock/therock_manifest.json"

// Commit is the state of one source repository in a build.
type Commit struct {
	Name string `json:"submodule_name"`
	URL  string `json:"submodule_url"`
	Hash string `json:"pin_sha"`
}

// ReadCommits lists the sources of the build at a prefix, TheRock itself first. Builds before 7.9 record none.
func ReadCommits(prefix string) []Commit {
	var record struct {
		Commit     string   `json:"the_rock_commit"`
		Submodules []Commit `json:"submodules"`
	}
	data, err := os.ReadFile(filepath.Join(prefix, commitsFile))
	if err != nil || json.Unmarshal(data, &record) != nil {
		return nil
	}
	return append([]Commit{{"TheRock", "https://github.com/ROCm/TheRock", record.Commit}}, record.Submodules...)
}

// Source is one repository on both sides of a search. A commit is empty where a side does not have it.
type Source struct {
	Name string `json:"name"`
	Good string `json:"good"`
	Bad  string `json:"bad"`
	// Compare is the page that lists the commits between the two, if there is one.
	Compare string `json:"compare,omitempty"`
}

// Sources pairs the commits of the last good build and the first bad one. It leaves out the submodules that are alike.
func Sources(good, bad []Commit) (sources []Source) {
	for i, commit := range slices.Concat(good, bad) {
		in := func(side []Commit) string {
			if i := slices.IndexFunc(side, func(c Commit) bool { return c.Name == commit.Name }); i >= 0 {
				return side[i].Hash
			}
			return ""
		}
		source := Source{Name: commit.Name, Good: in(good), Bad: in(bad)}
		isListed := slices.ContainsFunc(sources, func(s Source) bool { return s.Name == commit.Name })
		if isListed || source.Good == source.Bad && (i > 0 || cmp.Or(source.Good, source.Bad) == "") {
			continue
		}
		if source.Good != "" && source.Bad != "" && source.Good != source.Bad &&
			strings.HasPrefix(commit.URL, "https://github.com/") {
			source.Compare = strings.TrimSuffix(commit.URL, ".git") + "/compare/" + source.Good + "..." + source.Bad
		}
		sources = append(sources, source)
	}
	return sources
}
