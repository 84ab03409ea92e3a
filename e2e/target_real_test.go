package e2e

import (
	"strings"
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/kfdsim"
	"rocmup/testkit/realrocm"
)

// quickProjects writes mapping.hip, and three projects that each build it as a program named program.
func quickProjects(w *testkit.World) {
	testkit.NeedTools(w.T, "cmake", "make", "g++")
	w.Write("project/mapping.hip", mappingSource)
	w.Write("project/mapping.cpp", mappingSource)
	for name, project := range map[string]string{
		"device": "project(demo CXX)\nfind_package(hip REQUIRED)\nadd_executable(program ../mapping.cpp)\n" +
			"target_link_libraries(program hip::device)\n",
		"language": "project(demo HIP)\nadd_executable(program ../mapping.hip)\n",
	} {
		w.Write("project/"+name+"/CMakeLists.txt",
			"cmake_minimum_required(VERSION 3.21)\n"+project+"target_compile_options(program PRIVATE -nogpuinc)\n")
	}
	w.Write("project/make/Makefile", `program:
	$(HIP_PATH)/bin/hipcc -nogpuinc -I$(HIP_PATH)/include ../mapping.hip -L$(ROCM_PATH)/lib -o $@
by-gcc:
	echo 'int hipInit(int); int main(void) { hipInit(0); }' | cc -xc - -L$(ROCM_PATH)/lib -lamdhip64 -o $@
`)
}

// wantCode checks for which GPUs some files have code.
func wantCode(w *testkit.World, want string, files ...string) {
	w.T.Helper()
	for _, file := range files {
		found := w.Sh(`grep -aoP 'hipv?4?-amdgcn-amd-amdhsa--\Kgfx[\w:+-]+' ` + file + " | sort -u | xargs").OK()
		if got := strings.TrimSpace(found.Stdout); got != want {
			w.T.Errorf("%s has code for %q, want %q", file, got, want)
		}
	}
}

func TestEveryRouteBuildsForThePinsGPUs(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, quickProjects, realrocm.Debian14.Installed)
	gpus := kfdsim.Attach(w, kfdsim.GPUs("gfx1030")...)
	// The shell is outside the project, and knows only the machine's GPU.
	w.Sh(`cd project; rocmup pin ` + realrocm.Debian14.Toolchain(t) + ` --gpu gfx90a:xnack+,gfx10-3-generic; cd ..
		eval "$(rocmup env --startup)"; clang=$(rocmup which clang++)
		cmake -S project/device -B device -DCMAKE_CXX_COMPILER=$clang; cmake -S project/language -B language
		for build in device language; do ` + realrocm.Cron + `cmake --build $build; done
		make -C project/make; cd project; $clang -nogpuinc -x hip -c mapping.cpp -o clang.o`).OK()
	wantCode(w, "gfx10-3-generic gfx90a:xnack+", "project/clang.o", "device/program", "language/program", "project/make/program")
	w.Sh(realrocm.Cron + "device/program").OK().Prints("launched")
	if launches := gpus.TakeLaunches(); len(launches) != 1 {
		t.Errorf("got the launches %v", launches)
	}
}

func TestWithoutAGPUEveryRouteBuildsForThoseOfTheInstallOrElseForAll(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, quickProjects, realrocm.Debian12.Installed)
	const build = `eval "$(rocmup env)"; clang=$(rocmup which clang++); cd project; rm -rf build
		hipcc -nogpuinc -c mapping.hip -o hipcc.o; $clang -nogpuinc -c mapping.hip -o clang.o
		cmake -S device -B build -DCMAKE_CXX_COMPILER=$clang; cmake --build build
		cmake -S language -B build/language; cmake --build build/language`
	files := []string{"project/hipcc.o", "project/clang.o", "project/build/program", "project/build/language/program"}
	w.Sh(build).OK().Says("to be quicker")
	wantCode(w, "gfx1030 gfx801 gfx803 gfx900 gfx902 gfx906 gfx908 gfx90a", files...)
	w.Do("install 5.2 --gpu gfx908:xnack-")
	w.Sh(build).OK().Omits("to be quicker")
	wantCode(w, "gfx908:xnack-", files...)
	w.Line("install 5.2 --gpu gfx11-generic").Exits(1).Says("cannot build for gfx11-generic")
}

func TestBuildsFollowAPinFromAnotherDirectoryAndAfterItChanges(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, quickProjects, realrocm.Together.Installed)
	kfdsim.Attach(w, kfdsim.GPUs("gfx1030")...)
	const shell = `eval "$(rocmup env --startup)"; `
	newest := realrocm.Together.Toolchain(t)
	wantBuiltWith := func(name, other, program string) {
		t.Helper()
		w.Sh("readelf -d " + program).OK().Prints("/toolchains/" + name + "/").Omits("/toolchains/" + other + "/")
	}
	w.Write("project/.rocm-version", "5.7.1\n")
	w.Sh(shell + "make -C project/make").OK()
	wantBuiltWith("5.7.1-debian", newest, "project/make/program")

	// What cannot be led to the pin's toolchain stops, and says how to start it.
	w.Sh(shell+"make -C project/make by-gcc").Exits(2).Says("pins ROCm 5.7.1-debian", "rocmup run -- make")
	w.Sh(shell+"cmake -S project/device -B project/build").Exits(1).Says("pins ROCm 5.7.1-debian", "rocmup run --")
	w.Sh(shell + `rm project/build/CMakeCache.txt; rocmup run -- make -C project/make by-gcc
		rocmup run -- cmake -S project/device -B project/build -DCMAKE_CXX_COMPILER=$ROCMUP_HOME/toolchains/5.7.1-debian/llvm/bin/clang++
		cmake --build project/build`).OK()
	wantBuiltWith("5.7.1-debian", newest, "project/make/by-gcc")
	wantBuiltWith("5.7.1-debian", newest, "project/build/program")

	enterProject(w, "project", "version = \""+newest+"\"\n")
	w.Sh("rm .rocm-version; rocmup doctor --no-probes").Prints("mixed-installs", "5.7.1-debian", "-Uhip_DIR")
	_, mend, _ := strings.Cut(w.Line("sync").OK().Says("was configured with ROCm 5.7.1-debian").Stderr, "\trun: ")
	mend, _, _ = strings.Cut(mend, "\n")
	w.Sh(shell + mend).OK()
	wantBuiltWith(newest, "5.7.1-debian", "build/program")
	w.Line("sync").OK().Omits("was configured")
}

func TestCcacheMissesForAnotherGPUOrRelease(t *testing.T) {
	t.Parallel()
	testkit.NeedTools(t, "ccache")
	for route, start := range map[string]string{
		"a shell":                   `eval "$(rocmup env --startup)";`,
		"a check of the user's own": `export CCACHE_COMPILERCHECK=content; eval "$(rocmup env --startup)";`,
		"a module":                  testkit.ModuleFunction(t, false) + `rocmup modulefiles m; export MODULEPATH=$PWD/m; module load rocm;`,
		"run":                       `ccache() { rocmup run -- ccache "$@"; };`,
	} {
		t.Run(route, func(t *testing.T) {
			t.Parallel()
			w := testkit.NewWorld(t, realrocm.Debian12.Installed)
			w.Write("mapping.hip", mappingSource)
			const compile = ` ccache hipcc -nogpuinc -c -x hip mapping.hip; `
			w.Sh(start+`export HCC_AMDGPU_TARGET=gfx906;`+compile+compile+
				"export HCC_AMDGPU_TARGET=gfx90a;"+compile+"ccache --print-stats").OK().
				Prints("direct_cache_hit\t1\n", "cache_miss\t2\n")
			wantCode(w, "gfx90a", "mapping.o")
			if strings.Contains(start, "--startup") {
				// A shim is one file for every release.
				w.Write("other/bin/hipcc", "#!/bin/sh\necho another release; exit 3\n")
				w.Do("link other other")
				w.Sh(start + `export HCC_AMDGPU_TARGET=gfx906 ROCMUP_TOOLCHAIN=other;` + compile).Exits(3).Prints("another release")
			}
		})
	}
}
