package loader

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"rocmup/machine/host"
	"rocmup/testkit"
	"rocmup/testkit/fakeelf"
	"rocmup/testkit/fakemachine"
)

// tools are shell functions that build a library or the program, each with any further arguments for gcc.
const tools = `
echo 'int f(void) { return 0; }' > f.c
echo 'int f(void); int main(void) { return f(); }' > main.c
lib() { out=$1; shift; mkdir -p "$(dirname "$out")"; gcc -shared -fPIC f.c -o "$out" -Wl,-soname,"$(basename "$out")",--no-as-needed "$@"; }
program() { mkdir -p bin; gcc main.c -o bin/program -Wl,--no-as-needed,--allow-shlib-undefined "$@" 2>/dev/null; }
RPATH=-Wl,--disable-new-dtags,-rpath RUNPATH=-Wl,--enable-new-dtags,-rpath
`

// The real loader gives the expected files; each case says only whether it fails.
func TestAgreesWithTheRealLoader(t *testing.T) {
	testkit.NeedTools(t, "gcc")
	for _, c := range []struct {
		name, build string
		fails       bool
	}{
		{"RPATH is inherited", `lib a/libb.so; lib a/liba.so a/libb.so; program a/liba.so $RPATH,'$ORIGIN/../a'`, false},
		{"RUNPATH is not", `lib a/libb.so; lib a/liba.so a/libb.so; program a/liba.so $RUNPATH,'$ORIGIN/../a'`, true},
		{"RUNPATH hides an inherited RPATH",
			`lib a/libb.so; lib a/liba.so a/libb.so $RUNPATH,/none; program a/liba.so $RPATH,$PWD/a`, true},
		{"RPATH comes before the variable",
			`lib a/liba.so; lib path/liba.so; program a/liba.so $RPATH,'${ORIGIN}/../a'`, false},
		{"RUNPATH comes after it", `lib a/liba.so; lib path/liba.so; program a/liba.so $RUNPATH,$PWD/a`, false},
		{"what is loaded serves all",
			`lib a/libb.so; lib b/libb.so; lib a/liba.so a/libb.so $RPATH,$PWD/b; program a/liba.so a/libb.so $RUNPATH,$PWD/a`, false},
		{"a program's origin is where it really is",
			`lib deep/a/liba.so; program deep/a/liba.so $RUNPATH,'$ORIGIN/../a'; mkdir deep/bin; mv bin/program deep/bin; ln -s ../deep/bin/program bin`, false},
		{"a library's is where it was found",
			`lib a/libb.so; lib a/liba.so a/libb.so $RUNPATH,'$ORIGIN'; mkdir path; ln -s ../a/liba.so path; program a/liba.so`, true},
		{"dots leave the real directory",
			`lib deep/b/libb.so; lib deep/a/liba.so deep/b/libb.so $RUNPATH,'$ORIGIN/../b'; ln -s deep/a path; program deep/a/liba.so`, false},
		{"another word size is passed over",
			`lib a/liba.so; lib path/liba.so; printf '\1' | dd of=path/liba.so bs=1 seek=4 conv=notrunc; program a/liba.so $RUNPATH,$PWD/a`, false},
		{"no default directories", `lib path/liba.so -lm -Wl,-z,nodefaultlib; program path/liba.so`, true},
		{"a symbol version is there",
			`echo 'V2 { f; };' > v2; lib path/liba.so -Wl,--version-script=v2; program path/liba.so`, false},
		{"a symbol version is not",
			`echo 'V1 { f; };' > v1; echo 'V2 { f; };' > v2; lib a/liba.so -Wl,--version-script=v2; lib path/liba.so -Wl,--version-script=v1; program a/liba.so`, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			build := exec.Command("sh", "-ec", tools+c.build)
			build.Dir = dir
			if output, err := build.CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, output)
			}
			machine, program := host.Local(), filepath.Join(dir, "bin/program")
			process := New(machine, []File{{machine, dir + "/path"}})
			process.Load(File{machine, program})

			run := exec.Command(program)
			run.Env = []string{"LD_LIBRARY_PATH=" + dir + "/path"}
			if output, err := run.CombinedOutput(); (err != nil) != c.fails || (len(process.Problems) > 0) != c.fails {
				t.Fatalf("want failure: %v; the loader gives %v %s, and we %+v", c.fails, err, output, process.Problems)
			}
			trace := exec.Command(program)
			trace.Env = []string{run.Env[0], "LD_TRACE_LOADED_OBJECTS=1"}
			listing, _ := trace.Output() // It lists what it finds even if it then fails.
			var got, want []string
			for _, match := range regexp.MustCompile(`(/\S+) \(0x`).FindAllStringSubmatch(string(listing), -1) {
				want = append(want, machine.RealPath(match[1]))
			}
			for _, object := range process.Objects[1:] {
				got = append(got, object.RealPath)
			}
			if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
				t.Errorf("we load %q, and the loader:\n%s", got, listing)
			}
		})
	}
}

func TestOpenGivesTheChainAndEndsOnCycles(t *testing.T) {
	m := fakemachine.New(t)
	m.Write("/app/program", fakeelf.File{RunPath: "$ORIGIN"}.String())
	m.Write("/app/liba.so", fakeelf.File{Soname: "liba.so", Needed: []string{"libb.so"}, RunPath: "/app"}.String())
	m.Write("/app/libb.so", fakeelf.File{Soname: "libb.so", Needed: []string{"liba.so", "libgone.so"}}.String())
	machine := m.Open()
	process := New(machine, nil)
	process.Open(process.Load(File{machine, "/app/program"}), "liba.so")
	if len(process.Problems) != 1 || process.Problems[0].Library != "libgone.so" {
		t.Fatalf("got %+v", process.Problems)
	}
	var names []string
	for _, object := range process.Problems[0].NeededBy.Chain() {
		names = append(names, object.Name)
	}
	if got := strings.Join(names, " "); got != "program liba.so libb.so" {
		t.Errorf("the chain is %s", got)
	}
}
