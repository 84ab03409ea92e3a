package finding

import (
	"slices"
	"strings"

	"rocmup/internal/environ"
	"rocmup/internal/plain"
	"rocmup/machine/python"
	"rocmup/rocm"
)

// Action is a step that rocmup can take by itself, without root. It is one of the types in this file.
type Action interface {
	// Args are those of the rocmup command that does the same.
	Args() []string
}

// SetVariables keeps variables with a toolchain.
type SetVariables struct {
	Toolchain string
	Values    environ.Variables
	// TheseGPUs limits them to machines with this one's GPUs. Others may share the home, and could lose theirs.
	TheseGPUs bool
}

// UnsetVariables drops variables that are kept with a toolchain, on machines with this one's GPUs.
type UnsetVariables struct {
	Toolchain string
	Names     []string
}

// Extend adds components, or kernels for more GPUs, to a toolchain.
type Extend struct {
	Toolchain  string
	Components []rocm.Component
	GPUs       []rocm.Target
}

// Repair makes a toolchain's tree again.
type Repair struct{ Toolchain string }

// MendWheels installs the build of a framework that suits the machine into a Python environment.
type MendWheels struct {
	Framework   python.Framework
	Environment string
}

func (a SetVariables) Args() []string {
	args := slices.Concat([]string{"set"}, a.Values.Entries(), []string{"--for", a.Toolchain})
	if a.TheseGPUs {
		return append(args, "--these-gpus")
	}
	return args
}

func (a UnsetVariables) Args() []string {
	return slices.Concat([]string{"unset"}, a.Names, []string{"--for", a.Toolchain, "--these-gpus"})
}

func (a Extend) Args() []string {
	args := []string{"install", a.Toolchain}
	if len(a.Components) > 0 {
		args = append(args, "--with", strings.Join(plain.Strings(a.Components), ","))
	}
	if len(a.GPUs) > 0 {
		args = append(args, "--gpu", strings.Join(plain.Strings(a.GPUs), ","))
	}
	return args
}

func (a Repair) Args() []string { return []string{"verify", a.Toolchain, "--repair"} }

func (a MendWheels) Args() []string {
	return []string{"wheels", string(a.Framework), "--env", a.Environment}
}
