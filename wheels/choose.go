// Package wheels puts PyTorch or JAX for ROCm into a Python environment. It chooses a set of wheels from the manifest,
// has uv or pip install it, guards it against later installs, and checks it on the GPU.
package wheels

import (
	"fmt"
	"slices"
	"strings"

	"rocmup/internal/fault"
	"rocmup/internal/plain"
	"rocmup/internal/set"
	"rocmup/machine/python"
	"rocmup/manifest"
	"rocmup/rocm"
)

// Request says what the wheels have to run on.
type Request struct {
	Framework python.Framework
	GPUs      []rocm.Target
	// Python and Glibc rule nothing out when they are zero.
	Python, Glibc rocm.Version
	// ROCm limits the releases.
	ROCm rocm.Spec
	// Preferred is the release to take if it has wheels that serve the machine.
	Preferred Preference
}

// Preference is a release that something else on the machine uses.
type Preference struct {
	ROCm rocm.Spec
	// Reason is a sentence without its full stop, such as "rocm-toolchain.toml asks for ROCm 6.4".
	Reason string
}

// Plan is a set of wheels for some GPUs.
type Plan struct {
	Framework python.Framework
	Set       manifest.WheelSet
	GPUs      []rocm.Target
	// Override is the value of HSA_OVERRIDE_GFX_VERSION that the GPUs need, or nothing.
	Override string
	// Code lists the GPU targets whose kernels will run: the GPUs, or the one that they pass for.
	Code []rocm.Target
	// Notes say why the plan may not be what the user expects.
	Notes []string
}

// ConflictsWith reports whether the user's value of OverrideVariable is one that these wheels were not chosen for.
func (p Plan) ConflictsWith(override string) bool { return override != "" && override != p.Override }

const devicesMark = "{devices}"

// Requirements lists what comes from the plan's index.
func (p Plan) Requirements() (requirements []string) {
	var extras []string
	for _, target := range p.Code {
		extras = append(extras, "device-"+string(target))
	}
	for _, requirement := range p.Set.Requirements {
		requirements = append(requirements, strings.ReplaceAll(requirement, devicesMark, strings.Join(extras, ",")))
	}
	return requirements
}

// AllRequirements also lists what comes from PyPI.
func (p Plan) AllRequirements() []string { return slices.Concat(p.Requirements(), p.Set.FromPyPI) }

// isSplit reports whether ROCm comes as wheels of its own, with one for each GPU.
func isSplit(s manifest.WheelSet) bool {
	return slices.ContainsFunc(s.Requirements, func(requirement string) bool {
		return strings.Contains(requirement, devicesMark)
	})
}

// pythonsOf lists the versions of Python that a set is for.
func pythonsOf(s manifest.WheelSet) (pythons []rocm.Version) {
	const lastMinor = 30
	for minor := range lastMinor {
		if candidate := (rocm.Version{Major: 3, Minor: minor}); !s.Python.IsZero() && s.Python.Matches(candidate) {
			pythons = append(pythons, candidate)
		}
	}
	return pythons
}

// Choose returns the first set in the manifest that serves the request.
func Choose(known *manifest.Manifest, r Request) (Plan, error) {
	c := chooser{known}
	plan, found := c.first(r)
	if !found {
		return Plan{}, c.refusal(r)
	}
	if r.ROCm.IsZero() && !r.Preferred.ROCm.IsZero() {
		narrowed := r
		narrowed.ROCm = r.Preferred.ROCm
		if preferred, found := c.first(narrowed); found {
			plan, r = preferred, narrowed
			plan.Notes = append(plan.Notes, r.Preferred.Reason+".")
		} else {
			plan.Notes = append(plan.Notes,
				fmt.Sprintf("%s, which has no %s wheels for this machine.", r.Preferred.Reason, r.Framework.Title()))
		}
	}
	if !r.ROCm.Matches(plan.Set.ROCm) {
		plan.Notes = append(plan.Notes,
			fmt.Sprintf("ROCm %s has no wheels of its own, so these are from the same series.", r.ROCm))
	}
	anyPython := r
	anyPython.Python = rocm.Version{}
	if best, _ := c.first(anyPython); best.Set.ROCm != plan.Set.ROCm {
		plan.Notes = append(plan.Notes, fmt.Sprintf("Python %s limits the choice: ROCm %s needs Python %s.",
			r.Python.Series(), best.Set.ROCm, best.Set.Python))
	}
	return plan, nil
}

type chooser struct{ known *manifest.Manifest }

// first prefers wheels that were built for the GPUs to newer ones that need an override.
func (c chooser) first(r Request) (Plan, bool) {
	releases := []rocm.Spec{r.ROCm}
	if lowest, found := r.ROCm.Lowest(); found && r.ROCm.IsExact() {
		// PyTorch builds once for each series.
		releases = append(releases, rocm.SeriesOf(lowest))
	}
	for _, release := range releases {
		sets := set.Filter(c.known.Wheels, func(s manifest.WheelSet) bool {
			return s.Framework == string(r.Framework) && release.Matches(s.ROCm) &&
				(r.Python.IsZero() || s.Python.Matches(r.Python)) && (r.Glibc.IsZero() || s.Glibc.Matches(r.Glibc))
		})
		for _, s := range sets {
			if !slices.ContainsFunc(r.GPUs, func(gpu rocm.Target) bool { return !c.serves(s, gpu) }) {
				return Plan{Framework: r.Framework, Set: s, GPUs: r.GPUs, Code: r.GPUs}, true
			}
		}
		for _, s := range sets {
			serves := func(standIn rocm.Target) bool { return c.serves(s, standIn) }
			if override, standIn := c.known.Hardware.CommonOverride(s.ROCm, r.GPUs, serves); override != "" {
				return Plan{Framework: r.Framework, Set: s, GPUs: r.GPUs, Override: override,
					Code: []rocm.Target{standIn}}, true
			}
		}
	}
	return Plan{}, false
}

// serves knows that PyTorch still compiles for GPUs that the libraries which it bundles have dropped.
func (c chooser) serves(s manifest.WheelSet, gpu rocm.Target) bool {
	return slices.Contains(s.Targets, gpu) && (isSplit(s) || c.known.Hardware.Suits(s.ROCm, gpu))
}

// refusal finds the part of a request that rules out every set, and says what would do instead.
func (c chooser) refusal(r Request) error {
	subject := fmt.Sprintf("there are no %s wheels for %s", r.Framework.Title(), plain.Join(r.GPUs))
	onlyGPUs := Request{Framework: r.Framework, GPUs: r.GPUs}
	newest, served := c.first(onlyGPUs)
	if !served {
		return c.refuseGPUs(subject, onlyGPUs)
	}
	if !r.ROCm.IsZero() {
		subject += " and ROCm " + r.ROCm.String()
		if newest, served = c.first(Request{Framework: r.Framework, GPUs: r.GPUs, ROCm: r.ROCm}); !served {
			return fault.Errorf("%s", subject).
				Next("give --rocm one of %s, or leave it out", plain.Join(c.releases(onlyGPUs)))
		}
	}
	anyPython := r
	anyPython.Python = rocm.Version{}
	plan, _ := c.first(anyPython)
	if pythons := pythonsOf(plan.Set); len(pythons) > 0 {
		return fault.Errorf("%s on Python %s; those for ROCm %s need Python %s",
			subject, r.Python.Series(), plan.Set.ROCm, plan.Set.Python).
			Next("make an environment with such a Python, as in: uv venv --python %s .venv",
				pythons[len(pythons)/2].Series())
	}
	return fault.Errorf("%s on glibc %s; those for ROCm %s need glibc %s",
		subject, r.Glibc.Series(), newest.Set.ROCm, newest.Set.Glibc).
		Next("use a container of a distro that has such a glibc")
}

// refuseGPUs is for GPUs that no one set serves.
func (c chooser) refuseGPUs(subject string, r Request) error {
	isServed := func(framework python.Framework, gpus ...rocm.Target) bool {
		_, served := c.first(Request{Framework: framework, GPUs: gpus})
		return served
	}
	servedAlone := func(gpu rocm.Target) bool { return isServed(r.Framework, gpu) }
	if served := set.Filter(r.GPUs, servedAlone); len(served) > 0 {
		return fault.Errorf("%s together", subject).Next("choose the GPUs for this environment, as in: --gpu %s", served[0])
	}
	err := fault.Errorf("%s", subject).
		Next("there are wheels for %s", plain.Join(set.Filter(c.known.Hardware.KnownTargets(), servedAlone)))
	if isServed(python.PyTorch, r.GPUs...) {
		return err.Next("PyTorch has wheels for it: rocmup wheels torch")
	}
	if release, reason := c.known.Recommend(manifest.Host{}, r.GPUs); !release.Version.IsZero() {
		return err.Next("to build it from source, take ROCm %s, %s: rocmup install %[1]s --profile ml",
			release.Version, reason)
	}
	return err
}

// releases lists those that have wheels for a request, the newest first.
func (c chooser) releases(r Request) (releases []string) {
	for _, s := range c.known.Wheels {
		r.ROCm = rocm.Exactly(s.ROCm)
		if plan, served := c.first(r); served && !slices.Contains(releases, plan.Set.ROCm.String()) {
			releases = append(releases, plan.Set.ROCm.String())
		}
	}
	return releases
}
