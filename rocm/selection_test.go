package rocm

import (
	"encoding/json"
	"testing"

	"pgregory.net/rapid"
)

// gfxNew stands for the GPUs that no set names.
var someGPUs = []Target{"gfx906", "gfx90a", "gfx1100", "gfxNew"}

func drawTargets(t *rapid.T) []Target {
	return rapid.SliceOf(rapid.SampledFrom(someGPUs[:3])).Draw(t, "GPUs")
}

func drawGPUSet(t *rapid.T) GPUSet {
	if rapid.Bool().Draw(t, "open") {
		return EveryGPU().Without(drawTargets(t))
	}
	return GPUsOf(drawTargets(t)...)
}

func TestGPUSetsObeyTheLawsOfSets(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b, out, covers := drawGPUSet(t), drawGPUSet(t), SetOf(drawTargets(t)...), true
		for _, gpu := range someGPUs {
			if a.With(b).Has(gpu) != (a.Has(gpu) || b.Has(gpu)) || a.Without(out).Has(gpu) != (a.Has(gpu) && !out.Has(gpu)) {
				t.Fatalf("wrong about %s", gpu)
			}
			covers = covers && (a.Has(gpu) || !b.Has(gpu))
		}
		if a.Covers(b) != covers {
			t.Fatalf("Covers is %v", !covers)
		}
	})
}

func TestASelectionIsStoredWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := Selection{Profile: "dev", GPUs: SetOf(drawTargets(t)...)}
		if want.Kernels = drawGPUSet(t).With(GPUsOf(want.GPUs...)); want.Kernels.IsEmpty() {
			t.Skip()
		}
		text, err := json.Marshal(want)
		var got Selection
		if err != nil || json.Unmarshal(text, &got) != nil || !got.Equal(want) {
			t.Fatalf("%s was read as %v (%v)", text, got, err)
		}
	})
}
