package e2e

import (
	"strings"
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/kfdsim"
	"rocmup/testkit/realrocm"
)

// hipProjects writes kernel.hip, and three CMake projects that each build a program named program.
func hipProjects(w *testkit.World) {
	testkit.NeedTools(w.T, "cmake", "make", "g++")
	w.Write("kernel.hip", realrocm.KernelSource)
	w.Write("kernel.cpp", realrocm.KernelSource)
	w.Write("count.cpp", realrocm.CountSource)
	const withPackage = "project(demo CXX)\nfind_package(hip REQUIRED)\n"
	for name, project := range map[string]string{
		"host":     withPackage + "add_executable(program ../count.cpp)\ntarget_link_libraries(program hip::host)\n",
		"device":   withPackage + "add_executable(program ../kernel.cpp)\ntarget_link_libraries(program hip::device)\n",
		"language": "project(demo HIP)\nadd_executable(program ../kernel.hip)\n",
	} {
		w.Write(name+"/CMakeLists.txt", "cmake_minimum_required(VERSION 3.21)\n"+project)
	}
}

func TestRealProjectsBuildAndStartWithNoVariables(t *testing.T) {
	t.Parallel()
	const cron = realrocm.Cron
	realrocm.ForEach(t, func(t *testing.T, build *realrocm.Build) {
		w := testkit.NewWorld(t, hipProjects, build.Installed)
		gpus := kfdsim.Attach(w, kfdsim.GPUs("gfx1030")...)
		prefix := w.InHome("toolchains", build.Toolchain(t))
		if w.Sh("id -u").OK().Stdout == "0\n" && w.Root != nil {
			t.Fatal("the commands run as root")
		}

		realrocm.WantLaunch(w, gpus, "hipcc kernel.hip -o by-shim; "+cron+"./by-shim", "gfx1030")
		realrocm.WantLaunch(w, gpus, cron+"$ROCMUP_HOME/current/bin/hipcc -MD kernel.hip -o by-path; "+cron+"./by-path",
			"gfx1030")
		// Each is configured under the toolchain, and built with no variable.
		for _, project := range []string{"host", "language"} {
			w.Sh("rocmup run -- cmake -S " + project + " -B " + project + "/build; " + cron + "cmake --build " +
				project + "/build").OK()
		}
		w.Sh(cron + "host/build/program").OK().Prints("devices: 1")
		realrocm.WantLaunch(w, gpus, cron+"language/build/program", "gfx1030")

		// A RUNPATH must not follow `current`, and LD_LIBRARY_PATH outranks it where it would not outrank an RPATH.
		for _, program := range []string{"by-path", "host/build/program", "language/build/program"} {
			w.Sh("readelf -d "+program).OK().Prints("(RUNPATH)", prefix+"/lib").Omits("/current/", "/trees/")
		}
		w.Sh("cat $(find . -name '*.d' -not -path './rocmup/*')").OK().Prints(prefix+"/include/hip").
			Omits("/trees/", "/current/")
		w.Sh(`export ROCMUP_RUNPATH=0; hipcc kernel.hip -o portable; readelf -d portable
			hipcc -x c++ -D__HIP_PLATFORM_AMD__ count.cpp -lamdhip64 -o portable; readelf -d portable
			rocmup run -- cmake language/build -DCMAKE_SKIP_RPATH=ON >&2
			rm language/build/program; cmake --build language/build >&2
			readelf -d language/build/program`).OK().Prints("libamdhip64").Omits("RUNPATH)", "RPATH)")

		if build.HasOpenCL {
			w.Write("devices.c", openCLSource)
			w.Sh(`eval "$(rocmup env)"; cc devices.c -lOpenCL; cc devices.c $(pkg-config --cflags --libs OpenCL) -o devices
				 ./devices; clinfo -l`).OK().
				Prints("OpenCL GPUs: 1", "Device #0: gfx1030")
		}

		// The whole home moves, and everything in it finds the rest.
		moved := w.Dir + "/moved"
		w.Exec("mv", w.Home, moved).OK()
		w.UseHome(moved)
		realrocm.WantLaunch(w, gpus, cron+"$ROCMUP_HOME/current/bin/hipcc kernel.hip -o again; "+cron+"./again", "gfx1030")
		w.Sh(cron + "$ROCMUP_HOME/current/bin/rocminfo").OK().Prints("gfx1030").Omits("amdgpu.ids")
		w.Sh("rm -r host/build; " + cron + "cmake -S host -B host/build -DCMAKE_PREFIX_PATH=$ROCMUP_HOME/current; " +
			cron + "cmake --build host/build; " + cron + "host/build/program").OK().Prints("devices: 1")
	})
}

const openCLSource = `#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
int main(void) {
  cl_platform_id platform;
  cl_uint count = 0;
  if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 0, NULL, &count)) return 1;
  printf("OpenCL GPUs: %u\n", count);
}
`

func TestBuildDirectoryOutlivesChangesToTheHome(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, hipProjects, realrocm.Debian12.Installed)
	gpus := kfdsim.Attach(w, kfdsim.GPUs("gfx906")...)
	// The start-up line keeps the shims first on PATH, so CMake stores a shim as the compiler.
	w.Sh(`eval "$(rocmup env --startup)"; CXX=hipcc cmake -S device -B build; cmake --build build`).OK()
	cache := w.Read("build/CMakeCache.txt")
	if !strings.Contains(cache, w.InHome("shims/hipcc")) {
		t.Fatalf("CMake has not stored the shim:\n%s", cache)
	}

	w.Sh("rocmup install 5.2 --with rocprim; rm $ROCMUP_HOME/current/include/hip/hip_runtime.h").OK()
	w.Do("verify --repair", "gc", "link other "+w.LinkableTree(), "use other --force")
	realrocm.WantLaunch(w, gpus, "touch kernel.cpp; rocmup run -- cmake --build build; "+realrocm.Cron+"build/program",
		"gfx906").
		Prints("Building", "HIP 5.2")
	// CMake stores the archiver by its real path, in the tree that gc has removed.
	w.Sh(`archiver=$(sed -n 's/^CMAKE_CXX_COMPILER_AR:FILEPATH=//p' build/CMakeCache.txt); $archiver --version`).OK().
		Prints("LLVM")

	w.Do("uninstall 5.2", "gc")
	w.Sh("cd build; $ROCMUP_HOME/bin/rocmup verify; ls -A $ROCMUP_HOME/trees").OK().Omits("5.2.3")
}

func TestCMakeUsesOnlyTheToolchain(t *testing.T) {
	t.Parallel()
	testkit.NeedTools(t, "strace")
	w := testkit.NewWorld(t, hipProjects, realrocm.Debian12.Installed)
	// CMake would ask a host's ld.lld for its options, and never link with it.
	w.Sh(realrocm.Tracing + `rocmup run -- sh -ec '
		cmake -S device -B device/build -DCMAKE_CXX_COMPILER=hipcc -DAMDGPU_TARGETS=gfx906 -DCMAKE_LINKER=/usr/bin/ld
		cmake --build device/build
		cmake -S language -B language/build -DCMAKE_HIP_ARCHITECTURES=gfx906; cmake --build language/build'`).OK()
	realrocm.WantOnlyThePrefix(w, "clang", "-config.cmake", "hip_runtime.h", "ocml.bc", "libamdhip64.so")
	for _, project := range []string{"device", "language"} {
		realrocm.WantKernel(w, project+"/build/program")
		w.Sh("cat "+project+"/build/CMakeCache.txt").OK().Omits(w.InHome("shims"), w.InHome("current"))
	}
}
