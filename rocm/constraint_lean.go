//go:build lean

package rocm

// ReadsConstraints is false in the shim as it ships: semver compiles regular
// expressions when a program starts, which every call of hipcc would pay for.
const ReadsConstraints = false

func parseConstraint(string) constraint { return nil }
