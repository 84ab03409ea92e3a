package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"rocmup/doctor"
	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
	"rocmup/testkit/fakemachine"
)

// diagnosis runs the doctor, checks its exit status against its findings, and lists those as "SEVERITY ID".
func diagnosis(w *testkit.World, args ...string) (report doctor.Report, kinds []string) {
	w.T.Helper()
	result := w.Rocmup(append([]string{"doctor", "--json"}, args...)...)
	result.Omits(": null").Decode(&report)
	result.Exits(min(len(doctor.Errors(report.Findings)), 1))
	for _, finding := range report.Findings {
		kinds = append(kinds, fmt.Sprint(finding.Severity, " ", finding.ID))
	}
	return report, kinds
}

// needFinding returns the first finding of a kind.
func needFinding(w *testkit.World, kind string, args ...string) doctor.Finding {
	w.T.Helper()
	report, kinds := diagnosis(w, args...)
	if !slices.Contains(kinds, kind) {
		w.T.Fatalf("want %s among %v", kind, report.Findings)
	}
	return report.Findings[slices.Index(kinds, kind)]
}

func TestDoctorsReport(t *testing.T) {
	t.Parallel()
	w, m := testkit.NewWorld(t), fakemachine.New(t)
	m.GPU(0x744c, 110000)
	m.GPU(0x164e, 100306)
	m.ROCm("/opt/rocm", "6.2.4", 18)
	m.Write("/sys/module/amdgpu/version", "6.8.5\n")
	const want = `ROCm    system (6.2.4)
Prefix  /opt/rocm
Driver  amdgpu: loaded, DKMS 6.8.5
Kernel  6.8.0-45-generic

GPU      PCI ID     ADDRESS       NAME
gfx1100  1002:744c  0000:01:00.0  Navi 31 (RX 7900, W7900)
gfx1036  1002:164e  0000:02:00.0  Raphael (Ryzen 7000, Ryzen 9000)

COMPONENT    PRESENT  VERSION        PATH
hsa          yes      1              lib/libhsa-runtime64.so.1
comgr        yes      2              lib/libamd_comgr.so.2
hip          yes      5              lib/libamdhip64.so.5
opencl       no
rocminfo     yes      6.2.4          bin/rocminfo
smi          no
hipcc        yes      LLVM18         bin/hipcc
device-libs  yes      LLVM18.0.0git  amdgcn/bitcode
rocblas      no
miopen       no

warning[integrated-gpu]: the integrated gfx1036 (1002:164e) is visible beside
    gfx1100 (1002:744c): programs may pick it, hang or abort
  | Raphael (Ryzen 7000, Ryzen 9000) at 0000:02:00.0 is GPU 1
  fix:
    export ROCR_VISIBLE_DEVICES=0

Verdict: no error was found, and 1 warning.
`
	if diff := cmp.Diff(want, w.Rocmup("doctor", "--sysroot", m.Root).OK().Stdout); diff != "" {
		t.Error(diff)
	}
	m.Setenv("ROCR_VISIBLE_DEVICES=0")
	w.Rocmup("doctor", "--sysroot", m.Root, "--json").OK().Prints(`"gfx": "gfx1100"`, `"pci_id": "1002:744c"`, `"findings": []`)
	if _, err := os.Stat(filepath.Join(w.Home, "state")); err == nil {
		t.Error("the doctor changed the home")
	}
}

func TestDoctorJudgesAReleaseThatIsNotInstalled(t *testing.T) {
	t.Parallel()
	w, m := testkit.NewWorld(t), fakemachine.New(t)
	m.GPU(0x7550, 120001)
	w.Rocmup("doctor", "7.2", "--sysroot", m.Root).OK().Prints("not installed", "Verdict: healthy")
	w.Rocmup("doctor", "5.7", "--sysroot", m.Root).Exits(1).Prints("ROCm 5.7.", "cannot drive gfx1201", "will not work here")
	w.Write(".rocm-version", "5.7\n")
	needFinding(w, "error gpu-unsupported", "--sysroot", m.Root)
}

func TestDoctorExplainsPastedText(t *testing.T) {
	t.Parallel()
	w, m := testkit.NewWorld(t), fakemachine.New(t)
	m.GPU(0x73bf, 100300)
	m.Groups()
	w.Env["SYSROOT"] = m.Root
	w.Sh(`{ yes noise | head -c 5000000; echo hipErrorNoDevice; } | rocmup doctor --sysroot "$SYSROOT" --explain -`).Exits(1).
		Prints("error[device-permission]", "(confirmed on this machine)").Omits("info[")
	m.Groups(fakemachine.RenderGID())
	w.Rocmup("doctor", "--sysroot", m.Root, "--explain", w.Write("log", "all is well")).OK().
		Prints("was not found on this machine", "--pid PID").Omits("healthy")
	guesses := w.Rocmup("doctor", "--sysroot", m.Root, "--explain",
		w.Write("log", "hipErrorNoDevice, then a Segmentation fault")).OK().
		Prints("cannot confirm").Omits("was not found", "no AMD GPU", "gpus-hidden", "device-permission")
	if count := strings.Count(guesses.Stdout, "info["); count != 3 {
		t.Errorf("got %d guesses:\n%s", count, guesses.Stdout)
	}
	w.Rocmup("doctor", "--explain", w.Write("log", "\n")).Exits(1).Says("is empty", "2>&1")
}

func TestDoctorRefusesBadInput(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t)
	w.Rocmup("doctor", "--binary", "gone").Exits(1).Says(`cannot examine "gone": no such file`)
	w.Rocmup("doctor", "--binary", ".").Exits(1).Says("not a regular file")
	w.Rocmup("doctor", "--explain", "gone").Exits(1).Says("gone", "--explain -")
	w.Rocmup("doctor", "--sysroot", "gone").Exits(1).Says(`"gone"`, "--record")
	w.Rocmup("doctor", "--record", "gone/file").Exits(1).Says("cannot write the recording")
	w.Rocmup("doctor", "6.9").Exits(1).Says("6.9", "6.4")
	w.Rocmup("doctor", "mine").Exits(1).Says("mine")
	w.Rocmup("doctor", "--binary", "").Exits(2)
	w.Rocmup("doctor", "--probe-timeout", "0s").Exits(2)
}

func TestDoctorRecordsThisMachine(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, amdrepo.Releases("6.2.4"))
	w.Rocmup("install", "6.2.4").OK()
	w.Env["ROCM_PATH"], w.Env["ROCM_HOME"], w.Env["DATABASE_URL"] = w.Home+"/toolchains/6.2.4", "/opt/rocm-5.7.1", "hunter2"
	live, kinds := diagnosis(w, "--no-probes", "--record", "machine.json")
	if replayed, _ := diagnosis(w, "--sysroot", "machine.json"); fmt.Sprint(replayed) != fmt.Sprint(live) ||
		!slices.Contains(kinds, "warning stale-variable") {
		t.Errorf("here:\n%v\nfrom the recording:\n%v", live, replayed)
	}
	w.Exec("cat", "machine.json").Omits("hunter2", w.Dir)
}

func TestRecordingServesThePlanningCommands(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, amdrepo.Releases("6.2.4"))
	diagnosis(w, "--record", "machine.json")
	for _, command := range [][]string{{"list", "--available", "--json"},
		{"install", "6.2.4", "--profile", "runtime", "--dry-run", "--json"}} {
		if here, there := w.Rocmup(command...).OK(), w.Rocmup(append(command, "--sysroot", "machine.json")...).
			OK(); here.Stdout != there.Stdout {
			t.Errorf("%s\n%s", here, there)
		}
	}
}

func TestDoctorStopsAProbe(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t)
	w.Write("tree/bin/rocminfo", "#!/bin/sh\necho ran > \"$HOME/ran\"; exec sleep 600\n")
	w.Rocmup("link", "mine", "tree", "--version", "5.7.1").OK()
	diagnosis(w, "mine", "--no-probes")
	w.Rocmup("use", "mine").OK()
	w.Sh("test ! -e ran").OK()
	if finding := needFinding(w, "error probe-hung", "mine", "--probe-timeout",
		"1s"); !strings.Contains(finding.Summary, "rocminfo") {
		t.Errorf("got %s", finding)
	}
}

func TestDoctorNoticesDeletedFiles(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, amdrepo.Releases("6.2.4"))
	w.Rocmup("install", "6.2.4").OK()
	w.Rocmup("use", "system").OK()
	w.Sh(`rm "$ROCMUP_HOME"/toolchains/6.2.4/lib/libamdhip64.so*`).OK()
	w.Rocmup("use", "6.2.4").Exits(1).Says("has lost libamdhip64")
	w.Sh(needFinding(w, "error missing-component", "6.2.4", "--no-probes").Fix).OK()
	w.Rocmup("use", "6.2.4").OK()
}

func TestDoctorsFixTakesALinkedTreeAsItIsNow(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t)
	w.Write("my tree/bin/rocminfo", "#!/bin/sh\n")
	gone := w.Write("my tree/bin/rocm-smi", "#!/bin/sh\n")
	w.Rocmup("link", "mine", "my tree", "--version", "5.7.1").OK()
	w.Exec("rm", gone).OK()
	w.Sh(needFinding(w, "error missing-component", "mine", "--no-probes").Fix).OK()
	w.Rocmup("doctor", "mine", "--no-probes").OK().Prints("mine (5.7.1)")
}

func TestDoctorFollowsTheLockFile(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, amdrepo.Releases("6.4.2", "6.4.4"))
	w.Sh(`rocmup install 6.4.4; rocmup pin 6.4.2; rocmup sync; rocmup uninstall 6.4.2`).OK()
	// Now the project is as one that pinned 6.4 while 6.4.2 was its newest patch.
	w.Sh(`sed -i s/6.4.2/6.4/ rocm-toolchain.toml; sed -i '/^pin/s/6.4.2/6.4/' rocm-toolchain.lock`).OK()
	if report, _ := diagnosis(w, "--no-probes"); report.Toolchain.Version != "6.4.2" {
		t.Errorf("it examines %v", report.Toolchain)
	}
	w.Sh(needFinding(w, "error missing-component", "--no-probes").Fix).OK()
	w.Rocmup("doctor", "--no-probes").OK().Prints("toolchains/6.4.2")
	w.Write("rocm-toolchain.lock", "<<<<<<< HEAD\n")
	w.Rocmup("doctor").Exits(1).Says("rocm-toolchain.lock")
}
