package amdrepo

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"rocmup/testkit/fakeelf"
)

// radeon describes a release of repo.radeon.com, 2.x to 7.2.
type radeon struct {
	release
	root, runpath                  string
	thunk, hsa, comgr, smi, hip    elf
	hipDir, llvmDir, openCLLibrary string
}

func radeonContents(r release, versionSuffix string) contents {
	d := radeon{
		release:       r,
		root:          r.by("/opt/rocm", "3.1", "/opt/rocm-3.1.0", "3.3", "/opt/rocm-"+r.String()),
		runpath:       r.by("", "5.2", "$ORIGIN:$ORIGIN/../lib"),
		hipDir:        r.by("hip", "5.2", "."),
		llvmDir:       r.by("llvm", "6.0", "lib/llvm"),
		openCLLibrary: r.by("opencl/lib/x86_64", "3.5", "opencl/lib", "5.2", "lib"),
	}
	d.thunk = stub("libhsakmt.so.1", stubs(r.by("libnuma.so.1 libpci.so.3", "3.5", "libnuma.so.1"))...)
	d.hsa = elf{source: "hsa", soname: "libhsa-runtime64.so.1",
		needs: stubs("libelf.so.1 libnuma.so.1 libdrm.so.2 libdrm_amdgpu.so.1")}
	if !r.since("4.5") {
		d.hsa.needs = []elf{d.thunk, stub("libelf.so.1")}
	}
	d.comgr = stub("libamd_comgr.so."+r.by("1", "4.1", "2", "6.4", "3"),
		stubs(r.by("", "2.9", "libtinfo.so.5", "5.3", "libtinfo.so.6"))...)
	d.smi = stub("librocm_smi64.so." + r.by("2", "5.0", "5", "6.1", "7"))
	d.hip = stub(r.by("libhip_hcc.so", "3.5", fmt.Sprint("libamdhip64.so.", r.Major)), d.hsa)
	d.hip.runpath = d.runpath

	// A package's version says little about the release.
	build := fmt.Sprintf("%d%02d%02d", r.Major, r.Minor, r.Patch)
	packages := present(slices.Concat(d.runtime(), d.openCL(), d.compiler(), d.hipPackages(), d.libraries(), d.tools(),
		d.metaPackages(versionSuffix)),
		r.by("2.0."+build+".0-rocm-rel-"+r.Series()+"-35-ecafeba1", "4.5", "2.0.0."+build+"-93"+versionSuffix))
	for _, p := range packages {
		if r.since("3.3") && slices.Contains([]string{"comgr", "rocminfo", "rocm-opencl", "rocm-smi-lib64"}, p.name) {
			packages = append(packages, pkg{name: p.name + r.String(), version: p.version, files: p.files})
		}
	}
	return contents{release: r, root: d.root, packages: packages}
}

// Names that change with the eras, and that other packages depend on.
func (d radeon) hsaPackage() string  { return d.by("hsa-rocr-dev", "4.5", "hsa-rocr") }
func (d radeon) hipHeaders() string  { return d.by("hip_base", "3.0", "hip-base", "4.5", "hip-dev") }
func (d radeon) llvmPackage() string { return d.by("", "3.5", "llvm-amdgpu", "4.5", "rocm-llvm") }
func (d radeon) hipPackage() string {
	return d.by("hip_hcc", "3.0", "hip-hcc", "3.5", "hip-rocclr", "4.5", "hip-runtime-amd")
}

func (d radeon) bitcode() string {
	return d.by("lib", "3.9", "amdgcn/bitcode", "6.0",
		"lib/llvm/lib/clang/"+d.by("17", "6.2", "18", "6.4", "19", "7.0", "20", "7.2", "22")+"/lib/amdgcn/bitcode")
}

// sharedBitcode comes from the compiler behind OpenCL, which in 3.3 is one version ahead of hcc.
func (d radeon) sharedBitcode() string {
	return d.by("BC", "3.3", fakeelf.Bitcode("LLVM11.0.0git"), "3.5", "BC")
}

// clang is the compiler's program, which can build something only where the host's C++ headers matter to it.
func (d radeon) clang(path string, needs ...elf) []file {
	return program(path, elf{source: d.by("compiler", "5.3", "tool"), needs: needs, runpath: d.runpath})
}

func (d radeon) tool(path string, needs ...elf) []file {
	return program(path, elf{source: "tool", needs: needs, runpath: d.runpath})
}

func (d radeon) runtime() []pkg {
	image := stub("libhsa-ext-image64.so.1")
	if d.Series() == "3.0" {
		image.source = "crash"
	}
	hsaFiles := library("lib", d.hsa)
	if !d.since("3.7") {
		hsaFiles = files(library("hsa/lib", d.hsa), link("lib/libhsa-runtime64.so", "../hsa/lib/libhsa-runtime64.so"),
			when(d.since("3.1"), link("lib/"+d.hsa.soname, "../hsa/lib/"+d.hsa.soname)))
	}
	hsaHeader := text("include/hsa/hsa.h", "int hsa_init(void);\n")
	smiCommand := text("bin/rocm-smi", "#!"+d.by("/usr/bin/python", "3.5", "/usr/bin/env python3")+
		d.by("\n__name__ is 'Python 3.8 warns of this'", "5.2", "")+"\nprint('rocm-smi of ROCm "+d.String()+"')\n")
	return []pkg{
		{name: d.by("hsakmt-roct", "4.5", ""), depends: d.by("libc6, libnuma1, libpci3, zlib1g, libudev1", "3.5",
			"libc6, libnuma1"), files: library("lib", d.thunk)},
		{name: d.by("hsakmt-roct-dev", "6.3", ""), provides: d.by("", "4.5", "hsakmt-roct"),
			files:   text("include/hsakmt.h", "\n"),
			depends: d.by("hsakmt-roct (=)", "4.5", "libdrm-dev", "5.7", "libdrm-amdgpu-dev | libdrm-dev")},
		{name: d.hsaPackage(), files: files(hsaFiles, when(!d.since("4.5"), hsaHeader)),
			depends: d.by("hsakmt-roct-dev", "3.1", "hsakmt-roct", "4.5", "rocm-core", "5.3",
				"libdrm-amdgpu-amdgpu1 | libdrm-amdgpu1, libnuma1, rocm-core")},
		{name: d.by("", "4.5", "hsa-rocr-dev"), files: hsaHeader, depends: "hsa-rocr, " + d.by("hsakmt-roct-dev", "6.3",
			"libdrm-amdgpu-dev | libdrm-dev")},
		{name: d.by("hsa-ext-rocr-dev", "3.7", ""), depends: "hsakmt-roct", files: library("hsa/lib", image)},
		{name: "comgr", depends: d.by("", "4.5", "libtinfo5, rocm-core", "5.3", "libtinfo-dev, rocm-core"),
			files: library("lib", d.comgr)},
		{name: "rocm-device-libs", files: files(
			text(path.Join(d.bitcode(), d.by("ocml.amdgcn.bc", "3.9", "ocml.bc")), d.sharedBitcode()),
			when(d.since("6.0"), link("amdgcn", path.Dir(d.bitcode()))))},
		{name: "rocminfo", depends: d.by("", "5.0", "hsa-rocr, kmod, pciutils, python3, rocm-core"),
			files: program("bin/rocminfo", elf{source: "rocminfo", needs: []elf{d.hsa}, runpath: d.runpath})},
		{name: d.by("rocm-smi", "4.1", ""), depends: d.by("python", "3.5", "python3"), files: smiCommand},
		{name: d.by("rocm_smi_lib64", "3.0", "rocm-smi-lib64", "4.1", "rocm-smi-lib"), depends: d.by("", "4.1", "python3"),
			files: files(library(d.by("rocm_smi/lib", "5.2", "lib"), d.smi), when(d.since("4.1"), smiCommand),
				when(d.since("3.5") && !d.since("5.2"), link("lib/"+d.smi.soname, "../rocm_smi/lib/"+d.smi.soname),
					link("lib/librocm_smi64.so", d.smi.soname)))},
		{name: d.by("", "5.7", "amd-smi-lib"), depends: "python3",
			files: files(d.tool("bin/amd-smi"), library("lib", stub("libamd_smi.so.24")))},
	}
}

// openCLLoader follows icd_linux.c in the history of ROCm-OpenCL-Runtime.
//
// Until 3.3 there were two. AMD's internal copy read OPENCL_VENDOR_PATH. The public tags built Khronos's, which read no
// variable until 2.7 and OCL_ICD_VENDORS from 2.8. The source does not show which of them AMD's packages hold, so the
// stand-in is the one that a usual environment does not reach. From 3.5 there is only Khronos's.
func (d radeon) openCLLoader() elf {
	return elf{source: "loader", soname: "libOpenCL.so.1", macros: strings.Fields(d.by(`SEPARATOR=""`,
		"2.8", `SEPARATOR="/" VENDORS_VARIABLE="OPENCL_VENDOR_PATH"`,
		"3.5", `SEPARATOR="" VENDORS_VARIABLE="OCL_ICD_VENDORS" FILES_VARIABLE="OCL_ICD_FILENAMES"`))}
}

func (d radeon) openCL() []pkg {
	driver := elf{source: "opencl", soname: "libamdocl64.so", needs: []elf{d.hsa}, runpath: d.runpath}
	driver.loads = strings.Fields(d.by("", "3.0", "libamd_comgr.so", "3.5", d.comgr.soname))
	loader := program(d.openCLLibrary+"/libOpenCL.so.1", d.openCLLoader())
	loaderPackage := d.by("", "5.0", "rocm-ocl-icd", "6.1", "rocm-opencl-icd-loader", "6.3", "")
	return []pkg{
		{name: "rocm-opencl",
			depends: d.by("hsa-rocr-dev, hsa-ext-rocr-dev", "3.0", "hsa-rocr-dev", "3.5",
				"libelf-dev, comgr, "+d.hsaPackage()) + ", " + loaderPackage,
			files: files(library(d.openCLLibrary, driver), when(!d.since("5.0"), loader),
				program(d.by("opencl/bin/x86_64", "3.5", "opencl/bin", "5.2", "bin")+"/clinfo",
					elf{source: "clinfo", runpath: d.runpath}),
				when(!d.since("3.0"), d.tool("opencl/bin/x86_64/clang"), d.tool("opencl/bin/x86_64/ld.lld")),
				when(d.since("6.0"), text("/etc/OpenCL/vendors/amdocl64.icd", "libamdocl64.so\n"),
					text("/etc/ld.so.conf.d/10-rocm-opencl.conf", d.root+"/lib\n")))},
		{name: loaderPackage, files: loader},
		{name: "rocm-opencl-dev", depends: d.by("rocm-opencl", "3.5", "mesa-common-dev, rocm-opencl"),
			files: text(d.by("opencl/include", "5.2", "include")+"/CL/cl.h", "\n")},
		{name: d.by("rocm-clang-ocl", "6.2", ""), depends: "rocm-opencl-dev", files: text("bin/clang-ocl", "#!/bin/sh\n")},
	}
}

func (d radeon) compiler() []pkg {
	const perlModules = ", libfile-basedir-perl, libfile-copy-recursive-perl, libfile-listing-perl, libfile-which-perl"
	headers := "libstdc++-5-dev | libstdc++-7-dev, libgcc-5-dev | libgcc-7-dev"
	if d.since("5.3") {
		headers = "libstdc++-5-dev | libstdc++-7-dev | libstdc++-11-dev, libgcc-5-dev | libgcc-7-dev | libgcc-11-dev"
	}
	bin, hcc := d.llvmDir+"/bin/", d.by("clang-9", "2.8", "clang-10")
	return []pkg{
		{name: d.by("hcc", "3.5", ""),
			depends: "coreutils, g++-multilib, gcc-multilib, findutils, libelf1, libpci3, file, hsa-rocr-dev, " +
				"hsa-ext-rocr-dev, rocm-utils" + d.by("", "3.1", perlModules),
			files: files(d.clang("hcc/bin/"+hcc, stub("libtinfo.so.5")), link("hcc/bin/hcc", hcc), link("hcc/bin/clang", hcc),
				d.tool("hcc/bin/hcc-config"), text("hcc/include/hc.hpp", "\n"), text("hcc/rocdl/lib/ocml.amdgcn.bc", "BC"),
				library("hcc/lib", stub("libhc_am.so.3")), text("hcc/lib/cmake/hcc/hcc-config.cmake", "\n"))},
		{name: d.llvmPackage(), depends: d.by("", "5.0", "python, ", "5.3", "python3, ") + "libc6, libstdc++6, " + headers,
			files: files(d.clang(bin+"clang"), link(bin+"clang++", "clang"),
				d.tool(bin+"lld", stubs(d.by("", "7.0", "libxml2.so.2"))...), link(bin+"ld.lld", "lld"),
				when(d.since("4.5"), link(bin+"amdclang", "clang"), link(bin+"amdclang++", "clang")),
				when(d.since("6.0"), link("llvm", d.llvmDir)))},
		{name: d.by("", "3.0", "aomp-amdgpu", "3.9", "openmp-extras", "5.3", "openmp-extras-runtime"),
			depends: d.by("", "3.9", headers),
			files:   library(d.by("aomp", "3.9", d.llvmDir)+"/lib", stub("libomptarget.so"))},
		{name: d.by("", "5.3", "openmp-extras-dev"), depends: "openmp-extras-runtime, rocm-llvm",
			files: text(d.llvmDir+"/include/omp.h", "\n")},
		{name: "rocm-cmake", files: text("share/rocm/cmake/ROCMConfig.cmake", "\n")},
	}
}

// hipcc is a script that finds its parts as the real one of that era does: by variables, or else in /opt/rocm.
func hipcc(r release) string {
	return "#!" + r.by("/usr/bin/perl", "6.2", "/usr/bin/env perl") + "\n" +
		r.by("", "4.3", "use File::Which;\n", "6.2", "") + `
$rocm = $ENV{ROCM_PATH} // "/opt/rocm";
$hip = $ENV{HIP_PATH} // "$rocm/hip";
$compiler = ` + r.by(`($ENV{HCC_HOME} // "/opt/rocm/hcc") . "/bin/hcc"`, "3.5", `"$rocm/llvm/bin/clang"`, "7.9",
		`"$rocm/lib/llvm/bin/clang"`) + `;
for ("$hip/include/hip/hip_runtime.h", "$rocm/.info/version", "$rocm/` + r.by("lib/ocml.amdgcn.bc", "3.9",
		"amdgcn/bitcode/ocml.bc") + `") {
	-e or die "hipcc: no $_\n";
}
` + r.by(`unshift @ARGV, "-I$hip/include" if @ARGV;
push @ARGV, "-Wl,--no-as-needed,--rpath=$hip/lib", "-L$ENV{HSA_PATH}/lib", "-lhsa-runtime64" if @ARGV;
`, "3.5", "") + `exec $compiler, @ARGV or die "hipcc: no $compiler\n";
`
}

func (d radeon) hipPackages() []pkg {
	driver := files(text(d.hipDir+"/bin/hipcc", hipcc(d.release)),
		text(d.hipDir+"/bin/hipconfig", "#!/bin/sh\necho \"$HIP_PATH\"\n"))
	pinned := d.hipHeaders() + " (=)"
	earlierHIP := program("lib/libamdhip64.so.5", elf{source: "empty", soname: "libamdhip64.so.5", needs: d.hip.needs})
	return []pkg{
		{name: d.hipHeaders(), provides: d.by("", "3.1", "hip_base", "4.5", "hip-base"),
			depends: d.by("perl (>= 5.0)", "4.3",
				"perl (>= 5.0), liburi-encode-perl, libfile-basedir-perl, libfile-which-perl, file", "6.2",
				"hip-runtime-amd"),
			files: files(when(!d.since("5.6"), driver), text(d.hipDir+"/include/hip/hip_runtime.h",
				d.by("#define __noinline__ __attribute__((noinline))\n", "5.3", "\n")),
				text(d.hipDir+"/bin/.hipVersion", "HIP_VERSION_MAJOR=0\n"))},
		{name: d.by("", "5.6", "hipcc"), depends: d.by("perl (>= 5.0), libfile-which-perl, ", "6.2", "") +
			"hip-dev, rocm-llvm, rocm-core", files: driver},
		{name: d.hipPackage(), provides: d.by("", "3.1", "hip_hcc", "3.5", "", "4.5", "hip-rocclr"),
			depends: d.by(pinned+", hcc (=), comgr (>= 1.1)", "3.5", pinned+", hsa-rocr-dev, rocminfo, comgr, llvm-amdgpu",
				"4.5", "hsa-rocr-dev, rocminfo, comgr, rocm-llvm", "5.6",
				"hsa-rocr-dev, rocminfo, comgr, rocm-llvm, hipcc", "6.2",
				"hsa-rocr, rocminfo, comgr, rocprofiler-register"),
			files: files(library(d.hipDir+"/lib", d.hip), when(d.since("6.0") && !d.since("6.2"), earlierHIP),
				text(d.hipDir+"/lib/cmake/hip/hip-config.cmake", "\n"),
				text(d.hipDir+"/lib/cmake/hip/hip-targets.cmake", d.by(`set(_IMPORT_PREFIX "/opt/rocm/hip")`+"\n"+
					`set(HSA_INCLUDE "/opt/rocm/hsa/include")`, "3.0", "")+"\n"))},
		{name: d.by("hip_doc", "3.0", "hip-doc"), depends: pinned, files: text("share/doc/hip/index.html", "\n")},
		{name: d.by("hip_samples", "3.0", "hip-samples"), depends: pinned,
			files: text("share/hip/samples/square.cpp", "\n")},
		{name: d.by("hip_nvcc", "3.0", "hip-nvcc", "4.5", "hip-runtime-nvidia"), depends: pinned + ", cuda (>= 7.5)",
			files: text("share/hip/for-cuda", "\n")},
		{name: d.by("", "6.0", "hipcc-nvidia"), conflicts: "hipcc", depends: "hip-dev",
			files: text("share/hip/hipcc-for-cuda", "\n")},
	}
}
