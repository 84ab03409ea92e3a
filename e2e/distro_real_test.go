package e2e

import (
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/kfdsim"
	"rocmup/testkit/realrocm"
)

func TestBareDebian13RunsItsBuildAndDebian12s(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, realrocm.Bare13.Host)
	gpus := kfdsim.Attach(w, kfdsim.GPUs("gfx1030")...)
	w.Write("kernel.hip", realrocm.KernelSource)
	w.Do("install 5.7.1 --from distro", "install 5.2.3 --from distro")

	for series, hasOpenCL := range map[string]bool{"5.7": true, "5.2": false} {
		w.Do("use " + series)
		// The linker, the headers, Python and Perl's modules all come from .host.
		build := realrocm.Cron + "$ROCMUP_HOME/current/bin/hipcc kernel.hip -o kernel" + series
		realrocm.WantLaunch(w, gpus, build+"; "+realrocm.Cron+"./kernel"+series, "gfx1030").
			Prints("HIP "+series).Omits("amdgpu.ids", "Warning", "warning")
		w.Sh(realrocm.Cron + "$ROCMUP_HOME/current/bin/rocm-smi --help").OK().Prints("ROCm System Management")
		w.Sh("ldd kernel" + series + " | grep libstdc++; rocmup doctor --no-probes").
			OK().Prints("/lib/x86_64-linux-gnu/libstdc++.so.6").Omits("cxx-headers")

		const platform = "AMD Accelerated Parallel Processing"
		if listing := w.Sh("rocmup run -- clinfo -l").OK(); hasOpenCL {
			listing.Prints(platform, "gfx1030")
		} else {
			listing.Omits(platform)
		}
	}

	// libdrm finds the GPU's name in .host, with no launcher and no variable.
	w.Sh(realrocm.Cron + "$ROCMUP_HOME/toolchains/5.7.1-debian/.bin/rocminfo").OK().Prints("AMD Radeon RX 6800 XT")

	// Both have libamdhip64.so.5, so a program follows the switch although its RUNPATH names its own toolchain.
	w.Sh("rocmup run 5.7 -- ldd kernel5.2 | grep -e libamdhip64 -e libhsa").OK().Prints("/5.7.1-debian/").Omits("5.2.3")
	realrocm.WantLaunch(w, gpus, "rocmup run 5.7 -- ./kernel5.2", "gfx1030").Omits("warning")
	w.Sh("rocmup run system -- ./kernel5.2").OK().Says("libamdhip64.so.5", "5.2.3-debian")
	gpus.TakeLaunches()

	// A compiler that is called by its path ignores the variables of the other toolchain.
	realrocm.WantLaunch(w, gpus, `rocmup run 5.7 -- $ROCMUP_HOME/toolchains/5.2.3-debian/bin/hipcc kernel.hip -o kernel
		`+realrocm.Cron+"./kernel", "gfx1030").Prints("HIP 5.2")

	// The Python in .host serves whoever has none, and never takes the place of the user's.
	w.Sh("rocmup run -- python3 --version").OK().Prints("Python 3")
	w.Write("venv/bin/python3", "#!/bin/sh\necho the venv\n")
	w.Sh(`PATH=$HOME/venv/bin:$PATH; rocmup run -- python3; eval "$(rocmup env)"; python3`).OK().Prints("the venv\nthe venv\n")

	w.Sh("rocmup use system; clinfo").OK().Prints("Number of platforms").Omits("AMD")
}
