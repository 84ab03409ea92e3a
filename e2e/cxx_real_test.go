package e2e

import (
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
	"rocmup/testkit/fakerepo"
	"rocmup/testkit/kfdsim"
	"rocmup/testkit/realrocm"
)

// standardSource uses the parts of the C++ library that break first when it is too new for a compiler. It shares a
// string with an object of the host's g++.
const standardSource = `#include <hip/hip_runtime.h>
#include <array>
#include <chrono>
#include <cstdio>
#include <memory>
#include <string>
std::string word();
__global__ void mark(int *out, int i) { *out = std::array<int, 2>{1, 2}[i]; }
int main() {
  auto out = std::make_shared<int *>();
  if (hipMalloc(&*out, 64)) return 1;
  mark<<<1, 1>>>(*out, 0);
  if (hipGetLastError() || hipDeviceSynchronize()) return 1;
  std::puts((word() + "ed").c_str());
}
`

func TestEachRealBuildCompilesOnItsDebianAndEveryLaterOne(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	for _, c := range []struct {
		debian *realrocm.Build
		// older are installed beside its own build.
		older []string
	}{
		{realrocm.Debian12, nil}, {realrocm.Debian13, []string{"5.2.3"}}, {realrocm.Together, []string{"5.2.3", "5.7.1"}},
	} {
		t.Run(c.debian.Name, func(t *testing.T) {
			t.Parallel()
			w := testkit.NewWorld(t, c.debian.Installed)
			gpus := kfdsim.Attach(w, kfdsim.GPUs("gfx1030")...)
			w.Write("standard.hip", standardSource)
			w.Write("word.cpp", "#include <string>\nstd::string word() { return \"launch\"; }\n")
			w.Sh("g++ -c word.cpp").OK()
			names := []string{c.debian.Toolchain(t)}
			for _, release := range c.older {
				w.Do("install " + release + " --from distro")
				names = append(names, release+"-debian")
			}
			for _, name := range names {
				// One standard goes through hipcc, and the other straight to clang, as in CMake's builds.
				for _, compiler := range []string{"bin/hipcc -std=c++17", "llvm/bin/clang++ --hip-link -std=c++20"} {
					realrocm.WantLaunch(w, gpus, realrocm.Cron+w.InHome("toolchains", name)+"/"+compiler+
						" word.o standard.hip -o standard; "+realrocm.Cron+"./standard", "gfx1030").Omits("unused")
				}
			}
			w.Write("plain.c", "int main(void) {}\n")
			oldest := w.InHome("toolchains", names[min(1, len(names)-1)])
			w.Sh(oldest + "/llvm/bin/clang -Werror -c plain.c; " + oldest + "/llvm/bin/clang++ -Werror plain.o word.o").OK()
		})
	}
}

func TestDebiansOptionalPartsCanBeInstalled(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	w := testkit.NewWorld(t, realrocm.Debian14.Installed)
	w.Plan("--from", "distro", "--profile", "ml").Has("librocblas-dev librocfft-dev")

	w.Do("install --from distro --with smi-dev,openmp,libroctx-dev")
	w.Write("parts.cpp", `#include <rocm_smi/rocm_smi.h>
#include <roctracer/roctx.h>
#include <omp.h>
int main(int count, char **) {
  int threads = 0;
#pragma omp parallel num_threads(2) reduction(+ : threads)
  threads += omp_get_num_threads();
  return count > 1 ? rsmi_init(0) + roctxRangePop() : threads != 4;
}
`)
	w.Sh("hipcc --offload-arch=gfx1030 -fopenmp parts.cpp -lrocm_smi64 -lroctx64 -o parts; env -i ./parts").OK()
}

// conda-forge's hcc takes the place of the stand-in's, where AMD's package has it.
func TestRealHCCCompilesBesideANewerGCC(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	packer := testkit.NewWorld(t)
	condaPrefix(packer, "opt/rocm/hcc", "--no-deps", "hcc=2.7.2", "clang=9.0.0=hcc*", "clangxx=9.0.0=hcc*", "libllvm9=9.0.0",
		"rocr-runtime=2.7.0")
	packer.Sh("tar -cf hcc.tar --exclude 'libclang-cpp.so' --exclude 'libhsa*' --exclude 'lib*.a' --exclude 'libmcwamp*' " +
		"--exclude 'libhc_am*' ./opt/rocm/hcc/bin ./opt/rocm/hcc/lib ./opt/rocm/hcc/include").OK()
	w := testkit.NewWorld(t, realrocm.Debian12.Host, amdrepo.Serving(amdrepo.Tiny("2.7.0",
		func(apt *fakerepo.Apt) { apt.Suite = "xenial" },
		amdrepo.Change("hcc", func(p *fakerepo.Package) {
			p.Data, p.Fields["Installed-Size"] = []byte(packer.Read("hcc.tar")), "250000"
		}))))
	w.Do("install 2.7.0")
	w.Write("kernel.cpp", `#include <hip/hip_runtime.h>
#include <hc.hpp>
#include <memory>
int main() {
  hc::array_view<int, 1> out(4);
  hc::parallel_for_each(out.get_extent(), [=](hc::index<1> i) [[hc]] { out[i] = i[0]; });
  return *std::make_shared<int>(out[0]);
}
`)
	const flags = " -hc -std=c++amp -I$ROCMUP_HOME/current/hcc/include -I$ROCMUP_HOME/current/include -c kernel.cpp"
	w.Sh("$ROCMUP_HOME/current/hcc/.bin/hcc" + flags).Exits(1).Says("noinline")
	w.Sh("hcc" + flags + "; readelf -SW kernel.o").OK().Prints(".kernel")
}
