package shims

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"rocmup/home"
	"rocmup/internal/environ"
	"rocmup/rocm"
)

var system = rocm.Toolchain{Name: rocm.System}

// twoToolchains are of different eras, and one's name starts the other's.
func twoToolchains(dir string) (in Installed, a, b rocm.Toolchain) {
	in.Home = home.Home{Dir: dir}
	in.State = in.Home.Placed(home.State{Default: "3.1", Toolchains: []rocm.Toolchain{
		{Name: "3.1", Layout: rocm.Layout{
			SearchPaths:   map[string][]string{"PATH": {"bin", "hcc/bin"}, "LD_LIBRARY_PATH": {"lib"}, "PERL5LIB": {"perl"}},
			PathVariables: map[string]string{"ROCM_HOME": ".", "HCC_HOME": "hcc"},
			Variables:     map[string]string{"HCC_AMDGPU_TARGET": "gfx906"},
			OpenCL:        "lib/libamdocl64.so",
		}},
		{Name: "3.10", Layout: rocm.Layout{
			SearchPaths:   map[string][]string{"PATH": {"bin"}, "LD_LIBRARY_PATH": {"lib"}},
			PathVariables: map[string]string{"ROCM_HOME": "."},
			Variables:     map[string]string{"HCC_AMDGPU_TARGET": "gfx90a"},
		}},
	}})
	return in, in.State.Toolchains[0], in.State.Toolchains[1]
}

func through(in Installed, start environ.Variables, toolchains ...rocm.Toolchain) environ.Variables {
	entries := start.Entries()
	for _, t := range toolchains {
		entries = in.Environ(entries, t)
	}
	return environ.Parse(entries)
}

func TestEnvironNamesTheToolchainAndKeepsTheUsersOwn(t *testing.T) {
	in, a, _ := twoToolchains("/h")
	got := through(in, environ.Variables{"PATH": "/mine:/h/shims::/usr/bin:/h/toolchains/3.1/bin", "LD_LIBRARY_PATH": "",
		"ROCM_HOME": "/opt/rocm"}, a)
	delete(got, recordVariable)
	want := environ.Variables{
		"PATH": "/h/toolchains/3.1/bin:/h/toolchains/3.1/hcc/bin:/mine:/usr/bin", "LD_LIBRARY_PATH": "/h/toolchains/3.1/lib",
		"PERL5LIB": "/h/toolchains/3.1/perl", "ROCM_HOME": "/h/toolchains/3.1", "HCC_HOME": "/h/toolchains/3.1/hcc",
		"HCC_AMDGPU_TARGET": "gfx906", "ROCMUP_TOOLCHAIN": "3.1",
		"OCL_ICD_VENDORS": "/h/opencl/3.1/", "OPENCL_VENDOR_PATH": "/h/opencl/3.1/",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyTheLastToolchainLeavesATrace(t *testing.T) {
	in, a, b := twoToolchains("/h")
	text := rapid.StringOfN(rapid.RuneFrom([]rune("a/ '\"$;!\n\\=é")), 1, 6, -1)
	rapid.Check(t, func(t *rapid.T) {
		path := append(rapid.SliceOfN(text, 0, 3).Draw(t, "path"), "/h/shims", "/usr/bin")
		start := environ.Variables(rapid.MapOf(rapid.SampledFrom([]string{"LD_LIBRARY_PATH", "ROCM_HOME", "HCC_HOME",
			"HCC_AMDGPU_TARGET", "OCL_ICD_VENDORS"}), text).Draw(t, "own"))
		start["PATH"] = strings.Join(rapid.Permutation(path).Draw(t, "order"), ":")
		steps := rapid.SliceOfN(rapid.SampledFrom([]rocm.Toolchain{a, b, system}), 1, 5).Draw(t, "steps")
		if diff := cmp.Diff(through(in, start, steps[len(steps)-1]), through(in, start, steps...)); diff != "" {
			t.Fatal(diff)
		}
		back := through(in, start, append(steps, system)...)
		delete(back, toolchainVariable)
		if diff := cmp.Diff(start, back); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestTheUsersBuildTargetWinsWheneverItWasSet(t *testing.T) {
	in, a, b := twoToolchains("/h")
	underA := through(in, environ.Variables{}, a)
	if got := through(in, underA, b)["HCC_AMDGPU_TARGET"]; got != "gfx90a" {
		t.Errorf("one toolchain's target outlived it: %s", got)
	}
	underA["HCC_AMDGPU_TARGET"] = "gfx1100"
	for _, v := range []environ.Variables{through(in, underA, b), through(in, environ.Variables{"HCC_AMDGPU_TARGET": "gfx1100"}, a)} {
		if got := v["HCC_AMDGPU_TARGET"]; got != "gfx1100" {
			t.Errorf("got %s", got)
		}
	}
}

func TestEntriesGoWithoutARecordAndAcrossHomes(t *testing.T) {
	in, a, b := twoToolchains("/h")
	other, foreign, _ := twoToolchains("/other")
	start := environ.Variables{"PATH": "/usr/bin", "HCC_AMDGPU_TARGET": "gfx900"}
	asByModule := through(in, start, a)
	delete(asByModule, recordVariable)
	for _, before := range []environ.Variables{asByModule, through(other, start, foreign)} {
		if diff := cmp.Diff(through(in, start, b), through(in, before, b)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestAnEntryThatTheUserTookFromThePrefixStaysWithIt(t *testing.T) {
	in, a, b := twoToolchains("/h")
	v := through(in, environ.Variables{"PATH": "/usr/bin"}, a)
	v.Prepend("PATH", a.Path("llvm/bin"))
	if !strings.Contains(through(in, v, a)["PATH"], "llvm") || strings.Contains(through(in, v, b)["PATH"], "llvm") {
		t.Error("llvm/bin must stay under its own toolchain, and under no other")
	}
}

func TestKeptVariablesDoNotSwellTheRecord(t *testing.T) {
	in, a, b := twoToolchains("/h")
	a.Settings = rocm.Settings{}
	for i := range 40 {
		a.Settings[fmt.Sprint("V", i)] = strings.Repeat("é", 2000)
		a.Settings[fmt.Sprint(strings.Repeat("N", 4000), i)] = ""
	}
	start := environ.Variables{"PATH": "/usr/bin", "V0": "mine"}
	v := through(in, start, a)
	if size := len(v[recordVariable]); size > 2000 || v["V1"] != a.Settings["V1"] {
		t.Fatalf("the record has %d bytes, and V1 has %d", size, len(v["V1"]))
	}
	v["V1"], start["V1"] = "changed", "changed"
	if diff := cmp.Diff(through(in, start, b), through(in, v, b)); diff != "" {
		t.Error(diff)
	}
}

func TestARecordThatSpellsOutKeptVariablesIsUndone(t *testing.T) {
	in, _, _ := twoToolchains("/h")
	v := environ.Variables{"PATH": "/p/bin:/usr/bin", "A": "1", recordVariable: `1 prefix:="/p" lists:="PATH" set:A="1"`}
	want := environ.Variables{"PATH": "/usr/bin", toolchainVariable: rocm.System}
	if diff := cmp.Diff(want, through(in, v, system)); diff != "" {
		t.Error(diff)
	}
}

func TestANameThatIsCodeReachesNoShell(t *testing.T) {
	bad := rocm.Toolchain{Name: "x", Prefix: "/p", Layout: rocm.Layout{Variables: map[string]string{"A;id": "1"}}}
	entries := []string{recordVariable + `=1 set:B;id="1" saved:B;id="2"`, "B;id=1"}
	if script := (Installed{}).Script(entries, bad, ScriptOptions{}); strings.Contains(script, ";id") {
		t.Error(script)
	}
}

func FuzzParseRecord(f *testing.F) {
	f.Add(`1 prefix:="/p" lists:="PATH" set:A="\xff\n" saved:A="" shims:2="/h/shims"`)
	f.Fuzz(func(t *testing.T, text string) {
		first := parseRecord(text)
		again := parseRecord(first.String())
		if again.String() != first.String() || !maps.Equal(first.saved, again.saved) {
			t.Errorf("%q became %q, then %q", text, first, again)
		}
		Installed{}.undo(environ.Variables{recordVariable: text, "PATH": "/bin"}, system)
	})
}

func TestOpenCLGetsTheDriversThatTheHostHasNow(t *testing.T) {
	dir := t.TempDir()
	in, a, _ := twoToolchains(dir + "/home")
	in.Home.UserState = dir + "/state"
	defer func(before string) { hostRoot = before }(hostRoot)
	hostRoot = dir
	write := func(dir, name, library string) {
		if err := errors.Join(os.MkdirAll(dir, 0o777), os.WriteFile(dir+"/"+name, []byte(library+"\n"), 0o666)); err != nil {
			t.Fatal(err)
		}
	}
	vendors := func() string {
		set, _ := in.Changes(nil, a, ScriptOptions{})
		return set["OCL_ICD_VENDORS"]
	}
	write(a.OpenCLVendors, "amdocl64.icd", a.Path("lib/libamdocl64.so"))
	write(dir+rocm.OpenCLVendorsDir, "amdocl64_50700.icd", "libamdocl64.so")
	if got := vendors(); got != a.OpenCLVendors+"/" {
		t.Errorf("a host with no other vendor's driver got %s", got)
	}
	write(dir+rocm.OpenCLVendorsDir, "new.icd", "libnew.so")
	want := map[string]string{"amdocl64.icd": a.Path("lib/libamdocl64.so"), "new.icd": "libnew.so"}
	if diff := cmp.Diff(want, readICDs(vendors())); diff != "" {
		t.Error(diff)
	}
}
