package choose

import (
	"slices"
	"strings"

	"rocmup/internal/fault"
	"rocmup/internal/plain"
	"rocmup/internal/set"
	"rocmup/rocm"
)

// parseWithout completes a selection with what was typed after --without, which mixes components and GPUs.
func (c Chooser) parseWithout(selection, typed rocm.Selection) (rocm.Selection, error) {
	for _, name := range lowerCase(slices.Concat(plain.Strings(typed.Without), plain.Strings(typed.WithoutGPUs))) {
		component := []rocm.Component{rocm.Component(name)}
		_, noComponent := c.Manifest.Expand(rocm.Selection{With: component})
		gpus, noGPU := c.Manifest.Hardware.ParseTargets(name, c.MachineTargets()...)
		switch {
		case noComponent == nil:
			selection.Without = set.Union(selection.Without, component)
		case noGPU == nil:
			selection.WithoutGPUs = set.Union(selection.WithoutGPUs, gpus)
		case strings.HasPrefix(name, "gfx"):
			return selection, noGPU
		default:
			return selection, noComponent
		}
	}
	both := slices.Concat(plain.Strings(common(selection.With, selection.Without)),
		plain.Strings(common(selection.Targets(), selection.WithoutGPUs)))
	if len(both) > 0 {
		return selection, fault.Errorf("%s is both asked for and named in --without", both[0]).Next("name it only once")
	}
	return selection, nil
}

func common[S ~string](a, b []S) []S {
	return set.Filter(a, func(name S) bool { return slices.Contains(b, name) })
}

// Narrowed returns the installed toolchain that a request means if it only takes things out. Such a request must not
// install a newer patch.
func (c Chooser) Narrowed(request Request, find func(string) (rocm.Toolchain, error)) (rocm.Toolchain, bool) {
	only := rocm.Selection{Without: request.Selection.Without, WithoutGPUs: request.Selection.WithoutGPUs}
	if request.From != "" || only.Equal(rocm.Selection{}) || !only.Equal(request.Selection) {
		return rocm.Toolchain{}, false
	}
	t, err := find(request.Version)
	return t, err == nil && t.Tree != ""
}

// revise takes out of an installed selection what a goal takes out, and puts back what the goal asks for again.
func (c Chooser) revise(goal Goal, installed rocm.Toolchain) (rocm.Selection, error) {
	revised, request := installed.Selection, goal.Selection
	wanted := request.With
	if request.Profile != "" {
		wanted = c.Components(goal.Build, request)
	}
	revised.With = set.Without(revised.With, goal.TakeOut)
	revised.Without = set.Union(set.Without(revised.Without, wanted), goal.TakeOut)

	if goal.AllGPUs || slices.Contains(request.Kernels, rocm.AllGPUs) {
		revised.WithoutGPUs = common(revised.WithoutGPUs, request.WithoutGPUs)
	}
	revised.WithoutGPUs = set.Union(set.Without(revised.WithoutGPUs, request.Targets()), goal.TakeOutGPUs)
	revised.GPUs, revised.Kernels = set.Without(revised.GPUs, goal.TakeOutGPUs), set.Without(revised.Kernels, goal.TakeOutGPUs)
	// A selection that names no GPU has the kernels of all.
	if had := installed.Selection.Targets(); len(had) > 0 && len(revised.Targets())+len(request.Targets()) == 0 {
		return revised, fault.Errorf("cannot take %s out of %s: it would have no GPU left",
			plain.Join(had), installed.Name).
			Next("name the GPUs to have instead, with --gpu")
	}
	return revised, nil
}
