package amdrepo

import (
	"path"
	"strings"
)

func (d radeon) libraries() (packages []pkg) {
	// In 3.x they depend on a meta package, which brings in everything.
	runtime := d.by("hip_hcc (>= 1.3)", "3.0", "rocm-dev", "4.0", d.hipPackage())
	for _, l := range []struct{ name, since, depends string }{
		{"rocblas", "2.0", d.by("", "6.3", "hipblaslt")}, {"hipblas", "2.0", "rocblas (>= 0.10.3)"},
		{"rocfft", "2.0", ""}, {"hipfft", "4.1", "rocfft"}, {"rocrand", "2.0", ""}, {"hiprand", "6.0", "rocrand"},
		{"rocsparse", "2.0", ""}, {"hipsparse", "2.0", "rocsparse"}, {"hipsparselt", "6.0", "hipsparse"},
		{"rocalution", "2.0", "rocsparse"},
		{"rocsolver", "3.0", "rocblas"},
		{"hipsolver", "4.5", "rocsolver" + d.by("", "6.0", ", libcholmod3, libsuitesparseconfig5", "7.0", "")},
		{"hipblaslt", "5.5", ""}, {"hiptensor", "6.0", ""}, {"migraphx", "2.0", "miopen-hip"},
		{"rccl", "2.0", d.by("", "6.4", "libdrm-amdgpu-amdgpu1, libdrm2-amdgpu", "7.0", "")},
		{"miopen-hip", "2.0", d.by("openssl, rocm-opencl-dev, rocm-utils, miopengemm", "3.5", "rocblas")},
	} {
		if !d.since(l.since) {
			continue
		}
		stem := strings.TrimSuffix(l.name, "-hip")
		shared := stub("lib"+strings.Replace(stem, "miopen", "MIOpen", 1)+".so.1", d.hip)
		dir := d.by(stem, "5.2", ".")
		header := text(path.Join(dir, "include", d.by("", "5.2", stem), stem+".h"), "\n")
		shipped := files(library(dir+"/lib", shared), when(!d.since("4.5"), header),
			when(!d.since("5.2"), link("lib/"+shared.soname, path.Join(d.root, dir, "lib", shared.soname))))
		// Only the package script links these into lib.
		if l.name == "rocrand" && !d.since("5.0") {
			shipped = files(library("rocrand/lib", shared), library("hiprand/lib", stub("libhiprand.so.1", shared)))
			header = files(header, text("hiprand/include/hiprand.h", "\n"))
			shipped = files(shipped, when(!d.since("4.5"), header))
		}
		if l.name == "rocblas" && d.since("3.5") {
			for _, gpu := range []string{"gfx906", "gfx90a", "gfx1100"} {
				kernels := d.by("TensileLibrary_"+gpu+".co", "5.3", "TensileLibrary_lazy_"+gpu+".dat")
				shipped = files(shipped, text(d.by("rocblas/lib", "5.2", "lib/rocblas")+"/library/"+kernels, gpu))
			}
		}
		packages = append(packages,
			pkg{name: l.name, depends: runtime + ", " + l.depends, files: shipped},
			pkg{name: d.by("", "4.5", l.name+"-dev"), depends: l.name, files: header})
	}
	for _, name := range []string{
		d.by("rocprim", "4.5", "rocprim-dev"), d.by("hipcub", "4.5", "hipcub-dev"),
		d.by("rocthrust", "4.5", "rocthrust-dev"),
		d.by("", "5.2", "rocwmma-dev"), d.by("", "5.5", "composablekernel-dev"), d.by("", "6.3", "hipblas-common-dev"),
		"half",
	} {
		packages = append(packages,
			pkg{name: name, files: text("include/"+strings.TrimSuffix(name, "-dev")+"/version.hpp", "\n")})
	}
	return append(packages,
		pkg{name: d.by("miopengemm", "5.6", ""), files: library("miopengemm/lib", stub("libmiopengemm.so"))},
		pkg{name: d.by("miopen-opencl", "5.6", ""), conflicts: "miopen-hip", files: text("miopen/for-opencl", "\n")})
}

func (d radeon) tools() []pkg {
	shared := func(soname string) []file { return library("lib", stub(soname)) }
	return []pkg{
		{name: d.by("rocr_debug_agent", "3.0", "rocm-debug-agent"), files: shared("librocm-debug-agent.so.2")},
		{name: d.by("", "3.5", "rocm-dbgapi"), depends: "comgr", files: shared("librocm-dbgapi.so.0")},
		{name: d.by("", "3.5", "rocm-gdb"), files: d.tool("bin/rocgdb",
			stubs(d.by("", "3.8", "libpython3.8.so.1.0", "5.3", "libpython3.10.so.1.0"))...),
			depends: "rocm-dbgapi, " + d.by("libncurses5, libtinfo5", "5.3", "libncurses6") +
				d.by("", "3.8", ", libpython3.8", "5.3", ", libpython3.10")},
		{name: "hsa-amd-aqlprofile", files: shared("libhsa-amd-aqlprofile64.so.1")},
		{name: d.by("rocm-profiler", "3.0", ""), files: d.tool("profiler/bin/rcprof")},
		{name: "rocprofiler-dev", depends: d.by("", "5.3", "rocprofiler"),
			files: files(text("include/rocprofiler/rocprofiler.h", "\n"), when(!d.since("5.3"), d.tool("bin/rocprof")),
				when(!d.since("5.1"), library("rocprofiler/lib", stub("librocprofiler64.so.1")),
					link("lib/librocprofiler64.so", "../rocprofiler/lib/librocprofiler64.so")))},
		{name: "roctracer-dev", depends: d.by("", "5.3", "roctracer"), files: text("include/roctracer/roctracer.h", "\n")},
		{name: d.by("", "5.3", "rocprofiler"), files: d.tool("bin/rocprof")},
		{name: d.by("", "5.3", "roctracer"), files: shared("libroctracer64.so.4")},
		{name: d.by("", "6.1", "rocprofiler-register"), files: shared("librocprofiler-register.so.0")},
		{name: d.by("", "6.2", "rocprofiler-sdk"), files: d.tool("bin/rocprofv3")},
		{name: d.by("", "6.3", "rocprofiler-compute"), files: d.tool("bin/rocprof-compute")},
		{name: d.by("", "6.3", "rocprofiler-systems"), files: d.tool("bin/rocprof-sys-run")},
	}
}

func (d radeon) metaPackages(versionSuffix string) []pkg {
	versionFile := text(".info/version", d.String()+"-35\n")
	meta := []pkg{
		{name: d.by("", "4.5", "rocm-core"), files: versionFile},
		{name: "rocm-utils", depends: "rocminfo, " + d.by("rocm-clang-ocl", "6.2", "rocm-cmake")},
		{name: "rocm-dev", depends: strings.Join([]string{
			d.by("hsakmt-roct, hsakmt-roct-dev", "4.5", ""), "hsa-rocr-dev", d.by("hsa-ext-rocr-dev", "3.7", ""),
			"hsa-amd-aqlprofile, comgr",
			d.by("hcc", "3.5", d.llvmPackage()), d.hipHeaders(), d.hipPackage(),
			d.by("hip_doc, hip_samples", "3.0", "hip-doc, hip-samples"),
			"rocm-cmake, rocm-device-libs, rocm-utils", d.by("rocm-smi", "4.1", "rocm-smi-lib"),
			d.by("rocr_debug_agent", "3.0", "rocm-debug-agent"), d.by("", "3.1", "rocprofiler-dev"),
		}, ", ")},
		{name: "rocm-libs", depends: "rocalution, hipblas, rocblas, rocfft, rocrand, hipsparse, rocsparse"},
		{name: d.by("rocm-dkms", "4.5", ""), depends: "rocm-dev, rock-dkms", files: versionFile},
		{name: d.by("rock-dkms", "4.5", ""), depends: "dkms", files: text("/usr/src/amdgpu/dkms.conf", "\n")},
		{name: d.by("", "4.5", "rocm-hip-runtime"), depends: "hip-runtime-amd (=), rocminfo (=), rocm-core (=)"},
		{name: d.by("", "4.5", "rocm-opencl-runtime"), depends: "rocm-opencl (=), rocm-core (=)"},
		{name: d.by("", "6.0", "rocm"), depends: "rocm-dev (=), rocm-libs (=)"},
	}
	for i := range meta {
		meta[i].version = d.String() + "-35" + versionSuffix
	}
	return meta
}
