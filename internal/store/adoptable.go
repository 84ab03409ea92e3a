package store

import (
	"path/filepath"
	"slices"

	"rocmup/internal/home"
	"rocmup/internal/host"
)

// rocmMarks are what a ROCm tree has at least one of, and what is left after
// removing its packages has not.
var rocmMarks = []string{".info/version*", "bin/hipcc", "bin/rocminfo", "lib*/libhsa-runtime64.so*", "hsa/lib/libhsa-runtime64.so*"}

// Adoptable lists the ROCm trees under /opt that no toolchain of state links to.
func Adoptable(machine *host.Machine, state home.State) []string {
	var known, found []string
	for _, t := range state.Toolchains {
		known = append(known, machine.RealPath(t.Prefix), machine.RealPath(t.LinkedDir))
	}
	// Backward, so that a tree goes by /opt/rocm-6.2.4 and not by the link /opt/rocm.
	for _, dir := range slices.Backward(slices.Concat(machine.Glob("/opt/rocm*"), machine.Glob("/opt/rocm/core-*"))) {
		resolved := machine.RealPath(dir)
		// The name is shown in a command to paste, so it must be plain.
		if slices.Contains(known, resolved) || home.CheckName(filepath.Base(dir)) != nil {
			continue
		}
		if slices.ContainsFunc(rocmMarks, func(mark string) bool { return len(machine.Glob(filepath.Join(dir, mark))) > 0 }) {
			known, found = append(known, resolved), append(found, dir)
		}
	}
	slices.Reverse(found)
	return found
}
