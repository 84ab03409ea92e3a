package app

import (
	"context"
	"fmt"
	"path/filepath"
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

// WheelsRequest asks for a framework in a Python environment. Only Framework is required.
type WheelsRequest struct {
	Framework python.Framework
	// Env is the directory of the environment.
	Env  string
	ROCm rocm.Spec
	// GPUs are as the user spells them.
	GPUs   []string
	DryRun bool
}

// UsageError is a request that cannot be read.
type UsageError struct{ error }

func (e UsageError) Unwrap() error { return e.error }

// Wheels chooses the wheels that suit the machine, installs and guards them, and checks them on the GPU.
func (s *Session) Wheels(ctx context.Context, r WheelsRequest) (result wheels.Result, _ error) {
	settings, known, err := s.Settings()
	if err != nil {
		return result, err
	}
	in := wheels.Installation{Environ: s.Environ, Output: s.Stderr}
	if in.Machine, err = s.Machine(); err != nil {
		return result, err
	}
	if in.Destination, err = wheels.Locate(ctx, r.Env, s.Getenv); err != nil {
		return result, err
	}
	if in.Plan, err = s.chooseWheels(known, in, r); err != nil {
		return result, err
	}
	indexes := wheels.OpenIndexes(settings, "")
	defer indexes.Close()
	in.Steps, in.PyPI = indexes.Steps(in.Plan), indexes.PyPI()

	s.sayWheelPlan(in)
	if !r.DryRun {
		return s.installWheels(ctx, in)
	}
	result = in.Result()
	result.InProject = r.Env == "" && host.Local().Exists(filepath.Join(s.Dir, "pyproject.toml"))
	return result, nil
}

// CheckWheels compares the sets of wheels of some releases, or of all, with their indexes.
func (s *Session) CheckWheels(ctx context.Context, releases []rocm.Spec) ([]wheels.SetCheck, error) {
	h, err := s.Home()
	if err != nil {
		return nil, err
	}
	settings, known, err := s.Settings()
	if err != nil {
		return nil, err
	}
	indexes := wheels.OpenIndexes(settings, h.Cache)
	defer indexes.Close()
	checks, err := indexes.Check(ctx, known, releases)
	if err == nil && len(checks) == 0 {
		err = fault.Errorf("the manifest has no wheels for ROCm %s", strings.Trim(fmt.Sprint(releases), "[]")).
			Next("to check all that it has, run: rocmup check-manifest --from wheels")
	}
	return checks, err
}

// chooseWheels lays the request over the project's pin, and that over what the machine says.
func (s *Session) chooseWheels(known *manifest.Manifest, in wheels.Installation, r WheelsRequest) (wheels.Plan, error) {
	request := wheels.Request{Framework: r.Framework, ROCm: r.ROCm, Python: in.Python, Glibc: in.Machine.Glibc()}
	if s.Sysroot != "" && r.Env == "" {
		request.Python = python.ParseVersion(in.Machine.RealPath("/usr/bin/python3"))
	} else if request.Glibc.IsZero() && s.Sysroot == "" {
		return wheels.Plan{}, fault.Errorf("every ROCm wheel needs glibc, which this machine lacks").
			Next("use a container of a distro that has it")
	}
	here, _, err := project.Load(s.Dir)
	if err != nil {
		return wheels.Plan{}, err
	}
	request.Preferred = s.pinnedRelease(here)
	if release, other := in.SharedRelease(r.Framework); !release.IsZero() {
		request.Preferred = wheels.Preference{ROCm: rocm.Exactly(release),
			Reason: fmt.Sprintf("The environment's %s runs on ROCm %s", other.Title(), release)}
	}
	names := r.GPUs
	if len(names) == 0 {
		names = plain.Strings(here.Selection.GPUs)
	}
	if request.GPUs, err = wheelTargets(known.Hardware, in.Machine, names); err != nil {
		return wheels.Plan{}, err
	}
	return wheels.Choose(known, request)
}

// pinnedRelease is zero without a pin, and for one that names no release.
func (s *Session) pinnedRelease(here project.Project) wheels.Preference {
	release, err := rocm.ParseSpec(here.Version)
	if here.IsLocked() {
		release = rocm.Exactly(here.Lock.Version)
	} else if err != nil && here.Version != "" {
		// The pin is a toolchain's name, such as 5.2.3-debian.
		_, state, _ := s.State()
		if t, installed := state.Named(here.Version); installed && !t.Version.IsZero() {
			release = rocm.Exactly(t.Version)
		} else if named, err := rocm.ParseVersion(here.Version); err == nil {
			release = rocm.Exactly(named)
		}
	}
	return wheels.Preference{ROCm: release, Reason: fmt.Sprintf("%s asks for ROCm %s", here.Path, release)}
}

// AutoGPU stands for the machine's GPUs.
const AutoGPU rocm.Target = "auto"

// wheelTargets reads the GPUs that the user named. None, or auto, stands for the machine's.
func wheelTargets(hardware manifest.Hardware, machine *host.Machine, names []string) ([]rocm.Target, error) {
	own := hardware.Targets(machine.GPUs())
	targets, err := hardware.ParseTargets(strings.Join(names, ","), append(own, AutoGPU, rocm.AllGPUs)...)
	switch {
	case err != nil:
		return nil, UsageError{err}
	case slices.Contains(targets, rocm.AllGPUs):
		return nil, fault.Errorf("no set of wheels serves all GPUs").
			Next("name those that you need, as in: --gpu gfx90a,gfx942")
	case len(targets) > 0 && !slices.Contains(targets, AutoGPU):
		return targets, nil
	case len(own) > 0:
		return append(set.Without(targets, append(own, AutoGPU)), own...), nil
	}
	cause := "this machine has no AMD GPU to choose wheels for"
	if gpus := machine.GPUs(); len(gpus) > 0 {
		cause = fmt.Sprintf("the GPU %s is not known to this rocmup, and no driver names it", gpus[0].PCIID())
	} else if machine.IsWSL() {
		cause = "WSL does not say which GPU it has"
	}
	return nil, fault.Errorf("%s", cause).Next(`name it, as in --gpu gfx1100 or --gpu "RX 7900 XTX"`)
}

func (s *Session) sayWheelPlan(in wheels.Installation) {
	plan := in.Plan
	for _, note := range plan.Notes {
		s.Say("%s", note)
	}
	s.Say("%s with ROCm %s suits %s.", plan.Framework.Title(), plan.Set.ROCm, plain.Join(plan.GPUs))
	if plan.Override != "" {
		s.Say("It needs HSA_OVERRIDE_GFX_VERSION=%s, to run the kernels of %s.", plan.Override, plain.Join(plan.Code))
	}
	if value, _ := in.Machine.Getenv(wheels.OverrideVariable); plan.ConflictsWith(value) {
		s.Say("warning: you have set HSA_OVERRIDE_GFX_VERSION=%s, which these wheels do not need\n"+
			"\trun: unset HSA_OVERRIDE_GFX_VERSION", value)
		if choice, err := s.Selected(); err == nil && choice.Toolchain.Settings[wheels.OverrideVariable] == value {
			s.Say("\t%s sets it in every new shell; to end that, run: rocmup unset HSA_OVERRIDE_GFX_VERSION",
				choice.Toolchain.Name)
		}
	}
}

func (s *Session) installWheels(ctx context.Context, in wheels.Installation) (wheels.Result, error) {
	s.Say("Installing into %s with %s.", in.Dir, in.Tool())
	if err := in.Run(ctx); err != nil {
		return wheels.Result{}, err
	}
	s.Say("\nThese builds are now pinned: for pip always, and for uv while the environment is activated.\n"+
		"\tto lift that, run: cp /dev/null %s", plain.Command(in.GuardFile()))
	if in.IsNew && in.Tool() == "uv" {
		s.Say("uv made the environment, so it has no pip: add packages with `uv pip install`.")
	}
	if in.Plan.Override != "" {
		s.Say("The environment's Python sets HSA_OVERRIDE_GFX_VERSION by itself.")
	}
	if host.Local().Exists(filepath.Join(filepath.Dir(in.Dir), "uv.lock")) {
		s.Say("warning: `uv sync` follows pyproject.toml, and would undo this install\n"+
			"\trun: rocmup wheels %s --print=pyproject", in.Plan.Framework)
	}
	result := in.Result()
	result.Checked = wheels.CheckedFiles
	if in.SeesGPU() {
		probe, err := in.Probe(ctx)
		if err != nil {
			return wheels.Result{}, err
		}
		result.Checked = wheels.CheckedGPU
		s.sayProbe(in.Plan, probe)
	} else {
		s.Say("The files are in place, and that is all that was checked: there is no %s here to run them on.\n"+
			"\trun the same command where the GPU is; if it is here, run: rocmup doctor", plain.Join(in.Plan.GPUs))
	}
	if activate := filepath.Join(in.Dir, "bin", "activate"); python.Active(s.Getenv) != in.Dir &&
		host.Local().Exists(activate) {
		s.Say("\tto use it, run: %s", plain.Command("source", activate))
	} else if !strings.Contains(s.Getenv("UV_CONSTRAINT"), in.GuardURL()) {
		s.Say("\tactivate the environment again, so that uv sees the pins")
	}
	return result, nil
}

func (s *Session) sayProbe(plan wheels.Plan, probe wheels.Probe) {
	var names, numbers []string
	for _, device := range probe.Ran {
		names, numbers = append(names, device.String()), append(numbers, device.Number)
	}
	for _, device := range probe.Skipped {
		s.Say("warning: %s also sees %s, which these wheels were not chosen for\n"+
			"\tto hide it, run: export HIP_VISIBLE_DEVICES=%s",
			plan.Framework.Title(), device, strings.Join(numbers, ","))
	}
	s.Say("Done: %s multiplied two matrices on %s.", plan.Framework.Title(), plain.Join(names))
}
