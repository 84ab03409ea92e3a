// Package constraint teaches rocm.ParseSpec constraints such as ">=6.2 <7". Import it for that effect.
//
// It stands apart because semver compiles six regular expressions when a program starts. The shim does not link it, and
// leaves such a pin to rocmup.
package constraint

import (
	"github.com/Masterminds/semver/v3"

	"rocmup/rocm"
)

func init() { rocm.RegisterConstraints(parse) }

func parse(text string) func(rocm.Version) bool {
	parsed, err := semver.NewConstraint(text)
	if err != nil {
		return nil
	}
	return func(v rocm.Version) bool {
		return parsed.Check(semver.New(uint64(v.Major), uint64(v.Minor), uint64(v.Patch), "", ""))
	}
}
