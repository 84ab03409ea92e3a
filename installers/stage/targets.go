package stage

import (
	"path"
	"slices"
	"strings"

	"rocmup/internal/set"
	"rocmup/machine/host"
	"rocmup/rocm"
)

// keeps reports whether a target's kernel files go in: it is selected, or a selected GPU runs its kernels.
func (s *Staging) keeps(target rocm.Target) bool {
	selection := s.plan.Selection
	return selection.Kernels.Has(target) ||
		slices.Contains(s.Manifest.Hardware.KernelTargets(s.plan.Build, selection.Targets()), target)
}

// buildTargets lists what the compiler is to build for by default, and the selected GPUs that it cannot build for.
func (s *Staging) buildTargets() (targets, unbuildable []rocm.Target) {
	// The device libraries have a file for each target, and know better than the version of LLVM does.
	var supported []rocm.Target
	for _, item := range s.builder.Items() {
		if number, found := strings.CutPrefix(path.Base(item.Path), "oclc_isa_version_"); found {
			number, _, _ = strings.Cut(number, ".")
			supported = append(supported, rocm.Target("gfx"+number))
		}
	}
	build := s.plan.Build
	build.LLVM = 0
	compilable := func(gpus []rocm.Target, machine []host.GPU) []rocm.Target {
		return set.Filter(s.Manifest.Hardware.BuildTargets(build, gpus, machine), func(target rocm.Target) bool {
			return len(supported) == 0 || slices.Contains(supported, target)
		})
	}
	unbuildable = set.Filter(s.plan.Selection.Targets(), func(gpu rocm.Target) bool {
		return len(compilable([]rocm.Target{gpu}, nil)) == 0
	})
	// A toolchain for this machine's GPUs also builds for the integrated one, which HIP will see beside them.
	gpus, machine := s.plan.Selection.GPUs, s.Machine.GPUs()
	if len(gpus) == 0 || len(set.Without(s.Manifest.Hardware.Targets(machine), gpus)) > 0 {
		machine = nil
	}
	return compilable(gpus, machine), unbuildable
}
