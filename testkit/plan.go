package testkit

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Plan is what `rocmup install --dry-run --json` prints.
type Plan struct {
	Version, Source string
	Packages        []struct {
		Name, Version, URL, SHA256, Reason string
		Size                               int64
		ForHost                            bool `json:"for_host"`
	}

	t testing.TB
}

// Plan returns what `rocmup install` would fetch with these arguments.
func (w *World) Plan(args ...string) Plan {
	w.T.Helper()
	plan := Plan{t: w.T}
	w.Rocmup(append([]string{"install", "--dry-run", "--json"}, args...)...).OK().Decode(&plan)
	return plan
}

// Names returns the packages' names, sorted and in lower case.
func (p Plan) Names() (names []string) {
	for _, entry := range p.Packages {
		names = append(names, strings.ToLower(entry.Name))
	}
	slices.Sort(names)
	return names
}

// Has checks that a package matches each of the space-separated patterns, and that none matches those after a "!".
func (p Plan) Has(patterns string) {
	p.t.Helper()
	for pattern := range strings.FieldsSeq(patterns) {
		pattern, unwanted := strings.CutPrefix(pattern, "!")
		found := slices.ContainsFunc(p.Names(), func(name string) bool {
			matches, _ := filepath.Match(pattern, name)
			return matches
		})
		if found == unwanted {
			p.t.Errorf("%s is in the plan of %s: %v, want %v\n%v", pattern, p.Version, found, !unwanted, p.Names())
		}
	}
}
