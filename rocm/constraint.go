//go:build !lean

package rocm

import "github.com/Masterminds/semver/v3"

// ReadsConstraints reports whether this build reads specs such as ">=6.2 <7".
const ReadsConstraints = true

type semverConstraint struct{ *semver.Constraints }

func parseConstraint(text string) constraint {
	parsed, err := semver.NewConstraint(text)
	if err != nil {
		return nil
	}
	return semverConstraint{parsed}
}

func (c semverConstraint) allows(v Version) bool {
	return c.Check(semver.New(uint64(v.Major), uint64(v.Minor), uint64(v.Patch), "", ""))
}
