package e2e

import (
	"strings"
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
	"rocmup/testkit/realrocm"
)

// oldHIPSource fails with the headers of GCC 12 and later, in which HIP's __noinline__ is no longer a free word.
const oldHIPSource = `#include <hip/hip_runtime.h>
#include <memory>
#include <cstdio>
int main() { std::printf("GCC %d\n", *std::make_shared<int>(_GLIBCXX_RELEASE)); }
`

// The C++ headers are Debian's real ones, from this machine's package sources.
func TestOldReleasesCompileBesideANewerGCC(t *testing.T) {
	t.Parallel()
	testkit.Slow(t)
	w := testkit.NewWorld(t, realrocm.Debian12.Host,
		amdrepo.Serving(amdrepo.Apt("2.10.0", "xenial"), amdrepo.Apt("4.3.0", "ubuntu")))
	w.Write("old.cpp", oldHIPSource)
	for _, release := range []string{"2.10.0", "4.3.0"} {
		w.Do("install "+release+" --gpu gfx906", "use "+release)
		w.Sh("g++ -I$ROCMUP_HOME/current/include -fsyntax-only old.cpp").Exits(1).Says("noinline")
		// 2.10's hipcc also links the HSA runtime, whose directory only a package script would make known.
		w.Sh("hipcc old.cpp -o old; env -i ./old; rocmup doctor --no-probes || true").OK().Prints("GCC 11").Omits("cxx-headers")
	}
	w.Sh("$ROCMUP_HOME/current/llvm/bin/clang++ -x c++ old.cpp -o old; ./old").OK().Prints("GCC 11")
	w.Sh("ls $ROCMUP_HOME/current/.host/lib/gcc/*/11").OK().Omits("crtbegin.o")
}

func TestAnInstallSaysWhenNoHeadersFitAndBringsThemLater(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, amdrepo.Serving(amdrepo.Apt("4.3.0", "ubuntu")), testkit.Etc(map[string]string{
		"os-release": "ID=debian\nVERSION_ID=12\nVERSION_CODENAME=bookworm\n", "apt/sources.list": "",
	}))
	w.Line("install 4.3.0 --force").OK().Says("the C++ headers of GCC 11 or earlier")
	w.Line("doctor --no-probes").Prints("cxx-headers", "rocmup install 4.3.0")

	w.With(amdrepo.OnDebian12)
	w.Do("install 4.3.0")
	w.Sh("ls $ROCMUP_HOME/current/.host/include/c++").OK().Prints("11")
	w.Line("doctor --no-probes").Omits("cxx-headers")
	w.Line("install 4.3.0").OK().Says("already installed")
}

func TestOldReleasesWorkWithoutTheirPackageScripts(t *testing.T) {
	t.Parallel()
	for _, release := range []string{"2.10.0", "3.3.0"} {
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			w := testkit.NewWorld(t, amdrepo.OnDebian12, amdrepo.Serving(amdrepo.Apt(release, "xenial")))
			// 3.3's bitcode in lib is newer than its hcc, which has its own.
			w.Line("install "+release+" --with rocrand,profiler").OK().Omits("bitcode", "missing")
			w.Line("doctor --no-probes").Omits("bitcode", "missing-")

			w.Write("empty.c", "int main(void) {}\n")
			libraries := []string{"librocrand.so.1", "libhiprand.so.1", "librocm_smi64.so.2", "librocprofiler64.so.1",
				"libhsa-runtime64.so.1"}
			loaded := w.Sh(`eval "$(rocmup env)"
				cc empty.c -Wl,--no-as-needed -lrocrand -lhiprand -lrocm_smi64 -lrocprofiler64 -lhsa-runtime64 -o program
				ldd program; env -i ./program; echo '#include <hiprand/hiprand.h>' | cc -fsyntax-only -x c -`).OK().Stdout
			for _, soname := range libraries {
				if !strings.Contains(loaded, soname+" => "+w.Home) {
					t.Errorf("%s does not come from the toolchain:\n%s", soname, loaded)
				}
			}

			w.Write("host/clang", "#!/bin/sh\necho the host clang\n")
			w.Sh(`PATH=$PATH:$HOME/host; rocmup run -- clang; eval "$(rocmup env)"; clang`).OK().
				Prints("the host clang\nthe host clang\n")
			w.Sh("rocm-smi; rocmup run -- rocm-smi; $ROCMUP_HOME/current/bin/rocm-smi").OK().Omits("Warning")
		})
	}
}

func TestOnlyTheDebuggerThatWouldRunNeedsItsPython(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, amdrepo.OnDebian12, amdrepo.Serving(amdrepo.Core("debian12", "10.1.0", "10.2.0")))
	w.Line("install 10.1 --with debugger").OK().Omits("libpython")
	w.Line("doctor --no-probes").Omits("libpython")
	w.Sh("rocgdb").OK().Prints("of ROCm 10.1.0")
}
