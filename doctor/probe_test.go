package doctor

import (
	"context"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"rocmup/doctor/probe"
	"rocmup/machine/host"
	"rocmup/testkit"
	"rocmup/testkit/fakemachine"
)

// probed runs scripts in place of ROCm's programs, for the GPUs of a machine made by hand.
// It returns what they wrote to $LOG too.
func probed(ctx context.Context, t *testing.T, gpus func(machine), timeout time.Duration,
	scripts map[string]string) ([]Finding, string) {
	t.Helper()
	m := fakemachine.New(t)
	gpus(m)
	m.Setenv("PATH=/usr/bin:/bin", "HCC_AMDGPU_TARGET=gfx1030", "LOG="+m.Path("/log"))
	tree := linkTree(t, func(m machine) {
		m.Write(".info/version", "5.7.1")
		m.Write("lib/libamdocl64.so", "")
		for name, script := range scripts {
			if !strings.Contains(name, "/") {
				script = "#!/bin/sh\n" + script
			}
			m.Write("bin/"+name, script+"\n")
		}
	})
	c := checker(Request{Machine: m.Open(), Manifest: known(), Toolchain: tree})
	probe.Run(ctx, c, timeout, nil)
	return c.Findings(), m.Open().Value("/log")
}

func needEnded(t *testing.T, ids string) {
	t.Helper()
	for id := range strings.FieldsSeq(ids) {
		// One that has been killed has no variables, though it may not be reaped yet.
		if _, err := strconv.Atoi(id); err != nil || host.Local().Value("/proc/"+id+"/environ") != "" {
			t.Errorf("process %q is left behind", id)
		}
	}
}

func TestProbeThatHangsOnOneGPU(t *testing.T) {
	t.Parallel()
	findings, ids := probed(t.Context(), t, func(m machine) { m.GPU(0x1636, 90012); m.GPU(0x73df, 100301) }, 3*time.Second, map[string]string{"clinfo": `
		[ "$ROCR_VISIBLE_DEVICES" = 1 ] && exec echo gfx1031
		trap '' TERM
		sleep 60 & echo $! >> $LOG
		setsid sleep 60 & echo $! >> $LOG
		echo $$ >> $LOG; exec sleep 60`})
	scenario{want: []string{"error probe-hung"},
		says: []string{"clinfo on gfx90c", "set ROCR_VISIBLE_DEVICES=1"}}.check(t, findings)
	if needEnded(t, ids); len(strings.Fields(ids)) != 3 {
		t.Errorf("the probe started %q", ids)
	}
}

func TestProbeLeavesNoDaemon(t *testing.T) {
	t.Parallel()
	findings, id := probed(t.Context(), t, radeon6800, time.Minute,
		map[string]string{"rocminfo": `setsid sleep 60 & echo $! > $LOG; echo gfx1030`})
	if needEnded(t, id); findings != nil || id == "" {
		t.Errorf("got %q and:\n%s", id, printed(findings))
	}
}

func TestInterruptEndsAProbe(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	_, id := probed(ctx, t, radeon6800, time.Hour, map[string]string{"rocminfo": `echo $$ > $LOG; exec yes`})
	needEnded(t, id)
}

// compilerOf is a hipcc whose program is a script of one line.
func compilerOf(line string) string {
	return `echo "$1" >> $LOG; for out; do :; done; printf '#!/bin/sh\n%s\n' '` + line + `' > "$out"; chmod +x "$out"`
}

func TestProbeOutcomes(t *testing.T) {
	builtIn := with(func(m machine) { m.Remove("/sys/module/amdgpu/initstate") })
	crashed := []string{"error probe-crashed"}
	for _, c := range []struct {
		scenario
		scripts map[string]string
		log     []string
	}{
		{scenario: scenario{name: "a crash", machine: radeon6800, want: crashed,
			says: []string{"clinfo on gfx1030 (1002:73bf) died of SIGSEGV"}},
			scripts: map[string]string{"clinfo": "kill -SEGV $$"}},
		{scenario: scenario{name: "a crash behind a wrapper, with no GPU", machine: func(machine) {}, want: crashed,
			says: []string{"SIGABRT"}}, scripts: map[string]string{"rocminfo": "exit 134"}},
		{scenario: scenario{name: "failing with no GPU is no fault", machine: func(machine) {}},
			scripts: map[string]string{"rocminfo": "exit 1"}},
		{scenario: scenario{name: "failing on a GPU is", machine: radeon6800, want: crashed,
			says: []string{"it printed: odd error"}}, scripts: map[string]string{"rocminfo": "echo odd error; exit 8"}},
		{scenario: scenario{name: "so is listing none", machine: radeon6800, want: crashed,
			says: []string{"lists no GPU"}}, scripts: map[string]string{"rocminfo": "echo 'Device Type: CPU'"}},
		{scenario: scenario{name: "rocminfo misses a built-in driver", machine: builtIn},
			scripts: map[string]string{"rocminfo": "echo ROCk module is NOT loaded, possibly no GPU devices; exit 1"}},
		{scenario: scenario{name: "nothing runs beside a gfx700", machine: with(func(m machine) {
			m.GPU(0x1313, 70000)
		})}, scripts: map[string]string{"clinfo": "echo ran > $LOG", "rocminfo": "echo ran > $LOG"}},
		{
			scenario: scenario{name: "one build for each target, one run for each card",
				machine: with(func(m machine) { radeon7900(m); radeon7900(m); m.Partition(0x744c, 110000, 1) })},
			scripts: map[string]string{"hipcc": compilerOf("echo $ROCR_VISIBLE_DEVICES >> $LOG")},
			log:     []string{"--offload-arch=gfx1030", "--offload-arch=gfx1100", "0", "1", "2", "probe.cpp"},
		},
		{
			scenario: scenario{name: "a wrong result", machine: radeon6800, want: crashed,
				says: []string{"a test kernel on gfx1030", "wrong result"}},
			scripts: map[string]string{"hipcc": compilerOf("echo wrong result; exit 1")},
			log:     []string{"--offload-arch=gfx1030"},
		},
		{
			scenario: scenario{name: "the compiler's message names the cause", machine: func(machine) {},
				want: []string{"error cxx-headers"}},
			scripts: map[string]string{"hipcc": `echo "fatal error: 'cmath' file not found"; exit 1`},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			findings, log := probed(t.Context(), t, c.machine, time.Minute, c.scripts)
			if c.check(t, findings); !slices.Equal(strings.Fields(log), c.log) {
				t.Errorf("the scripts noted %q, want %q", log, c.log)
			}
		})
	}
}

// A distro's PyTorch brings HIP, and its clinfo is there for any vendor's OpenCL.
func TestClinfoIsNotRunWithoutOpenCL(t *testing.T) {
	m := fakemachine.New(t)
	radeon6800(m)
	tree := linkTree(t, func(m machine) {
		m.Write("lib/libamdhip64.so.7", elf{Soname: "libamdhip64.so.7"}.String())
		m.Write("bin/clinfo", "#!/bin/sh\necho Number of platforms 0\n")
	})
	c := checker(Request{Machine: m.Open(), Manifest: known(), Toolchain: tree})
	if probes := probe.Run(t.Context(), c, time.Minute, nil); probes != nil || c.Findings() != nil {
		t.Errorf("it ran %v, and found:\n%s", probes, printed(c.Findings()))
	}
}

func TestNothingRunsForARecordedMachine(t *testing.T) {
	m := fakemachine.New(t)
	script := "#!/bin/sh\necho ran > " + m.Path("/log") + "\n"
	m.Write(opt+"/bin/rocminfo", script)
	request := Request{Machine: m.Open(), Manifest: known(), ProbeTimeout: time.Minute}
	examine(t, request)
	request.Toolchain = linkTree(t, func(m machine) { m.Write("bin/rocminfo", script) })
	examine(t, request)
	if _, err := os.Stat(m.Path("/log")); err == nil {
		t.Error("a program ran")
	}
}

func TestCMakeProbe(t *testing.T) {
	testkit.NeedTools(t, "cmake", "make", "g++")
	const working = `add_library(hip::host INTERFACE IMPORTED)
		set_target_properties(hip::host PROPERTIES INTERFACE_INCLUDE_DIRECTORIES ${CMAKE_CURRENT_LIST_DIR})`
	for config, want := range map[string]scenario{
		working: {},
		`message(FATAL_ERROR "clangrt builtins lib not found")`: {
			want: []string{"warning probe-crashed"}, says: []string{"a CMake build for gfx1030", "clangrt builtins"},
		},
	} {
		findings, _ := probed(t.Context(), t, func(m machine) { m.Write("/usr/bin/cmake", "") }, time.Minute, map[string]string{
			"hipcc":                                  compilerOf("true"),
			"../lib/cmake/hip/hip-config.cmake":      config,
			"../lib/cmake/hip/hip/hip_runtime_api.h": "int hipGetDeviceCount(int *) { return 0; }",
		})
		want.check(t, findings)
	}
}
