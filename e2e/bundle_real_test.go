package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"

	"rocmup/installers/bundle"
	"rocmup/rocm"
	"rocmup/testkit"
	"rocmup/testkit/kfdsim"
	"rocmup/testkit/realrocm"
)

// wantLaunches checks that kernels with some texts in their names have run, from one target's code.
func wantLaunches(w *testkit.World, gpus *kfdsim.Simulator, code rocm.Target, kernels ...string) {
	w.T.Helper()
	launches := gpus.TakeLaunches()
	for _, kernel := range kernels {
		isIt := func(l kfdsim.Launch) bool { return l.Code == code && strings.Contains(l.Kernel, kernel) }
		if !slices.ContainsFunc(launches, isIt) {
			w.T.Errorf("no launch of %s for %s among %v", kernel, code, launches)
		}
	}
}

// carryAway moves a directory to a user of a bare Debian 13, and removes the maker's other files.
func carryAway(t *testing.T, maker *testkit.World, dir string) *testkit.World {
	t.Helper()
	user := testkit.NewWorld(t, realrocm.Bare13.Host)
	user.Must(os.Rename(maker.Dir+"/"+dir, user.Dir+"/from a friend"))
	user.Must(os.RemoveAll(maker.Dir))
	user.WorkDir = user.Dir + "/from a friend"
	return user
}

// The two share one install, which takes 6 GB. Debian 14's files need a newer glibc than 13 has.
func TestDebian14sProgramsAreWatchedAndRunFromBundlesOnBareDebian13(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, realrocm.Debian14.Installed)
	realrocm.Unpack(w, "llama", realrocm.LlamaPackages...)
	watchClinfoAndLlamaCpp(w)
	gpu := kfdsim.GPU{Target: "gfx1030", Kernels: kfdsim.Skip}
	kfdsim.Attach(w, gpu)
	const list = `export GGML_BACKEND_PATH=$(find $PWD/llama -name libggml-hip.so)
		export LD_LIBRARY_PATH=$(find $PWD/llama -name 'lib*.so*' -printf '%h\n' | sort -u | paste -sd:)
		`
	w.Sh(list + "rocmup run -- llama/usr/bin/llama-cli --list-devices").OK().Prints("ROCm0: AMD Radeon RX 6800 XT")
	w.Sh(list + "rocmup run system -- llama/usr/bin/llama-cli --list-devices").Omits("ROCm0")

	for name, source := range realrocm.Samples {
		w.Write(name, source)
	}
	w.Sh(realrocm.BundleSamples).OK().Omits("warning", "keeps its code")
	w.Write("bundles/tiny.gguf", realrocm.TinyModel())
	w.Sh(`rocmup run -- hipcc --offload-compress --offload-arch=gfx906,gfx1030,gfx1100 kernel.hip -o compressed
		rocmup bundle bundles/compressed compressed --gpu gfx1030`).OK().Omits("keeps its code")
	w.Line("bundle other compressed sgemm").Exits(1).Says("without the kernels for gfx1100, gfx906")

	// The packages of rocBLAS and llama.cpp alone, with none of their dependencies, are three times as large.
	var sgemm, llama bundle.Record
	var rocBLAS, llamaPackages int64
	w.Sh("cat bundles/sgemm/" + bundle.RecordFile).OK().Decode(&sgemm)
	w.Sh("cat bundles/llama/" + bundle.RecordFile).OK().Decode(&llama)
	w.Sh("du -sb llama | cut -f1").OK().Decode(&llamaPackages)
	receipt, err := rocm.ReadReceipt(w.InHome("current"))
	w.Must(err)
	for _, p := range receipt.Packages {
		if strings.HasPrefix(p.Name, "librocblas") {
			rocBLAS = max(rocBLAS, p.InstalledSize)
		}
	}
	if 3*sgemm.Size > rocBLAS || 3*llama.Size > rocBLAS+llamaPackages {
		t.Errorf("the bundles have %d and %d bytes, rocBLAS %d, and llama.cpp %d", sgemm.Size, llama.Size, rocBLAS, llamaPackages)
	}

	user := carryAway(t, w, "bundles")
	gpus := kfdsim.Attach(user, gpu)
	for program, kernels := range map[string][]string{
		"sgemm/bin/sgemm":   {"Cijk_", "sscal"},
		"opencl/bin/opencl": {"from_opencl"},
		"llama/bin/llama-bench -m tiny.gguf -p 32 -n 0 -r 1 --no-warmup": {"Cijk_", "rms_norm"},
	} {
		user.Sh(realrocm.Cron + program).OK().Omits("amdgpu.ids")
		wantLaunches(user, gpus, "gfx1030", kernels...)
	}
	user.Sh(realrocm.Cron + "llama/bin/llama-cli --list-devices").OK().Prints("ROCm0: AMD Radeon RX 6800 XT")
	gpus = kfdsim.Attach(user, kfdsim.GPUs("gfx1030")...)
	realrocm.WantLaunch(user, gpus, realrocm.Cron+"kernel/bin/kernel", "gfx1030")
	realrocm.WantLaunch(user, gpus, realrocm.Cron+"compressed/bin/compressed", "gfx1030")
}

func TestTwoStageDockerfileRunsWithTheHostsGlibc(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, realrocm.Debian12.Installed)
	w.Write("kernel.hip", realrocm.KernelSource)
	dockerfile := strings.NewReplacer("6.4", "5.2", "gfx90a", "gfx906").Replace(recipe(w, "A two-stage Dockerfile", 1)[0])
	w.Sh(commandsIn(dockerfile, `^RUN (rocmup .*)`)).OK().Prints("libamd-comgr2", "libstdc++6", "for gfx906").Omits("warning")
	w.Sh("rm -r opt/kernel/lib/glibc").OK()

	user := carryAway(t, w, "opt")
	gpus := kfdsim.Attach(user, kfdsim.GPUs("gfx906")...)
	realrocm.WantLaunch(user, gpus, realrocm.Cron+"kernel/bin/kernel", "gfx906").Omits("amdgpu.ids")
}
