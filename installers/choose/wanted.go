package choose

import (
	"slices"
	"strings"

	"rocmup/internal/plain"
	"rocmup/internal/set"
	"rocmup/manifest"
	"rocmup/rocm"
)

// WantedGPUs lists the GPUs that a request is for: those that it names, known or not, and else the machine's.
func (c Chooser) WantedGPUs(request Request) rocm.Set[rocm.Target] {
	typed := strings.ToLower(plain.Join(slices.Concat(request.GPUs, request.ProjectGPUs)))
	also := []rocm.Target{rocm.AutoGPU, rocm.AllGPUs}
	for word := range strings.FieldsFuncSeq(typed, func(r rune) bool { return strings.ContainsRune(",;: ", r) }) {
		also = append(also, set.Filter([]rocm.Target{rocm.Target(word)}, manifest.IsTarget)...)
	}
	named, _ := c.Manifest.Hardware.ParseTargets(typed, also...) // Wish reports a name that is no GPU's.
	gpus := rocm.SetOf(set.Filter(named, manifest.IsTarget)...)
	if len(gpus) == 0 || slices.Contains(named, rocm.AutoGPU) {
		gpus = gpus.With(c.MachineTargets())
	}
	return set.Filter(gpus, func(gpu rocm.Target) bool { return !slices.Contains(request.Without, string(gpu)) })
}
