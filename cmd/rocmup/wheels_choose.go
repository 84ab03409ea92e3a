package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"rocmup/home/project"
	"rocmup/internal/fault"
	"rocmup/internal/plain"
	"rocmup/internal/set"
	"rocmup/machine/host"
	"rocmup/machine/python"
	"rocmup/manifest"
	"rocmup/rocm"
	"rocmup/wheels"
)

// chooseWheels lays the flags over the project's pin, and that over what the machine says.
func (a *cli) chooseWheels(known *manifest.Manifest, in wheels.Installation, framework python.Framework,
	flags wheelsFlags) (_ wheels.Plan, err error) {
	request := wheels.Request{Framework: framework, Python: in.Python, Glibc: in.Machine.Glibc()}
	if a.Sysroot != "" && flags.env == "" {
		request.Python = python.ParseVersion(in.Machine.RealPath("/usr/bin/python3"))
	} else if request.Glibc.IsZero() && a.Sysroot == "" {
		return wheels.Plan{}, fault.Errorf("every ROCm wheel needs glibc, which this machine lacks").
			Next("use a container of a distro that has it")
	}
	if flags.rocm != "" {
		if request.ROCm, err = rocm.ParseSpec(flags.rocm); err != nil {
			return wheels.Plan{}, usageError{err}
		}
	}
	here, _, err := project.Load(a.Dir)
	if err != nil {
		return wheels.Plan{}, err
	}
	request.Preferred = a.pinnedRelease(here)
	if release, other := in.SharedRelease(framework); !release.IsZero() {
		request.Preferred = wheels.Preference{ROCm: rocm.Exactly(release),
			Reason: fmt.Sprintf("The environment's %s runs on ROCm %s", other.Title(), release)}
	}
	names := flags.gpus
	if len(names) == 0 {
		names = plain.Strings(here.Selection.GPUs)
	}
	if request.GPUs, err = wheelTargets(known.Hardware, in.Machine, names); err != nil {
		return wheels.Plan{}, err
	}
	return wheels.Choose(known, request)
}

// pinnedRelease is zero without a pin, and for one that names no release.
func (a *cli) pinnedRelease(here project.Project) wheels.Preference {
	release, err := rocm.ParseSpec(here.Version)
	if here.IsLocked() {
		release = rocm.Exactly(here.Lock.Version)
	} else if err != nil && here.Version != "" {
		// The pin is a toolchain's name, such as 5.2.3-debian.
		_, state, _ := a.State()
		if t, installed := state.Named(here.Version); installed && !t.Version.IsZero() {
			release = rocm.Exactly(t.Version)
		} else if named, err := rocm.ParseVersion(here.Version); err == nil {
			release = rocm.Exactly(named)
		}
	}
	return wheels.Preference{ROCm: release, Reason: fmt.Sprintf("%s asks for ROCm %s", here.Path, release)}
}

// autoGPU stands for the machine's GPUs.
const autoGPU rocm.Target = "auto"

// wheelTargets reads the GPUs that the user named. None, or auto, stands for the machine's.
func wheelTargets(hardware manifest.Hardware, machine *host.Machine, names []string) ([]rocm.Target, error) {
	own := hardware.Targets(machine.GPUs())
	targets, err := hardware.ParseTargets(strings.Join(names, ","), append(own, autoGPU, rocm.AllGPUs)...)
	switch {
	case err != nil:
		return nil, usageError{err}
	case slices.Contains(targets, rocm.AllGPUs):
		return nil, fault.Errorf("no set of wheels serves all GPUs").
			Next("name those that you need, as in: --gpu gfx90a,gfx942")
	case len(targets) > 0 && !slices.Contains(targets, autoGPU):
		return targets, nil
	case len(own) > 0:
		return append(set.Without(targets, append(own, autoGPU)), own...), nil
	}
	cause := "this machine has no AMD GPU to choose wheels for"
	if gpus := machine.GPUs(); len(gpus) > 0 {
		cause = fmt.Sprintf("the GPU %s is not known to this rocmup, and no driver names it", gpus[0].PCIID())
	} else if machine.IsWSL() {
		cause = "WSL does not say which GPU it has"
	}
	return nil, errors.New(cause + "\n\tname it, as in --gpu gfx1100 or --gpu \"RX 7900 XTX\"")
}
