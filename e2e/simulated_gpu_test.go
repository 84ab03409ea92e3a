package e2e

import (
	"slices"
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/kfdsim"
	"rocmup/testkit/realrocm"
)

func TestRealROCmSeesTheSimulatedGPUs(t *testing.T) {
	t.Parallel()
	realrocm.ForEach(t, func(t *testing.T, build *realrocm.Build) {
		w := testkit.NewWorld(t, build.Installed)
		gpus := kfdsim.Attach(w, kfdsim.GPUs("gfx906", "gfx1030")...)
		w.Sh("id -u; rocminfo").OK().Prints("amdgcn-amd-amdhsa--gfx906", "amdgcn-amd-amdhsa--gfx1030")
		if build.HasOpenCL {
			w.Sh(`eval "$(rocmup env)"; clinfo -l`).OK().Prints("AMD Accelerated Parallel Processing", "gfx906", "gfx1030")
		}
		w.Write("kernel.hip", realrocm.KernelSource)
		w.Sh(`hipcc kernel.hip -o kernel; eval "$(rocmup env)"; HIP_VISIBLE_DEVICES=1 ./kernel`).OK().Prints("launched")
		want := []kfdsim.Launch{{GPU: "gfx1030", Code: "gfx1030", Kernel: "_Z4iotaPi.kd"}}
		if got := gpus.TakeLaunches(); !slices.Equal(got, want) {
			t.Errorf("got launches %v, want %v", got, want)
		}
	})
}
