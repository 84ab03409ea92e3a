package amdrepo

import (
	"slices"
	"strings"
)

// splitting is how a repository of amdrocm-* packages divides the GPUs' code.
type splitting struct {
	suffixes []string
	// hostApart puts the library into a -host package, and only kernels into the others.
	hostApart bool
}

var (
	byFamily = splitting{suffixes: []string{"gfx94x", "gfx110x", "gfx1151"}}
	byGPU    = splitting{suffixes: []string{"gfx942", "gfx1100", "gfx1151"}, hostApart: true}
)

// theRockContents describes a release from 7.9 on. In its table @ stands for the series.
func theRockContents(r release, split splitting, moreLibraries ...string) contents {
	const runpath = "$ORIGIN:$ORIGIN/..:$ORIGIN/../lib:$ORIGIN/rocm_sysdeps/lib"
	numa := stub("librocm_sysdeps_numa.so.1")
	hsa := elf{source: "hsa", soname: "libhsa-runtime64.so.1", needs: []elf{numa}, runpath: runpath}
	comgr := stub("libamd_comgr.so.3")
	hip := elf{source: "empty", soname: "libamdhip64.so.7", needs: []elf{hsa, comgr}, runpath: runpath}
	tool := func(path string) []file { return program(path, elf{source: "tool"}) }
	packages := []pkg{
		{name: "sysdeps@", files: files(library("lib/rocm_sysdeps/lib", numa),
			link("lib/rocm_sysdeps/lib/libnuma.so", numa.soname))},
		{name: "runtime@", depends: "libc6, amdrocm-sysdeps@, amdrocm-base@, amdrocm-llvm@",
			files: files(library("lib", hsa), library("lib", comgr), library("lib", hip))},
		{name: "runtime-dev@", depends: "amdrocm-runtime@", files: files(text("include/hip/hip_runtime.h", "\n"),
			text("include/hsa/hsa.h", "\n"), text("lib/cmake/hip/hip-config.cmake", "\n"))},
		{name: "base@", depends: "amdrocm-runtime@, amdrocm-llvm@", files: files(
			program("bin/rocminfo", elf{source: "rocminfo", needs: []elf{hsa, stub("libatomic.so.1")}, runpath: runpath}),
			tool("bin/rocm-smi"), library("lib", stub("librocm_smi64.so.1")),
			text("share/rocm/cmake/ROCMConfig.cmake", "\n"), text(".info/version", r.String()+"\n"))},
		{name: "llvm@", depends: "amdrocm-runtime@, amdrocm-base@", files: files(
			tool("lib/llvm/bin/clang"), link("lib/llvm/bin/clang++", "clang"), link("lib/llvm/bin/amdclang", "clang"),
			link("lib/llvm/bin/amdclang++", "clang"),
			text("share/therock/therock_manifest.json", sourceCommits(r)),
			text("bin/hipcc", hipcc(r)), text("lib/llvm/amdgcn/bitcode/ocml.bc", "BC"), link("llvm", "lib/llvm"),
			when(r.since("7.11"), link("amdgcn", "lib/llvm/amdgcn")),
			when(r.since("7.12"), link("bin/amdclang", "../lib/llvm/bin/amdclang")))},
		{name: "llvm-dev@", depends: "amdrocm-llvm@", files: text("lib/llvm/include/omp.h", "\n")},
		{name: "amdsmi@", depends: "amdrocm-sysdeps@",
			files: files(tool("bin/amd-smi"), library("lib", stub("libamd_smi.so.26")))},
		{name: "opencl@", depends: "amdrocm-runtime@", files: files(
			library("lib/opencl", elf{source: "opencl", soname: "libamdocl64.so", needs: []elf{hsa},
				loads: []string{comgr.soname}, runpath: runpath}),
			[]file{{path: "lib/libOpenCL.so.1", copyOf: hostLoader}},
			program("bin/clinfo", elf{source: "clinfo", runpath: runpath}))},
		{name: "opencl-dev@", depends: "amdrocm-opencl@", files: text("include/CL/cl.h", "\n")},
		{name: "ccl-dev@", files: text("include/rocprim/version.hpp", "\n")},
		{name: "hipblas-common-dev@", files: text("include/hipblas-common/version.hpp", "\n")},
		{name: r.by("", "10.1", "rpp@"), depends: "amdrocm-runtime@", files: text("share/rpp/version", "\n")},
		{name: "debugger@", depends: "amdrocm-runtime@", files: debuggers()},
		{name: "profiler-base@", depends: "amdrocm-runtime@", files: tool("bin/rocprofv3")},
		{name: "profiler@", depends: "amdrocm-profiler-base@", files: tool("bin/rocprof-compute")},
	}
	for _, l := range []struct{ name, library, needs string }{
		{"blas", "rocblas", "solver"}, {"solver", "rocsolver", "sparse"}, {"sparse", "rocsparse", "blas"},
		{"fft", "rocfft", ""}, {"rand", "rocrand", ""}, {"dnn", "MIOpen", "blas"}, {"ck", "ck", ""}, {"rccl", "rccl", ""},
	} {
		shared := library("lib", elf{source: "empty", soname: "lib" + l.library + ".so.1", needs: []elf{hip},
			runpath: runpath})
		packages = append(packages, split.packages(l.name, l.needs, shared)...)
	}
	for _, name := range moreLibraries {
		packages = append(packages, split.packages(name, "", library("lib", stub("lib"+name+".so.1")))...)
	}
	for _, suffix := range split.suffixes {
		packages = append(packages,
			pkg{name: "core@-" + suffix, depends: "amdrocm-runtime@ (=), amdrocm-blas@-" + suffix + " (=)"})
	}
	// These point at the newest series, whichever that is.
	packages = append(packages, pkg{name: "runtime", depends: "amdrocm-runtime@ (=)"},
		pkg{name: "blas", depends: "amdrocm-blas@ (=)"})
	packages = present(packages, "")
	for i, p := range packages {
		packages[i].name = "amdrocm-" + strings.ReplaceAll(p.name, "@", r.Series())
		packages[i].depends = strings.ReplaceAll(p.depends, "@", r.Series())
	}
	return contents{release: r, root: "/opt/rocm/core-" + r.Series(),
		packages: present(packages, r.String()+r.by("-0", "10.0", "-3"))}
}

// packages makes the packages of one library that has GPU code.
func (s splitting) packages(name, needs string, shared []file) []pkg {
	dependsOn := func(form string) string {
		if needs == "" {
			return "amdrocm-runtime@"
		}
		return "amdrocm-runtime@, amdrocm-" + needs + form
	}
	everyGPU := pkg{name: name + "@"}
	packages := []pkg{{name: name + "-dev@", files: text("include/"+name+"/version.h", "\n")}}
	for _, suffix := range s.suffixes {
		one := pkg{name: name + "@-" + suffix, depends: dependsOn("@-" + suffix),
			files: text(".kpack/"+name+"_"+suffix+".kpack", suffix)}
		if s.hostApart {
			one.depends += ", amdrocm-" + name + "-host@ (=)"
		} else {
			one.files = slices.Concat(one.files, shared)
		}
		everyGPU.depends += "amdrocm-" + one.name + " (=), "
		packages = append(packages, one)
	}
	if s.hostApart {
		packages = append(packages, pkg{name: name + "-host@", depends: dependsOn("-host@"), files: shared})
	}
	return append(packages, everyGPU)
}

// debuggers are one for each Python and one for none, behind a script that picks among them.
func debuggers() []file {
	tool := func(path string, needs ...elf) []file { return program(path, elf{source: "tool", needs: needs}) }
	all := files(tool("bin/rocgdb-pynone"), text("bin/rocgdb", "#!/bin/sh\nexec \"${0%/*}/rocgdb-pynone\" \"$@\"\n"))
	for _, python := range []string{"3.10", "3.11", "3.12", "3.13", "3.14"} {
		all = files(all, tool("bin/rocgdb-py"+python, stub("libpython"+python+".so.1.0")))
	}
	return all
}
