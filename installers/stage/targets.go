package stage

import (
	"slices"

	"rocmup/installers/stage/shape"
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
	supported := shape.CompilableTargets(s.builder.Items())
	build := s.plan.Build
	build.LLVM = 0
	compilable := func(gpus []rocm.Target, machine []host.GPU) []rocm.Target {
		return set.Filter(s.Manifest.Hardware.BuildTargets(build, gpus, machine), func(target rocm.Target) bool {
			return len(supported) == 0 || slices.Contains(supported, target.Processor())
		})
	}
	unbuildable = set.Filter(s.plan.Selection.Targets().With(s.plan.Selection.GPUs), func(gpu rocm.Target) bool {
		return len(compilable([]rocm.Target{gpu}, nil)) == 0
	})
	// A toolchain for this machine's GPUs also builds for the integrated one, which HIP will see beside them.
	gpus, machine := s.plan.Selection.GPUs, s.Machine.GPUs()
	if len(gpus) == 0 || len(set.Without(s.Manifest.Hardware.Targets(machine), rocm.Processors(gpus))) > 0 {
		machine = nil
	}
	return compilable(gpus, machine), unbuildable
}
