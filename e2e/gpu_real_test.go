package e2e

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/kfdsim"
	"rocmup/testkit/realrocm"
)

func TestGPUAutoBuildsCodeThatRuns(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, realrocm.Debian12.Installed)
	w.Write("k.hip", realrocm.KernelSource)
	if w.Sh("test -d /sys/class/kfd").Status != 0 {
		w.Sh("hipcc -### -c k.hip; $(rocmup which clang++) -### -c k.hip").OK().
			Says("builds for every GPU", "--gpu GFX", `"gfx803"`, `"gfx90a"`, `"gfx1030"`).Omits("Traceback")
	}

	// LLVM 15 knows gfx1100, and only the unpacked device libraries show that 5.2 does not.
	for _, gpu := range []string{"gfx1201", "gfx1100"} {
		w.Line("install 5.2 --gpu " + gpu).Exits(1).Says("its compiler cannot build for " + gpu)
	}
	w.Sh("rocmup run -- printenv HCC_AMDGPU_TARGET").Exits(1)

	// HIP 5 aborts unless a program has code for the integrated GPU too. The RX 6600 may pass for a gfx1030.
	gpus := kfdsim.Attach(w, kfdsim.GPUs("gfx1032", "gfx90c")...)
	w.Do("install 5.2 --gpu auto")
	realrocm.WantLaunch(w, gpus, "hipcc k.hip; "+realrocm.Cron+"./a.out", "gfx1032")
	realrocm.WantLaunch(w, gpus, "ROCR_VISIBLE_DEVICES=0 HSA_OVERRIDE_GFX_VERSION=10.3.0 ./a.out", "gfx1030")
}

func TestGPUFlagKeepsTheKernelsThatRealRocBLASOpens(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, realrocm.Debian13.Installed)
	gpus := kfdsim.Attach(w, kfdsim.GPU{Target: "gfx1012", Kernels: kfdsim.Skip})
	w.Line("install 5.7.1 --with rocblas --gpu auto").OK().Says("Left out the kernel files of", "gfx906").
		Omits("no kernel files")

	// sgemm reports success even without its kernels, so only a launch counts. The flags are those of a usual Makefile.
	w.Write("sgemm.cpp", realrocm.SgemmSource)
	w.Sh(`rocmup run -- sh -c 'g++ -D__HIP_PLATFORM_AMD__ -I$ROCM_PATH/include sgemm.cpp -L$ROCM_PATH/lib -Wl,-rpath,$ROCM_PATH/lib \
		-lrocblas -lamdhip64 -o sgemm'`).OK()
	for _, start := range []string{"rocmup run -- ", realrocm.Cron} {
		w.Sh(start + "./sgemm").OK()
		if launches := gpus.TakeLaunches(); !slices.ContainsFunc(launches, func(l kfdsim.Launch) bool {
			return l.Code == "gfx1010" && strings.HasPrefix(l.Kernel, "Cijk_")
		}) {
			t.Errorf("after %s, got the launches %v", start, launches)
		}
	}

	gigabytes := func(script string) float64 {
		value, err := strconv.ParseFloat(strings.TrimSpace(w.Sh(script).OK().Stdout), 64)
		w.Must(err)
		return value / 1e9
	}
	kept := gigabytes(`du -sb $ROCMUP_HOME/current/ | cut -f1`)
	whole := gigabytes(
		`awk '/"installed_size"/ {sum += $2} END {printf "%.0f", sum}' $ROCMUP_HOME/current/.rocmup/receipt.json`)
	t.Logf("%.2f GB of %.2f GB", kept, whole)
	if whole-kept < 1 {
		t.Errorf("only %.2f GB of %.2f GB were saved", whole-kept, whole)
	}

	// A bundle keeps the code that this build takes in place of the GPU's.
	w.Write("opencl.c", realrocm.OpenCLSource)
	w.Sh("rocmup run -- cc opencl.c -lOpenCL -o opencl; rocmup bundle dist sgemm opencl").OK().Prints("for gfx1012")
	user := carryAway(t, w, "dist")
	user.Devices = gpus.Wrap
	user.Sh(realrocm.Cron + "bin/sgemm").OK()
	wantLaunches(user, gpus, "gfx1010", "Cijk_", "sscal")
	user.Sh(realrocm.Cron + "bin/opencl").OK()
	wantLaunches(user, gpus, "gfx1012", "from_opencl")
}
