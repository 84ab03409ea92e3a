package manifest

import (
	"path"
	"slices"
	"strings"

	"rocmup/rocm"
)

// When limits an entry to some builds. What it leaves out does not limit.
type When struct {
	Versions  rocm.Spec     `toml:"versions"`
	Sources   []rocm.Source `toml:"sources"`
	Formats   []Format      `toml:"formats"`
	Platforms []string      `toml:"platforms"`
}

func (w When) matches(b Build) bool {
	return w.Versions.Matches(b.Release.Version) &&
		allows(w.Sources, b.Source) && allows(w.Formats, b.Format) && allows(w.Platforms, b.Platform)
}

func allows[T comparable](limit []T, value T) bool {
	return len(limit) == 0 || slices.Contains(limit, value)
}

// Patterns are those of path.Match.
type Patterns []string

// Match reports whether any pattern matches name, without regard to case.
func (p Patterns) Match(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(p, func(pattern string) bool {
		matched, _ := path.Match(strings.ToLower(pattern), name) // A bad pattern matches nothing.
		return matched
	})
}
