package manifest

import (
	"slices"

	"rocmup/internal/plain"
)

// Fix corrects what packages declare. It has one of Add, Drop and Replace.
type Fix struct {
	When
	// Distros limits it to hosts: whole distros, or releases as Host.Name spells them.
	Distros []string `toml:"distros"`
	// Packages are those whose dependencies it changes: all, if there are none.
	Packages Patterns `toml:"packages"`
	Add      string   `toml:"add"`
	Drop     Patterns `toml:"drop"`
	Replace  Patterns `toml:"replace"`
	With     string   `toml:"with"`
	Reason   string   `toml:"reason"`
	Inferred bool     `toml:"inferred"`
}

// AppliesTo reports whether the fix changes the named package.
func (f Fix) AppliesTo(name string) bool { return len(f.Packages) == 0 || f.Packages.Match(name) }

// FixesFor returns the fixes of a build on a host.
func (m *Manifest) FixesFor(b Build, h Host) []Fix {
	return slices.DeleteFunc(slices.Clone(m.Fixes), func(fix Fix) bool {
		return !fix.matches(b) || !allows(fix.Distros, h.Name()) && !allows(fix.Distros, h.Distro.Name)
	})
}

// String says what the fix changes.
func (f Fix) String() string {
	change := "add " + f.Add
	switch {
	case len(f.Drop) > 0:
		change = "drop " + plain.Join(f.Drop)
	case len(f.Replace) > 0:
		change = "replace " + plain.Join(f.Replace) + " with " + f.With
	}
	if len(f.Packages) == 0 {
		return change
	}
	return plain.Join(f.Packages) + ": " + change
}
