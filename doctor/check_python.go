package doctor

import (
	"fmt"
	"slices"
	"strings"

	"rocmup/internal/fault"
	"rocmup/machine/host"
	"rocmup/machine/python"
	"rocmup/rocm"
	"rocmup/wheels"
)

const wrongWheel ID = "wrong-wheel"

// Framework is a PyTorch or JAX in the Python environment that was examined.
type Framework struct {
	// Name is torch or jax.
	Name    string `json:"name"`
	Version string `json:"version"`
	// Build is CPU or CUDA, or for ROCm the kind of wheel: split, sdk, bundled or system.
	Build string `json:"build"`
	// ROCm is the release that it was built for, where it says.
	ROCm        string `json:"rocm,omitempty"`
	Environment string `json:"environment"`
}

// String is a line such as "torch 2.9.1+rocm6.4 (ROCm 6.4.0, bundled) in /srv/venv".
func (f Framework) String() string {
	build := f.Build
	if python.Build(build).IsROCm() {
		build = strings.TrimSpace("ROCm "+f.ROCm) + ", " + build
	}
	return fmt.Sprintf("%s %s (%s) in %s", f.Name, f.Version, build, f.Environment)
}

func (p pythonEnvironment) report() []Framework {
	return mapped(p.frameworks, func(each framework) Framework {
		described := Framework{Name: string(each.Framework), Version: each.Version, Build: string(each.Build),
			Environment: p.dir}
		if !each.ROCm.IsZero() {
			described.ROCm = each.ROCm.String()
		}
		return described
	})
}

func (p pythonEnvironment) findings(f *facts) (findings []Finding) {
	if p.named && len(p.frameworks) == 0 {
		return []Finding{{
			ID: missingComponent, Severity: Warning, Summary: "the Python environment has neither PyTorch nor JAX",
			Evidence: "there is no torch or jaxlib under " + p.dir,
			Fix:      p.fix(f, framework{Installed: python.Installed{Framework: python.PyTorch}}),
		}}
	}
	ids := map[python.FaultKind]ID{
		python.WrongBuild: wrongWheel, python.NoCode: noCodeForGPU, python.MissingWheel: missingComponent,
		python.MixedVersions: mixedInstalls,
	}
	for _, each := range p.frameworks {
		for _, fault := range each.faults {
			if severity, matters := p.severity(f, each, fault); matters {
				findings = append(findings, Finding{
					ID: ids[fault.Kind], Severity: severity, Summary: fault.Summary, Evidence: fault.Evidence,
					Fix: p.fix(f, each),
				})
			}
		}
	}
	return findings
}

// severity allows that a build for the CPU or for NVIDIA's GPU may be just what its user wants.
func (p pythonEnvironment) severity(f *facts, each framework, fault python.Fault) (_ Severity, matters bool) {
	switch {
	case fault.Kind != python.WrongBuild:
		return errorIf(!fault.Partial), true
	case len(f.gpus) == 0 || each.Build == python.CUDA && p.hasNVIDIA:
		return Info, p.named
	case each.Build == python.CPU &&
		slices.ContainsFunc(p.frameworks, func(other framework) bool { return other.Build.IsROCm() }):
		return Info, true // It serves the other framework, to load data for instance.
	}
	return errorIf(p.named || each.Build == python.CUDA), true
}

// fix installs the wheels that suit the machine, or says why there are none.
func (p pythonEnvironment) fix(f *facts, each framework) string {
	command := "rocmup wheels " + string(each.Framework)
	plan, err := f.chooseWheels(each.Framework, p.version)
	switch {
	case len(plan.GPUs) == 0 && err == nil:
		return command + " --gpu TARGET  # such as gfx1100"
	case err != nil:
		return "# " + strings.ReplaceAll(fault.Text(err), "\n\t", "\n# ")
	case p.kind == python.System:
		return command + " --env .venv  # the system's Python is left alone"
	}
	var before []string
	if plan.ConflictsWith(f.applied[overrideAll]) {
		before = append(before, "unset HSA_OVERRIDE_GFX_VERSION  # these wheels have the GPU's own kernels")
	}
	if each.byConda {
		name := map[python.Framework]string{python.PyTorch: "pytorch", python.JAX: "jax jaxlib"}[each.Framework]
		before = append(before, fmt.Sprintf("conda remove --prefix %s %s", quote(p.dir), name))
	}
	return lines(append(before, command+" --env "+quote(p.dir))...)
}

// chooseWheels gives a zero plan for a machine without a GPU.
func (f *facts) chooseWheels(name python.Framework, interpreter rocm.Version) (wheels.Plan, error) {
	var targets []rocm.Target
	if targets = f.hardware.Targets(mapped(f.gpus, func(g gpu) host.GPU { return g.GPU })); len(targets) == 0 {
		return wheels.Plan{}, nil
	}
	return wheels.Choose(f.manifest, wheels.Request{Framework: name, GPUs: targets, Python: interpreter, Glibc: f.distro.Glibc})
}

// nextWheels is the next command for those who want a framework, or nothing if there are no wheels for the machine.
func (f *facts) nextWheels() string {
	plan, err := f.chooseWheels(python.PyTorch, rocm.Version{})
	if err != nil || len(plan.GPUs) == 0 {
		return ""
	}
	return fmt.Sprintf("rocmup wheels torch  # for PyTorch, this alone will do: it brings its own ROCm %s",
		plan.Set.ROCm.Series())
}
