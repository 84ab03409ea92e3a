package stage

import (
	"path"
	"slices"
	"strings"

	"rocmup/internal/set"
	"rocmup/machine/host"
	"rocmup/rocm"
)

// keptTargets lists the GPU targets whose kernel files the libraries may open on a toolchain's GPUs, and those that it
// has had so far, since another project may run on them. It is empty if all are kept.
func (s *staging) keptTargets(old rocm.Receipt) []rocm.Target {
	if s.plan.Selection.KeepsAllKernels() {
		return nil
	}
	return slices.Concat(
		s.Manifest.Hardware.KernelTargets(s.plan.Build, s.plan.Selection.Targets()),
		set.Without(old.KernelTargets(), old.OmittedGPUs))
}

// droppedTargets lists the GPU targets that were taken out, unless a selected GPU runs their kernels.
func (s *staging) droppedTargets() []rocm.Target {
	named := set.Without(s.plan.Selection.Targets(), []rocm.Target{rocm.AllGPUs})
	return set.Without(s.plan.Selection.WithoutGPUs, s.Manifest.Hardware.KernelTargets(s.plan.Build, named))
}

func (s *staging) keeps(target rocm.Target) bool {
	return (len(s.kept) == 0 || slices.Contains(s.kept, target)) && !slices.Contains(s.dropped, target)
}

// buildTargets lists what the compiler is to build for by default, and the selected GPUs that it cannot build for.
func (s *staging) buildTargets() (targets, unbuildable []rocm.Target) {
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
		return gpu != rocm.AllGPUs && len(compilable([]rocm.Target{gpu}, nil)) == 0
	})
	// A toolchain for this machine's GPUs also builds for the integrated one, which HIP will see beside them.
	gpus, machine := s.plan.Selection.GPUs, s.Machine.GPUs()
	if len(gpus) == 0 || len(set.Without(s.Manifest.Hardware.Targets(machine), gpus)) > 0 {
		machine = nil
	}
	return compilable(gpus, machine), unbuildable
}
