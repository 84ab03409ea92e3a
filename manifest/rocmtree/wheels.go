package rocmtree

import (
	"path/filepath"
	"strings"

	"rocmup/machine/host"
	"rocmup/machine/python"
	"rocmup/rocm"
)

// AMD's wheels hold ROCm in directories of packages. `rocm-sdk init` links all of them into one tree of the usual shape.
const (
	wheelRuntime = "_rocm_sdk_core"
	wheelTree    = "_rocm_sdk_devel"
)

// InWheels returns the ROCm that pip has installed in a Python environment, or nothing. If it is not whole, it is only
// the runtime. The environment's bin has launchers with the names of ROCm's commands, so the environment is no tree.
func InWheels(machine *host.Machine, environment string) (tree string, whole bool) {
	env, _ := python.Open(machine, environment) // What is no environment has no packages.
	for _, name := range []string{wheelTree, wheelRuntime} {
		if libs := env.Find(name + "/lib"); len(libs) > 0 {
			return filepath.Dir(libs[0]), name == wheelTree
		}
	}
	return "", false
}

// wheelRelease is zero unless dir is one of the directories of AMD's wheels.
func wheelRelease(machine *host.Machine, dir string) rocm.Version {
	if !strings.HasPrefix(filepath.Base(dir), "_rocm_sdk_") {
		return rocm.Version{}
	}
	env, _ := python.Open(machine, filepath.Dir(dir))
	return env.Packages().SDK()
}
