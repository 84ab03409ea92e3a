package store

import (
	"fmt"
	"maps"
	"strings"

	"rocmup/home"
	"rocmup/internal/set"
	"rocmup/rocm"
)

// Differences says what changes from one state to another, as phrases: "added 6.4.4 (dev)".
func Differences(before, after home.State) (phrases []string) {
	for _, t := range before.Toolchains {
		if !after.Has(t.Name) {
			phrases = append(phrases, "removed "+t.Name)
		}
	}
	for _, t := range after.Toolchains {
		old, existed := before.Named(t.Name)
		switch {
		case !existed:
			phrases = append(phrases, fmt.Sprintf("added %s (%s)", t.Name, t.Contents()))
		case old.Contents() != t.Contents():
			phrases = append(phrases, fmt.Sprintf("changed %s from (%s) to (%s)", t.Name, old.Contents(), t.Contents()))
		case old.Build != t.Build:
			phrases = append(phrases, fmt.Sprintf("changed %s from the %s build to the %s build", t.Name, old.Build, t.Build))
		case old.Tree != t.Tree:
			phrases = append(phrases, "replaced the files of "+t.Name)
		}
		phrases = append(phrases, settingDifferences(old, t)...)
	}
	if before.Default != after.Default {
		phrases = append(phrases, fmt.Sprintf("switched from %s to %s", before.Default, after.Default))
	}
	return phrases
}

func settingDifferences(old, t rocm.Toolchain) (phrases []string) {
	changed := maps.Clone(t.Settings)
	maps.DeleteFunc(changed, func(name, value string) bool {
		was, had := old.Settings[name]
		return had && was == value
	})
	if len(changed) > 0 {
		phrases = append(phrases, fmt.Sprintf("set %s for %s", strings.Join(changed.Assignments(), " "), t.Name))
	}
	if gone := set.Without(old.Settings.Names(), t.Settings.Names()); len(gone) > 0 {
		phrases = append(phrases, fmt.Sprintf("unset %s for %s", strings.Join(gone, " "), t.Name))
	}
	return phrases
}
