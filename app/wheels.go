package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"rocmup/doctor"
	"rocmup/doctor/finding"
	"rocmup/home/project"
	"rocmup/internal/environ"
	"rocmup/internal/fault"
	"rocmup/internal/plain"
	"rocmup/internal/progress"
	"rocmup/internal/set"
	"rocmup/machine/host"
	"rocmup/machine/python"
	"rocmup/manifest"
	"rocmup/rocm"
	"rocmup/store"
	"rocmup/wheels"
)

// WheelsRequest asks for a framework in a Python environment. Only Framework is required.
type WheelsRequest struct {
	Framework python.Framework
	// Version limits the versions of the framework, and ROCm the releases.
	Version, ROCm rocm.Spec
	// Env is the directory of the environment, and Python the version or the path of its interpreter.
	Env, Python string
	// GPUs are as the user spells them.
	GPUs []string
	// Repair completes a ROCm build that is there, where a plain request would upgrade it.
	Repair bool
	// Undo returns to the set before, and needs no Framework.
	Undo bool
	// Force installs although the machine cannot use its GPU.
	Force, DryRun bool
}

// Wheels chooses the wheels that suit the machine, installs and guards them, and checks them on the GPU.
func (s *Session) Wheels(ctx context.Context, r WheelsRequest) (result wheels.Result, _ error) {
	settings, known, err := s.Settings()
	if err != nil {
		return result, err
	}
	in := wheels.Installation{Known: known, Environ: s.Environ, Output: s.Stderr}
	if in.Machine, err = s.Machine(); err != nil {
		return result, err
	}
	// The environment's Python drops what a toolchain has set.
	if in.UsersOverride, _ = in.Machine.Getenv(wheels.OverrideVariable); s.Sysroot == "" {
		installed, _ := s.Installed() // The record of what was set is in the variables themselves.
		in.UsersOverride = environ.Parse(installed.Environ(s.Environ, rocm.Toolchain{Name: rocm.System}))[wheels.OverrideVariable]
	}
	if in.Destination, err = wheels.Locate(ctx, r.Env, s.Getenv); err != nil {
		return result, err
	}
	indexes, err := wheels.OpenIndexes(ctx, settings)
	if err != nil {
		return result, err
	}
	defer indexes.Close()
	if r.Undo {
		in.Plan, err = in.Earlier()
	} else {
		in.Plan, err = s.chooseWheels(ctx, &in, indexes, r)
	}
	if err == nil {
		in.Survey(indexes)
	}
	if err == nil && s.Sysroot == "" {
		err = in.CheckNeighbours()
	}
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return result, err
	}
	result = in.Result()
	s.sayWheelPlan(in, result)
	if r.DryRun {
		result.InProject = r.Env == "" && host.Local().Exists(filepath.Join(s.Dir, "pyproject.toml"))
		return result, nil
	}
	if err := s.checkBeforeWheels(ctx, in, result.DownloadSize, r); err != nil {
		return result, err
	}
	s.Say("Installing into %s with %s.", in.Dir, in.Tool())
	if err := in.Run(ctx); err != nil {
		return result, err
	}
	if result.Checked = wheels.CheckedFiles; !in.Plan.IsROCm() {
		s.Say("%s is back, without a guard.", in.Plan.Title())
		return result, nil
	}
	s.sayGuard(in)
	if result.Checked, err = s.checkWheels(ctx, in); err != nil && len(result.Replaces) > 0 {
		undo := plain.Command("rocmup", "wheels", "--undo", "--env", in.Dir)
		err = fault.Wrap(err).Next("to return to the set before, run: %s", undo)
	}
	return result, err
}

// Unguard removes the guard of the named environment, or of the one that Wheels would take.
func (s *Session) Unguard(ctx context.Context, env string) error {
	d, err := wheels.Locate(ctx, env, s.Getenv)
	if err != nil {
		return err
	}
	found, err := d.Unguard()
	switch {
	case err != nil:
		return err
	case !found:
		s.Say("%s has no guard.", d.Dir)
		return nil
	}
	s.Say("The guard of %s is gone, so pip and uv may now replace its ROCm builds.", d.Dir)
	if path, tool := d.ProjectFile(); path != "" {
		s.Say("The pins in %s are the project's, and stay; `%s remove` takes them out.", path, tool)
	}
	if read, _ := python.Open(host.Local(), d.Dir); len(read.Find(python.OverrideFile)) > 0 {
		s.Say("The variables that the GPUs need stay, in %s.", read.Find(python.OverrideFile)[0])
	}
	s.sayStaleActivation(d)
	return nil
}

// sayStaleActivation is for a shell that was activated under the guard of an earlier rocmup.
func (s *Session) sayStaleActivation(d wheels.Destination) {
	if strings.Contains(s.Getenv("UV_CONSTRAINT"), strings.TrimPrefix(d.GuardFile(), d.Dir)) {
		s.Say("This shell still has the former guard's variables.\n\trun `deactivate`, and activate the environment again")
	}
}

// CheckWheels compares the sets of wheels of some releases, or all sets and listings, with their indexes.
func (s *Session) CheckWheels(ctx context.Context, releases []rocm.Spec) ([]wheels.SetCheck, error) {
	settings, known, err := s.Settings()
	if err != nil {
		return nil, err
	}
	indexes, err := wheels.OpenIndexes(ctx, settings)
	if err != nil {
		return nil, err
	}
	defer indexes.Close()
	checks := indexes.Check(known, releases)
	if len(checks) == 0 {
		return nil, fault.Errorf("the manifest has no wheels for ROCm %s", strings.Trim(fmt.Sprint(releases), "[]")).
			Next("to check all that it has, run: rocmup check-manifest --from wheels")
	}
	return checks, ctx.Err()
}

// chooseWheels lays the request over the project's files, and those over what the machine says.
func (s *Session) chooseWheels(ctx context.Context, in *wheels.Installation, indexes *wheels.Indexes,
	r WheelsRequest) (plan wheels.Plan, err error) {
	isRecorded := s.Sysroot != "" && r.Env == ""
	switch {
	case isRecorded:
		in.Python = python.ParseVersion(cmp.Or(r.Python, in.Machine.RealPath("/usr/bin/python3")))
	case in.Machine.Glibc().IsZero() && s.Sysroot == "":
		return plan, fault.Errorf("every ROCm wheel needs glibc, which this machine lacks").
			Next("use a container of a distro that has it")
	case r.Python != "":
		if err := in.UsePython(ctx, r.Python); err != nil {
			return plan, err
		}
	}
	request := wheels.Request{Framework: r.Framework, Version: r.Version, ROCm: r.ROCm, Python: in.Python,
		Glibc: in.Machine.Glibc(), Indexes: indexes}
	here, _, err := project.Load(s.Dir)
	if err != nil {
		return plan, err
	}
	request.Preferred = s.pinnedRelease(here)
	if release, other := in.SharedRelease(r.Framework); !release.IsZero() {
		request.Preferred = wheels.Preference{ROCm: rocm.Exactly(release),
			Reason: fmt.Sprintf("The environment's %s runs on ROCm %s", other.Title(), release.Name())}
	}
	names := r.GPUs
	if len(names) == 0 {
		names = plain.Strings(here.Selection.GPUs)
	}
	if request.GPUs, err = wheelTargets(in.Known.Hardware, in.Machine, names); err != nil {
		return plan, err
	}
	request, note := in.WithProjectsBound(in.Known, request)
	if note != "" {
		s.Say("%s", note)
	}
	switch {
	case isRecorded:
		plan, err = wheels.Choose(in.Known, request)
	case in.IsNew && r.Python == "":
		plan, err = in.ChooseWithPython(ctx, in.Known, request)
	default:
		plan, err = in.Choose(in.Known, request, r.Repair)
	}
	if errors.Is(err, wheels.ErrUnknownGPU) && len(r.GPUs) > 0 {
		err = UsageError{err}
	}
	return plan, err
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

var targetName = regexp.MustCompile(`\bgfx[0-9a-f]{3,4}\b`)

// wheelTargets reads the GPUs that the user named. None, or auto, stands for the machine's.
func wheelTargets(hardware manifest.Hardware, machine *host.Machine, names []string) ([]rocm.Target, error) {
	own := hardware.Targets(machine.GPUs())
	text, also := strings.Join(names, ","), append(slices.Clone(own), rocm.AutoGPU, rocm.AllGPUs)
	// One that is newer than the manifest may be on an index.
	for _, name := range targetName.FindAllString(strings.ToLower(text), -1) {
		also = append(also, rocm.Target(name))
	}
	targets, err := hardware.ParseTargets(text, also...)
	switch {
	case err != nil:
		return nil, UsageError{err}
	case slices.Contains(targets, rocm.AllGPUs):
		return nil, fault.Errorf("no set of wheels serves all GPUs").
			Next("name those that you need, as in: --gpu gfx90a,gfx942")
	case len(targets) > 0 && !slices.Contains(targets, rocm.AutoGPU):
		return targets, nil
	case len(own) > 0:
		return append(set.Without(targets, append(own, rocm.AutoGPU)), own...), nil
	}
	cause := "this machine has no AMD GPU to choose wheels for"
	if gpus := machine.GPUs(); len(gpus) > 0 {
		cause = fmt.Sprintf("the GPU %s is not known to this rocmup, and no driver names it", gpus[0].PCIID())
	} else if machine.IsWSL() {
		cause = "WSL does not say which GPU it has"
	}
	return nil, fault.Errorf("%s", cause).Next(`name it, as in --gpu gfx1100 or --gpu "RX 7900 XTX"`)
}

func (s *Session) sayWheelPlan(in wheels.Installation, result wheels.Result) {
	plan := in.Plan
	for _, note := range plan.Notes {
		s.Say("%s", note)
	}
	if plan.IsROCm() {
		s.Say("%s suits %s.", plan.Title(), plain.Join(plan.GPUs))
	} else {
		s.Say("The set before was %s, which is not for ROCm.", plan.Title())
	}
	if plan.Override != "" {
		s.Say("It needs HSA_OVERRIDE_GFX_VERSION=%s, to run the kernels of %s.", plan.Override, plain.Join(plan.Code))
	}
	if replaced := in.Replaced(); len(replaced) > 0 {
		if kernels := replaced.Matching("*-device-*"); len(kernels) > 0 && len(kernels) < len(replaced) {
			s.Say("It replaces %s, and their kernels.", plain.Join(python.Packages(set.Without(replaced, kernels)).Strings()))
		} else {
			s.Say("It replaces %s.", plain.Join(replaced.Strings()))
		}
	}
	for _, demand := range in.Unsatisfied(plan) {
		s.Say("warning: %s, which this is not", demand)
	}
	if result.DownloadSize > 0 {
		s.Say("The download is about %s.", progress.Bytes(result.DownloadSize))
	}
	if plan.IsROCm() && plan.ConflictsWith(in.UsersOverride) {
		s.Say("warning: you have set HSA_OVERRIDE_GFX_VERSION=%s, which these wheels do not need\n"+
			"\trun: unset HSA_OVERRIDE_GFX_VERSION", in.UsersOverride)
	}
}

// machineFaults are the findings that no wheel can mend.
var machineFaults = []finding.ID{"driver-unusable", "driver-mismatch", "platform", "device-permission", "container-devices"}

// checkBeforeWheels looks for what would make the download a waste. Without the GPU's device, wheels that are installed
// in a container or for GPUs that were named are for another time, so a fault is only told.
func (s *Session) checkBeforeWheels(ctx context.Context, in wheels.Installation, size int64, r WheelsRequest) error {
	const advice = "to install all the same, give --force"
	// Wheels more than double in size as they are unpacked.
	if free, err := store.FreeSpace(in.Dir); err == nil && free < 2*size && !r.Force {
		return fault.Errorf("the wheels need more than %s in %s, where %s are free", progress.Bytes(2*size), in.Dir,
			progress.Bytes(free)).Next("free some space, or name another place with --env DIR").Then(advice)
	}
	isPlanned := func(target rocm.Target) bool { return slices.Contains(in.Plan.GPUs, target) }
	isHere := in.Machine.IsWSL() || slices.ContainsFunc(in.Known.Hardware.Targets(in.Machine.GPUs()), isPlanned)
	if !isHere || !in.Downloads() || !in.Plan.IsROCm() {
		return nil
	}
	report, err := doctor.Examine(ctx, doctor.Request{Machine: in.Machine, Manifest: in.Known, Release: in.Plan.Set.ROCm})
	if err != nil {
		return ctx.Err() // The check on the GPU has the last word.
	}
	isMachines := func(f doctor.Finding) bool { return slices.Contains(machineFaults, f.ID) }
	faults := set.Filter(doctor.Errors(report.Findings), isMachines)
	for _, f := range faults {
		s.Say("%s", f)
	}
	isForLater := !in.SeesGPU() && (len(r.GPUs) > 0 ||
		slices.ContainsFunc(faults, func(f doctor.Finding) bool { return f.ID == "container-devices" }))
	if len(faults) > 0 && !isForLater && !r.Force {
		return fault.Errorf("nothing was downloaded, because the wheels could not use the GPU: %s", faults[0].Summary).
			Next("apply the fix above, and run the same command again").Then(advice)
	}
	return nil
}

func (s *Session) sayGuard(in wheels.Installation) {
	byHand := plain.Command("-c", in.GuardFile())
	switch path, tool := in.ProjectFile(); {
	case path != "" && in.Plan.Set.Index == "":
		s.Say("\nwarning: no index has these builds, so they are not pinned in %s, and %s may replace them", path, tool)
	case path != "":
		s.Say("\nThese builds are now pinned in %s, so %s keeps them.", path, tool)
	case in.GuardsUVBeside():
		s.Say("\nThese builds are now pinned for pip, and for uv through %s.", filepath.Join(filepath.Dir(in.Dir), "uv.toml"))
	case in.GuardsUVWhenActive():
		s.Say("\nThese builds are now pinned for pip, and for uv while the environment is activated or with: %s", byHand)
	default:
		s.Say("\nThese builds are now pinned for pip. If you use uv here, give it: %s", byHand)
	}
	if path, _ := in.ProjectFile(); path == "" {
		s.Say("\tto lift that, run: %s", plain.Command("rocmup", "wheels", "--unguard", "--env", in.Dir))
	}
	s.sayStaleActivation(in.Destination)
	if in.Plan.Override != "" {
		s.Say("The environment's Python sets HSA_OVERRIDE_GFX_VERSION by itself.")
	}
	for _, gpu := range in.Hidden() {
		s.Say("The environment's Python hides the integrated %s, unless you set HIP_VISIBLE_DEVICES.", gpu.Target())
	}
}

// checkWheels runs the wheels if their GPU is here.
func (s *Session) checkWheels(ctx context.Context, in wheels.Installation) (wheels.Checked, error) {
	checked := wheels.CheckedFiles
	if in.SeesGPU() {
		probe, err := in.Probe(ctx)
		if err != nil {
			return checked, err
		}
		var names, numbers []string
		for _, device := range probe.Ran {
			names, numbers = append(names, device.String()), append(numbers, device.Number)
		}
		for _, device := range probe.Skipped {
			s.Say("warning: %s also sees %s, which these wheels were not chosen for\n"+
				"\tto hide it, run: export HIP_VISIBLE_DEVICES=%s", in.Plan.Framework.Title(), device, strings.Join(numbers, ","))
		}
		s.Say("Done: %s multiplied two matrices on %s.", in.Plan.Framework.Title(), plain.Join(names))
		checked = wheels.CheckedGPU
	} else {
		s.Say("The files are in place, and that is all that was checked: there is no %s here to run them on.\n"+
			"\trun the same command where the GPU is; if it is here, run: rocmup doctor", plain.Join(in.Plan.GPUs))
	}
	activate := filepath.Join(in.Dir, "bin", "activate")
	if _, tool := in.ProjectFile(); tool != "" {
		s.Say("\tto use it, run: %s run python", tool)
	} else if python.Active(s.Getenv) != in.Dir && host.Local().Exists(activate) {
		s.Say("\tto use it, run: %s", plain.Command("source", activate))
	}
	return checked, nil
}
