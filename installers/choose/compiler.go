package choose

import (
	"rocmup/internal/fault"
	"rocmup/internal/plain"
	"rocmup/internal/set"
	"rocmup/manifest"
	"rocmup/rocm"
)

// checkCompiler refuses, before any download, GPUs that are clearly newer than a build's compiler. AMD's LLVM may know
// a GPU one version before upstream does, so close cases are left to the unpacked files.
func (c Chooser) checkCompiler(build manifest.Build, gpus []rocm.Target) error {
	if build.LLVM != 0 && build.Source != rocm.Distro {
		build.LLVM++
	}
	return RefuseGPUs(set.Filter(gpus, func(gpu rocm.Target) bool {
		return len(c.Manifest.Hardware.BuildTargets(build, []rocm.Target{gpu}, nil)) == 0
	}))
}

// RefuseGPUs returns the error for GPUs that a build's compiler cannot build for, or nil if there are none.
func RefuseGPUs(gpus []rocm.Target) error {
	if len(gpus) == 0 {
		return nil
	}
	return fault.Errorf("its compiler cannot build for %s", plain.Join(gpus)).
		Next("for a release that can, run: rocmup install --gpu %s", gpus[0])
}
