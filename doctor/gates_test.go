package doctor

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"rocmup/machine/host"
	"rocmup/rocm"
	"rocmup/testkit/fakeelf"
	"rocmup/testkit/fakemachine"
)

func TestHardwareIsJudgedFromPCIIdsAlone(t *testing.T) {
	for _, c := range []struct {
		device        uint16
		release, want string
	}{
		{0x6921, "3.0", "has ever supported gfx802"},
		{0x15dd, "3.0", "CRAT"},
		{0x1313, "3.0", "hang the kernel"},
		{0x744c, "5.2.3", "cannot drive gfx1100"},
		{0x744c, "6.4.1", ""},
		{0x7fff, "6.4.1", ""},
	} {
		m := fakemachine.Empty(t)
		m.Card(c.device, "")
		m.Write("/proc/sys/kernel/osrelease", "6.8.0")
		findings := CheckHardware(m.Open(), known(), rocm.MustParseVersion(c.release))
		if got := printed(findings); !strings.Contains(got, c.want) || c.want == "" && got != "" ||
			len(Errors(findings)) > 0 {
			t.Errorf("%#x on %s: want only warnings of %q, got:\n%s", c.device, c.release, c.want, got)
		}
	}
}

// unpacked makes a toolchain look as if rocmup had installed it with these components.
func unpacked(t *testing.T, fill func(machine), components ...rocm.Component) rocm.Toolchain {
	made := linkTree(t, fill)
	made.Name, made.Source, made.LinkedDir, made.Components = made.Version.String(), rocm.AMD, "", components
	return made
}

func TestStagedTreeIsRefusedOnlyIfBroken(t *testing.T) {
	needsFortran := elf{Soname: "librocblas.so.4", Needed: []string{"libgfortran.so.5"}}
	newerBitcode := func(m machine) {
		m.ROCm("", "3.3.0", 10)
		m.Write("amdgcn/bitcode/ocml.bc", fakeelf.Bitcode("LLVM11.0.0git"))
	}
	debuggers := func(pythons ...string) func(machine) {
		return func(m machine) {
			m.ROCm("", "7.2.0", 22)
			m.Write("bin/rocgdb", "#!/bin/sh\n")
			for _, python := range pythons {
				m.Write("bin/rocgdb-py"+python, elf{Needed: []string{"libpython" + python + ".so.1.0"}}.String())
			}
		}
	}
	for _, c := range []struct {
		name   string
		fill   func(machine)
		chosen rocm.Component
		want   []string
	}{
		{name: "whole", fill: release("6.2.4", 18)},
		{name: "scripts alone", chosen: "device-libs", fill: func(m machine) {
			m.Write(".info/version", "6.2.4")
			m.Write("bin/hipcc", "#!/bin/sh\n")
			m.Write("lib/libamdhip64.so.6", "not ELF")
		}},
		{name: "no comgr", fill: func(m machine) { m.ROCm("", "6.2.4", 18); m.Remove("lib/libamd_comgr.so.2") },
			want: []string{"error missing-component"}},
		{name: "no libtinfo.so.5", fill: comgrNeeding("libtinfo.so.5"), want: []string{"error missing-library"}},
		{name: "a newer glibc", fill: changed("bin/rocminfo",
			elf{Requires: map[string][]string{"libc.so.6": {"GLIBC_2.38"}}}), want: []string{"error host-incompatible"}},
		{name: "a chosen library's need", fill: changed("lib/librocblas.so.4", needsFortran), chosen: "rocblas",
			want: []string{"error missing-library"}},
		{name: "the need of a library that only came along", fill: changed("lib/librocblas.so.4", needsFortran)},
		{name: "the debugger's need", fill: changed("bin/rocgdb", elf{Needed: []string{"libncurses.so.5"}}),
			chosen: "debugger", want: []string{"warning missing-library"}},
		{name: "a profiler's need", fill: changed("bin/rocprofv3", elf{Needed: []string{"libdw.so.1"}}),
			want: []string{"warning missing-library"}},
		{name: "the need of a command that only came along", want: []string{"info missing-library"},
			fill: changed("bin/rocm-smi", elf{Needed: []string{"libdw.so.1"}})},
		{name: "newer bitcode", fill: newerBitcode, want: []string{"error bitcode-mismatch"}},
		{name: "newer bitcode beside an hcc that has its own", fill: func(m machine) {
			newerBitcode(m)
			m.Remove("llvm")
			writing("hcc/bin/clang", elf{}.String(), "hcc/lib/clang/10.0.0/include/stddef.h", "",
				"hcc/rocdl/ocml/ocml.amdgcn.bc", fakeelf.Bitcode("LLVM10.0.0git"))(m)
		}},
		{name: "a debugger for each Python, of which the host has one", chosen: "debugger",
			fill: debuggers("3.10", "3.11", "3.14")},
		{name: "or none", chosen: "debugger", fill: debuggers("3.10", "3.14"), want: []string{"warning missing-library"}},
		{name: "a plug-in's need",
			fill: changed("lib/librdc_plugin.so", elf{Soname: "librdc_plugin.so", Needed: []string{"libgrpc.so"}})},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := fakemachine.New(t)
			m.Setenv("LD_LIBRARY_PATH=/srv/lib")
			m.Write("/srv/lib/libtinfo.so.5", "the user's variables do not count")
			staged := unpacked(t, c.fill, "hsa", "hip", "rocminfo", "hipcc", c.chosen)
			m.Write(libDir+"/libpython3.11.so.1.0", elf{Soname: "libpython3.11.so.1.0"}.String())
			for _, path := range host.Local().Find(staged.Prefix+"/bin", "*") {
				staged.Layout.Commands[filepath.Base(path)] = "bin/" + filepath.Base(path)
			}
			findings, taken := CheckStaged(m.Open(), known(), staged, staged.Prefix)
			if !slices.Equal(kinds(findings), c.want) || strings.Contains(printed(findings), "--repair") {
				t.Errorf("want %q, got:\n%s", c.want, printed(findings))
			}
			if c.name == "no libtinfo.so.5" && findings[0].MissingLibrary != "libtinfo.so.5" {
				t.Errorf("it misses %q", findings[0].MissingLibrary)
			}
			if want := []string{"libc.so.6", "libnuma.so.1"}; c.name == "whole" && !slices.Equal(taken, want) {
				t.Errorf("it takes %q from the host, want %q", taken, want)
			}
		})
	}
}

func TestCompilerThatOnlyCameAlongRefusesNothing(t *testing.T) {
	staged := unpacked(t, func(m machine) {
		m.ROCm("", "3.5.0", 10)
		m.Write("llvm/bin/clang", elf{Needed: []string{"libtinfo.so.5"}}.String())
		m.Write("amdgcn/bitcode/ocml.bc", fakeelf.Bitcode("LLVM11.0.0git"))
	}, "hsa", "hip")
	findings, _ := CheckStaged(fakemachine.New(t).Open(), known(), staged, staged.Prefix)
	if !slices.Equal(kinds(findings), []string{"info missing-library"}) {
		t.Errorf("got:\n%s", printed(findings))
	}
}

func TestOldReleaseOnANewKernel(t *testing.T) {
	on := func(kernel string) func(machine) { return hostOf("debian", "13", "2.41", kernel, 0x66af, 90006) }
	runScenarios(t, []scenario{
		{name: "5.1 on 6.12", machine: on("6.12.0"), release: "5.1", want: []string{"error driver-mismatch"},
			says: []string{"(inferred)", "5.2 to 6.3"}, message: "Failed to create queue"},
		{name: "5.1 on 6.11", machine: on("6.11.9"), release: "5.1"},
		{name: "5.2 on 6.12", machine: on("6.12.0"), release: "5.2"},
	})
}

func TestSwitch(t *testing.T) {
	polaris := func(m machine) { m.GPU(0x67df, 80003) }
	old, recent, newest := release("5.2.3", 15), release("6.2.4", 18), release("7.2.0", 22)
	for _, c := range []struct {
		name              string
		machine, from, to func(machine)
		blocking, notes   []string
	}{
		{name: "healthy", machine: radeon6800, from: old, to: recent},
		{name: "to a broken tree", machine: radeon6800, from: old, to: comgrNeeding("libtinfo.so.5"),
			blocking: []string{"error missing-library"}},
		{name: "to the system, from anything", machine: radeon7900, from: recent},
		{name: "losing a GPU", machine: radeon7900, from: recent, to: old, blocking: []string{"error gpu-unsupported"}},
		{name: "losing one GPU of two", machine: with(radeon7900), from: recent, to: old,
			blocking: []string{"error gpu-unsupported"}},
		{name: "losing the GPU of the system's ROCm", machine: func(m machine) { polaris(m); m.ROCm(opt, "3.5.0", 11) },
			to: newest, blocking: []string{"error gpu-unsupported"}},
		{name: "from nothing, there is nothing to lose", machine: polaris, to: newest,
			notes: []string{"error gpu-unsupported"}},
		{name: "a GPU that neither can drive", machine: func(m machine) { m.GPU(0x6921, 80002) }, from: old, to: recent,
			notes: []string{"error gpu-unsupported"}},
		{name: "no permission", machine: with(func(m machine) { m.Groups() }), from: old, to: recent,
			notes: []string{"error device-permission"}},
		{name: "a linked tree of one script", machine: radeon6800, from: old, to: func(m machine) {
			m.Write("bin/hipcc", "#!/bin/sh\n")
		}, notes: []string{"warning missing-component"}},
		{
			name: "what only the user's variables break", from: old, to: recent, notes: []string{"error missing-library"},
			machine: with(func(m machine) {
				m.Setenv("LD_LIBRARY_PATH=/srv")
				m.Write("/srv/libnuma.so.1", elf{Soname: "libnuma.so.1"}.String()[:100])
			}),
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := fakemachine.New(t)
			c.machine(m)
			var ends [2]rocm.Toolchain
			for i, fill := range []func(machine){c.from, c.to} {
				if fill != nil {
					ends[i] = linkTree(t, fill)
				}
			}
			blocking, notes := CheckSwitch(m.Open(), known(), ends[0], ends[1])
			if !slices.Equal(kinds(blocking), c.blocking) || !slices.Equal(kinds(notes), c.notes) {
				t.Errorf("want %q to block and %q as notes, got:\n%s\nand:\n%s", c.blocking, c.notes, printed(blocking),
					printed(notes))
			}
		})
	}
}

func TestGPUThatWasLeftOut(t *testing.T) {
	m := fakemachine.New(t)
	radeon7900(m)
	slim := unpacked(t, func(m machine) {
		m.ROCm("", "6.2.4", 18)
		m.Write("lib/rocblas/library/TensileLibrary_lazy_gfx90a.dat", "")
		m.Write(rocm.ReceiptFile, `{"format": 1, "omitted_gpus": ["gfx1100"]}`)
	})
	slim.Selection.GPUs = []rocm.Target{"gfx90a"}
	findings := examine(t, Request{Machine: m.Open(), Manifest: known(), Toolchain: slim}).Findings
	scenario{want: []string{"error no-code-for-gpu"},
		says: []string{"rocmup install 6.2.4 --gpu gfx1100", "left out"}}.check(t, findings)
	if blocking, _ := CheckSwitch(m.Open(), known(), unpacked(t, release("6.1.0", 17)), slim); len(blocking) != 1 {
		t.Errorf("a switch that loses the GPU's kernels is not blocked")
	}
}
