package e2e

import (
	"slices"
	"testing"

	"rocmup/doctor"
	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
	"rocmup/testkit/fakemachine"
	"rocmup/testkit/kfdsim"
	"rocmup/testkit/realrocm"
)

func TestDoctorFixesAnRX6600BesideAnIntegratedGPU(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, realrocm.Debian12.Installed)
	w.Write("k.hip", realrocm.KernelSource)
	gpus := kfdsim.Attach(w, kfdsim.GPUs("gfx90c", "gfx1032")...)
	w.Do("install 5.2 --gpu auto")
	w.Line("doctor --no-probes").OK().Prints("integrated-gpu", "gpu-unsupported", "with --fix")

	w.Line("doctor --fix --probe-timeout 2m").OK().Says("Fixing: ").
		Prints("HSA_OVERRIDE_GFX_VERSION=10.3.0", "ROCR_VISIBLE_DEVICES=1", "Verdict: healthy", "all visible",
			"rocmup rollback")
	gpus.TakeLaunches()
	realrocm.WantLaunch(w, gpus, `hipcc k.hip; eval "$(rocmup env)"; ./a.out`, "gfx1030")
	realrocm.WantLaunch(w, gpus, "rocmup run -- ./a.out", "gfx1030")
	// A program that is started without rocmup has neither variable, and still finds its code.
	realrocm.WantLaunch(w, gpus, realrocm.Cron+"./a.out", "gfx90c")
	w.Line("doctor --fix --no-probes").OK().Prints("nothing to fix")

	w.Do("rollback")
	w.Sh("rocmup run -- env").OK().Omits("HSA_OVERRIDE_GFX_VERSION", "ROCR_VISIBLE_DEVICES").Prints("HCC_AMDGPU_TARGET")
}

func TestOneRollbackUndoesAllTheFixes(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, amdrepo.Releases("6.2.4"))
	w.Do("install 6.2.4")
	kfdsim.Attach(w, kfdsim.GPUs("gfx1036", "gfx1100")...)
	w.Write("log", "Could NOT find MIOpen")
	before, _ := diagnosis(w, "--no-probes")

	var report struct{ Fixed, Findings []doctor.Finding }
	w.Line("doctor --fix --no-probes --explain log --json").OK().Decode(&report)
	if len(report.Fixed) != 2 || len(report.Findings) != 0 {
		t.Errorf("it fixed %v and left %v", report.Fixed, report.Findings)
	}
	w.Sh(`test -e "$ROCMUP_HOME"/current/lib/libMIOpen.so; rocmup run -- env`).OK().Prints("ROCR_VISIBLE_DEVICES=1")

	w.Do("rollback")
	w.Sh(`test ! -e "$ROCMUP_HOME"/current/lib/libMIOpen.so`).OK()
	if after, _ := diagnosis(w, "--no-probes"); !slices.EqualFunc(before.Findings, after.Findings,
		func(a, b doctor.Finding) bool { return a.String() == b.String() }) {
		t.Errorf("before the fix: %v\nafter the rollback: %v", before.Findings, after.Findings)
	}
}

func TestFixedVariablesReachOnlyMachinesWithTheseGPUs(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, amdrepo.Releases("6.2.4"))
	w.Do("install 6.2.4")
	desktop := func() { kfdsim.Attach(w, kfdsim.GPUs("gfx1036", "gfx1031")...) }
	desktop()
	pasted := needFinding(w, "warning integrated-gpu", "--no-probes").Fix
	for _, fix := range []string{"rocmup doctor --fix --no-probes", pasted} {
		w.Sh(fix + "\nrocmup run -- env").OK().Prints("ROCR_VISIBLE_DEVICES=1")
		kfdsim.Attach(w, kfdsim.GPUs("gfx90a")...)
		w.Sh("rocmup run -- env").OK().Omits("ROCR_VISIBLE_DEVICES", "HSA_OVERRIDE_GFX_VERSION")
		desktop()
		w.Do("rollback")
	}
}

func TestOldReleaseIsWarnedOfBeforeItsDownload(t *testing.T) {
	t.Parallel()
	w, m := testkit.NewWorld(t, amdrepo.Releases("3.1.0")), fakemachine.New(t)
	m.GPU(0x66af, 90006)
	m.Write("/proc/sys/kernel/osrelease", "6.12.9-amd64\n")
	w.Rocmup("install", "3.1", "--dry-run", "--sysroot", m.Root).Says("warning[driver-mismatch]", "(inferred)")
}

func TestDoctorFixesOnlyWhatItCan(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, amdrepo.Releases("6.2.4"))
	w.Do("install 6.2.4")
	kfdsim.Attach(w, kfdsim.GPUs("gfx1032")...)

	// The shell's own value would win over a kept one.
	w.Sh("HSA_OVERRIDE_GFX_VERSION=11.0.0 rocmup doctor --fix --no-probes").Exits(1).
		Prints("error[gfx-override]", "start-up files", "findings above remain").Omits("Applied")
	// A wrong value that is kept is replaced, also in a shell that has taken it.
	w.Do("set HSA_OVERRIDE_GFX_VERSION=11.0.0 HIP_VISIBLE_DEVICES=3")
	w.Sh(`eval "$(rocmup env)"; rocmup doctor --fix --no-probes`).OK().Prints("Verdict: healthy")
	w.Sh("rocmup run -- env").OK().Prints("HSA_OVERRIDE_GFX_VERSION=10.3.0").Omits("HIP_VISIBLE_DEVICES")

	w.Sh(`rm "$ROCMUP_HOME"/current/lib/libamdhip64.so*; rocmup doctor --fix --no-probes`).OK().
		Prints("--repair", "Verdict: healthy")

	// Another release is not installed unasked.
	kfdsim.Attach(w, kfdsim.GPUs("gfx1201")...)
	w.Do("unset HSA_OVERRIDE_GFX_VERSION HIP_VISIBLE_DEVICES")
	w.Line("doctor --fix --no-probes").Prints("rocmup install 1", "findings above remain").Omits("Applied")
	w.Line("doctor --fix --pid 1").Exits(2)
	w.Line("doctor --fix --sysroot .").Exits(2)
}
