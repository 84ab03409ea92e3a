package choose

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"rocmup/internal/fault"
	"rocmup/internal/plain"
	"rocmup/internal/set"
	"rocmup/manifest"
	"rocmup/rocm"
)

// autoGPU stands for the machine's GPUs.
const autoGPU rocm.Target = "auto"

// Normalise checks a selection, spells it in one way, and replaces `auto`.
func (c Chooser) Normalise(typed rocm.Selection) (selection rocm.Selection, err error) {
	selection.Profile, selection.With = rocm.Profile(strings.ToLower(string(typed.Profile))), lowerCase(typed.With)
	if _, err := c.Manifest.Expand(selection); err != nil {
		return selection, err
	}
	if selection.GPUs, err = c.parseTargets(typed.GPUs); err != nil {
		return selection, err
	}
	if selection.Kernels, err = c.parseTargets(typed.Kernels); err != nil {
		return selection, err
	}
	return c.parseWithout(selection, typed)
}

func lowerCase[S ~string](typed []S) (names []S) {
	for _, name := range typed {
		if name = S(strings.ToLower(strings.TrimSpace(string(name)))); name != "" {
			names = append(names, name)
		}
	}
	return set.Union(names)
}

func (c Chooser) parseTargets(typed []rocm.Target) ([]rocm.Target, error) {
	machine := c.MachineTargets()
	targets, err := c.Manifest.Hardware.ParseTargets(plain.Join(typed), append(machine, autoGPU, rocm.AllGPUs)...)
	if err != nil {
		return nil, fault.Wrap(err).Next("for this machine's GPUs, use --gpu auto")
	}
	if !slices.Contains(targets, autoGPU) {
		return set.Union(targets), nil
	}
	if len(machine) == 0 {
		return nil, fault.Errorf("--gpu auto found no AMD GPU on this machine").
			Next("name the GPUs instead, as in: --gpu gfx90a,gfx1100")
	}
	return set.Union(set.Without(targets, []rocm.Target{autoGPU}), machine), nil
}

// MachineTargets lists the targets of the machine's GPUs.
func (c Chooser) MachineTargets() []rocm.Target {
	return c.Manifest.Hardware.Targets(c.Machine.GPUs())
}

// Components returns what a normalised selection comes to in a build.
func (c Chooser) Components(build manifest.Build, selection rocm.Selection) []rocm.Component {
	// A site manifest may have dropped an installed toolchain's profile, which then selects nothing.
	profile, _ := c.Manifest.Expand(selection)
	return c.Manifest.Contents(build).Select(profile)
}

// merge returns a selection with all of an installed one and of a request. That is the installed one, if it lacks nothing.
func (c Chooser) merge(build manifest.Build, installed, request rocm.Selection) rocm.Selection {
	merged := installed
	merged.GPUs = set.Union(installed.GPUs, request.GPUs)
	have := c.Components(build, installed)
	profile := rocm.Selection{Profile: request.Profile, Without: installed.Without}
	if request.Profile != "" && len(set.Without(c.Components(build, profile), have)) > 0 {
		merged.Profile = request.Profile
	}
	merged.With = set.Union(merged.With, set.Without(slices.Concat(have, request.With), c.Components(build, merged)))
	kernels := request.Kernels
	if len(kernels)+len(merged.GPUs) == 0 && len(installed.Kernels) > 0 {
		// The kernels that projects have asked for must not limit a request that names no GPU.
		merged.Kernels = []rocm.Target{rocm.AllGPUs}
		kernels = c.FitKernels(build, merged).Kernels
	}
	merged.Kernels = set.Union(installed.Kernels, kernels)
	if len(installed.Targets())+len(merged.GPUs) == 0 && !c.splitsByGPU(build) {
		merged.Kernels = nil // It has them all.
	}
	return c.simplify(build, merged)
}

// simplify spells a selection's kernels in the shortest way, so that equal selections compare equal.
func (c Chooser) simplify(build manifest.Build, selection rocm.Selection) rocm.Selection {
	selection.Kernels = set.Without(selection.Kernels, selection.GPUs)
	if slices.Contains(selection.Kernels, rocm.AllGPUs) {
		if selection.Kernels = nil; len(selection.GPUs) > 0 || c.splitsByGPU(build) {
			selection.Kernels = []rocm.Target{rocm.AllGPUs}
		}
	}
	return selection
}

// FitKernels narrows a project's wish for all kernels to the machine's GPUs, where each GPU is a download of its own.
func (c Chooser) FitKernels(build manifest.Build, selection rocm.Selection) rocm.Selection {
	if slices.Contains(selection.Kernels, rocm.AllGPUs) && c.splitsByGPU(build) {
		if selection.Kernels = nil; len(c.perGPU(build, c.Components(build, selection))) > 0 {
			selection.Kernels = c.MachineTargets()
		}
	}
	return selection
}

func (c Chooser) splitsByGPU(build manifest.Build) bool {
	return len(c.perGPU(build, slices.Collect(maps.Keys(c.Manifest.Components)))) > 0
}

// perGPU keeps the components that a build has in a separate file for each GPU.
func (c Chooser) perGPU(build manifest.Build, components []rocm.Component) []rocm.Component {
	contents := c.Manifest.Contents(build)
	return set.Filter(components, func(component rocm.Component) bool {
		return slices.Contains(contents.Whole, component) ||
			slices.ContainsFunc(contents.Components[component], manifest.PackageName.PerGPU)
	})
}

// WithDefaults fills in the default profile, and the machine's GPUs if the build needs some and none was named.
func (c Chooser) WithDefaults(goal Goal) (Goal, error) {
	goal.Selection = c.simplify(goal.Build, goal.Selection)
	goal.Selection.Profile = cmp.Or(goal.Selection.Profile, manifest.DefaultProfile)
	perGPU := c.perGPU(goal.Build, c.Components(goal.Build, goal.Selection))
	if len(goal.Selection.Targets()) > 0 || len(perGPU) == 0 {
		return goal, nil
	}
	if goal.Selection.GPUs = set.Without(c.MachineTargets(), goal.Selection.WithoutGPUs); len(goal.Selection.GPUs) > 0 {
		return goal, nil
	}
	what := plain.Join(perGPU)
	if len(c.Manifest.Contents(goal.Build).Whole) > 0 {
		what = "a file"
	}
	return goal, fault.Errorf("%s has %s for each GPU separately, and no AMD GPU was found", Describe(goal.Build), what).
		Next("name the GPUs, as in: --gpu gfx90a,gfx1100")
}
