package e2e

import (
	"strings"
	"testing"

	"rocmup/internal/testkit"
)

func TestCMakeBuildsWithTheToolchainAlone(t *testing.T) {
	t.Parallel()
	testkit.NeedTools(t, "cmake", "make", "strace")
	const (
		withPackage = "project(demo CXX)\nfind_package(hip REQUIRED)\nadd_executable(kernel kernel.cpp)\ntarget_link_libraries(kernel hip::device)\n"
		asLanguage  = "project(demo HIP)\nadd_executable(kernel kernel.hip)\n"
		hipcc       = "-DCMAKE_CXX_COMPILER=hipcc -DAMDGPU_TARGETS=gfx906"
		target      = "-DCMAKE_HIP_ARCHITECTURES=gfx906"
	)
	for _, c := range []struct{ name, project, flags, setUp, run string }{
		{"find_package under run", withPackage, hipcc, "", "rocmup run 5.2 -- "},
		{"find_package under env", withPackage, hipcc, `eval "$(rocmup env)"`, ""},
		{"HIP language under run", asLanguage, target, "", "rocmup run 5.2 -- "},
		{"HIP language under env", asLanguage, target, `eval "$(rocmup env)"`, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			w := worldWithRealROCm(t)
			w.Write("src/CMakeLists.txt", "cmake_minimum_required(VERSION 3.21)\n"+c.project)
			w.Write("src/kernel.cpp", kernelSource)
			w.Write("src/kernel.hip", kernelSource)
			w.Sh(c.setUp + "\n" + tracing + c.run + "sh -ec 'cmake -S src -B build " + c.flags + "; cmake --build build; build/kernel'").OK()
			expectKernel(w, "build/kernel")
			expectOnlyThePrefix(w, "clang", "-config.cmake", "hip_runtime.h", "ocml.bc", "libamdhip64.so")
			cache := textOf(w, "build/CMakeCache.txt")
			for _, moving := range []string{w.Home + "/shims", w.Home + "/current"} {
				if strings.Contains(cache, moving) {
					t.Errorf("CMake's cache names %s, behind which the compiler can change", moving)
				}
			}
		})
	}
}
