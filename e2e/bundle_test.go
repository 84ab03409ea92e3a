package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/vmihailenco/msgpack/v5"

	"rocmup/doctor/gpucode"
	"rocmup/installers/bundle"
	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
	"rocmup/testkit/fakeelf"
)

// solverSource has the GPU code of the files first.bin and second.bin, as hipcc would register it. It prints how each
// starts, and loads its arguments as plug-ins.
const solverSource = `#include <dlfcn.h>
#include <stdio.h>
__asm__(".section .hip_fatbin,\"a\"\n.balign 4096\nfirst: .incbin \"first.bin\"\n.skip 300000\n"
	".balign 4096\nsecond: .incbin \"second.bin\"\n.text");
extern const char first[] __attribute__((visibility("hidden"))), second[] __attribute__((visibility("hidden")));
__attribute__((section(".hipFatBinSegment"))) const char *volatile registered[] = {first, second};
int helper(void);
int main(int count, char **arguments) {
	printf("%.4s %.4s %d\n", registered[0], registered[1], helper());
	while (*++arguments) puts(dlopen(*arguments, RTLD_NOW) ? "loaded" : dlerror());
}
`

// buildSolver makes build/bin/solver, which uses rocBLAS and a library of its own, and build/plugins/extra.so.
func buildSolver(w *testkit.World, flags string) {
	w.T.Helper()
	code := fakeelf.Bundle("gfx906:xnack-", "gfx90a")
	w.Write("first.bin", string(code))
	w.Write("second.bin", string(fakeelf.Compressed(code, 2, fakeelf.Zstd)))
	w.Write("solver.c", solverSource)
	w.Sh(`mkdir -p build/bin build/lib build/plugins
		echo 'int helper(void) { return 42; }' | cc -shared -fPIC -x c - -o build/lib/libhelper.so
		echo 'int extra;' | cc -shared -fPIC -x c - -o build/plugins/extra.so
		cc solver.c -o build/bin/solver $PWD/build/lib/libhelper.so -Wl,--no-as-needed,--allow-shlib-undefined \
			$ROCMUP_HOME/current/lib/librocblas.so.1 ` + flags).OK()
}

func pathsOf(record bundle.Record) string {
	var paths strings.Builder
	for _, file := range record.Files {
		paths.WriteString(file.Path + " " + string(file.Origin) + " " + file.Package + "\n")
	}
	return paths.String()
}

func TestBundleRunsAnywhereAndHoldsOnlyWhatIsNeeded(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, amdrepo.Serving(amdrepo.Apt("6.4.4", "jammy")))
	w.Do("install 6.4 --profile runtime --with rocblas,rocfft,opencl")
	for _, flags := range []string{"-no-pie", "-Wl,-z,pack-relative-relocs", "-Wl,-z,noseparate-code", ""} {
		buildSolver(w, flags)
		w.Sh("rocmup bundle dist build/bin/solver --gpu gfx90a; dist/bin/solver").OK().Prints("__CL CCOB 42")
		code, err := gpucode.Read(w.Dir + "/dist/libexec/solver")
		if size := len(w.Read("dist/libexec/solver")); err != nil || size > 100_000 || len(code.Targets) != 1 {
			t.Errorf("with %q it has %d bytes and code for %v: %v", flags, size, code.Targets, err)
		}
	}

	var record bundle.Record
	w.Line("bundle dist build/bin/solver build/plugins/extra.so clinfo --json").OK().Decode(&record)
	paths := pathsOf(record)
	for text, wanted := range map[string]bool{
		"lib/librocblas.so.1 toolchain rocblas\n": true, "lib/libamd_comgr.so.3 toolchain comgr\n": true,
		"lib/libhelper.so user \n": true, "lib/libelf.so.1 host libelf1": true, "share/licenses/libc6/copyright": true,
		"lazy_gfx906.dat": true, "lazy_gfx90a.dat": true, "gfx1100": false, "rocfft": false, "include/": false,
	} {
		if strings.Contains(paths, text) != wanted {
			t.Errorf("%q should be there: %v\n%s", text, wanted, paths)
		}
	}
	if record.Needs.Driver != "amdgpu" || record.Needs.Glibc == "" || len(record.GPUs) != 2 {
		t.Errorf("it needs %+v, and is for %v", record.Needs, record.GPUs)
	}

	w.Sh("umask 077; cd build; rocmup bundle ../again clinfo plugins/extra.so bin/solver").OK()
	if diff := cmp.Diff(testkit.ViewOf(w.Dir+"/dist"), testkit.ViewOf(w.Dir+"/again")); diff != "" {
		t.Errorf("the same input gave other files:\n%s", diff)
	}

	// Neither the place, nor the way it is called, nor another ROCm's variables matter.
	w.Sh(`mv dist "it's: \$here"; mkdir decoy; echo junk > decoy/librocblas.so.1; mv build rocmup decoy
		ln -s "it's: \$here/bin/solver" link
		env -i LD_LIBRARY_PATH=$PWD/decoy ./link extra.so '$ORIGIN/extra.so' '$ORIGIN/../plugins/extra.so'
		cd it*/bin; env -i OCL_ICD_VENDORS=/nowhere /bin/sh clinfo`).OK().
		Prints("42\nloaded\nloaded\nloaded\n", "stand-in device of ROCm 6.4.4")
	// A host with no glibc to tell of.
	w.Sh(`sed -i 's/getconf/false/' again/bin/solver; LD_DEBUG=libs again/bin/solver extra.so`).OK().
		Prints("42\nloaded").Says("lib/glibc/libc.so.6")
}

func TestBundleRefusesAndLosesNothing(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, amdrepo.Serving(amdrepo.Apt("6.2.4", "jammy"), amdrepo.Apt("6.4.4", "jammy")))
	w.Line("bundle dist /bin/sh").Exits(1).Says("rocmup use")
	w.Do("install 6.4 --profile runtime --with rocblas --gpu gfx90a", "install 6.2 --profile runtime")
	buildSolver(w, "-Wl,-rpath,$ROCMUP_HOME/toolchains/6.4.4/lib")
	w.Write("script", "#!/bin/sh\n")
	w.Sh(`rocmup bundle dist build/bin/solver --gpu gfx90a; cp -a dist edited; echo >> edited/bin/solver
		cp -a dist more; mkdir more/models other; cp /bin/true other/solver; head -c 4000 build/bin/solver > cut
		echo 'int main;' | cc -x c - -o lost -Wl,--no-as-needed -Lbuild/lib -lhelper`).OK()
	before := testkit.ViewOf(w.Dir)
	for line, texts := range map[string][]string{
		"dist build/bin/solver --gpu gfx90a,gfx1100": {"no code for gfx1100", "--offload-arch=gfx1100"},
		"dist build/bin/solver":                      {"without the kernels for gfx906", "rocmup install 6.4.4 --gpu gfx906"},
		"dist build/bin/solver --gpu gfx9000":        {"no GPU target"},
		"dist build/bin/solver other/solver":         {"bin/solver", "rename"},
		"dist build/plugins/extra.so":                {"needs a program"},
		"dist /bin/true libnothing.so":               {"libnothing.so", "not found"},
		"dist lost":                                  {"libhelper.so", "LD_LIBRARY_PATH"},
		"dist script":                                {"is a script"},
		"dist cut":                                   {"damaged"},
		"dist build":                                 {"is a directory"},
		"new nothing":                                {"no file"},
		"build/bin/solver dist":                      {"is a file"},
		"build /bin/true":                            {"holds bin"},
		"edited /bin/true":                           {"holds bin/solver"},
		"more /bin/true":                             {"holds models"},
	} {
		w.Line("bundle " + line).Exits(1).Says(texts...)
	}
	w.Sh("rocmup run 6.2 -- rocmup bundle dist build/bin/solver").Exits(1).Says("another ROCm", "install 6.2.4 --with rocblas")
	if diff := cmp.Diff(before, testkit.ViewOf(w.Dir)); diff != "" {
		t.Errorf("a refusal changed files:\n%s", diff)
	}

	// A run that was killed leaves a part of a bundle, which the next one replaces.
	w.Sh(`rm -r dist/bin; mkdir dist/.rocmup-bundle-staging; touch dist/.rocmup-bundle-staging/part
		rocmup bundle dist /bin/true; dist/bin/true; ls -A dist dist/lib`).OK().Omits("staging", "rocblas")
}

func TestBundleKnowsTheLayoutsOfOtherReleases(t *testing.T) {
	t.Parallel()
	for release, repository := range map[string]amdrepo.Repository{
		"2.10.0": amdrepo.Apt("2.10.0", "xenial"), "3.1.1": amdrepo.Apt("3.1.1", "xenial"),
		"7.14.0": amdrepo.Core("debian12", "7.14.0"),
	} {
		w := testkit.NewWorld(t, amdrepo.Serving(repository), amdrepo.OnDebian12)
		w.Do("install "+release+" --profile opencl --with rocminfo", "bundle dist clinfo rocminfo")
		w.Sh("rm -r $ROCMUP_HOME; env -i dist/bin/clinfo; env -i dist/bin/rocminfo").OK().
			Prints("stand-in device of ROCm "+release, "runtime "+release+" at "+w.Dir+"/dist/")
	}
}

func TestBundleAsksRPMForTheHostsPackages(t *testing.T) {
	t.Parallel()
	testkit.NeedTools(t, "rpm", "rpmbuild")
	w := testkit.NewWorld(t)
	w.Write(".rpmmacros", "%_dbpath "+w.Dir+"/rpmdb\n%_build_id_links none\n")
	w.Write("helper.spec", "Name: helper\nVersion: 1.2\nRelease: 3\nSummary: s\nLicense: MIT\n%description\n"+
		"%install\nmkdir -p %buildroot$HOME; cp -a $HOME/usr %buildroot$HOME\n%files\n"+w.Dir+"/usr\n")
	w.Write("usr/share/licenses/helper/TERMS", "terms")
	w.Sh(`echo 'int helper;' | cc -shared -x c - -o usr/libhelper.so
		echo 'int main() {}' | cc -x c - -x none -Wl,--no-as-needed $PWD/usr/libhelper.so -o program
		rpmbuild -bb helper.spec; rpm --install --justdb --nodeps rpmbuild/RPMS/*/helper-1*`).OK()
	w.Do("link mine "+w.LinkableTree(), "use mine --force")
	w.With(testkit.Etc(map[string]string{"os-release": "ID=fedora\n"}))
	w.Line("bundle dist program --json").OK().Prints(`"version": "1.2-3"`, `"share/licenses/helper/TERMS"`)
}

func TestBundleTakesThePacksOfItsGPUs(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t)
	reference, err := msgpack.Marshal(map[string][]string{"kpack_search_paths": {"../.kpack/fft_@GFXARCH@.kpack"}})
	w.Must(err)
	w.Write("reference", string(reference))
	root := w.LinkableTree()
	w.Write(root+"/share/doc/rocfft/LICENSE.md", "terms")
	for _, gpu := range []string{"gfx942", "gfx1100"} {
		w.Write(root+"/.kpack/fft_"+gpu+".kpack", "KPAK")
	}
	w.Must(os.Mkdir(root+"/lib", 0o755))
	w.Write("fft.c", `__asm__(".section .rocm_kpack_ref,\"a\"\n.incbin \"reference\"");`)
	w.Sh(`cc -shared fft.c -Wl,-soname,librocfft.so.0 -o build/lib/librocfft.so.0
		echo 'int main() {}' | cc -x c - -x none -Wl,--no-as-needed build/lib/librocfft.so.0 -o program
		rocmup link mine build; rocmup use mine --force`).OK()
	var record bundle.Record
	w.Line("bundle dist program --gpu gfx942 --json").OK().Decode(&record)
	if paths := pathsOf(record); !strings.Contains(paths, ".kpack/fft_gfx942.kpack") || strings.Contains(paths, "gfx1100") ||
		!slices.ContainsFunc(record.Packages, func(p bundle.Package) bool { return p.Name == "mine" && len(p.Licences) == 1 }) {
		t.Errorf("it has %v, and:\n%s", record.Packages, paths)
	}
	w.Line("bundle dist program --gpu gfx90a").Exits(1).Says("librocfft.so.0 has no code for gfx90a")
}
