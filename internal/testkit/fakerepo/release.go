package fakerepo

import (
	"fmt"
	"strings"
)

// Releases returns AMD's apt repositories of some releases from 5.6 to 7.2, for
// World.ServeAMD. Their packages are those of ReleasePackages.
func Releases(key *Key, versions ...string) Site {
	site := Site{}
	for _, version := range versions {
		site.Mount("", Release(key, version, ReleasePackages(version)))
	}
	return site
}

// Release returns a repository at the path of AMD's release, with the suites of every Debian.
func Release(key *Key, version string, packages []Package) Site {
	site := Site{}
	for _, suite := range []string{"focal", "jammy", "noble"} {
		site.Mount(ReleaseDir(version), Apt{Suite: suite, Packages: packages, Key: key}.Site())
	}
	return site
}

// ReleaseDir is the path of a release's repository in a site.
func ReleaseDir(version string) string {
	return "repo.radeon.com/rocm/apt/" + strings.TrimSuffix(version, ".0")
}

// ReleasePackages returns tiny packages that need nothing of the host. The commands
// hipcc, rocminfo and rocm-smi are scripts that print their name and the version.
// rocblas has kernel files for gfx906, gfx90a and gfx1100.
func ReleasePackages(version string) []Package {
	file := func(name, data string) Entry { return File("./opt/rocm-"+version+"/"+name, data) }
	command := func(name string) Entry {
		return file("bin/"+name, fmt.Sprintf("#!/bin/sh\necho %s %s\n", name, version))
	}
	library := func(name string) Entry { return file("lib/"+name, name+" "+version) }
	kernels := func(gpu string) Entry { return file("lib/rocblas/library/TensileLibrary_lazy_"+gpu+".dat", gpu) }
	packages := []Package{
		{Name: "rocm-core", Files: []Entry{file(".info/version", version+"-1\n")}},
		{Name: "hsa-rocr", Depends: "rocm-core", Files: []Entry{library("libhsa-runtime64.so.1")}},
		{Name: "comgr", Files: []Entry{library("libamd_comgr.so.2"), library("libamd_comgr.so.3")}},
		{Name: "hip-runtime-amd", Depends: "hsa-rocr, comgr", Files: []Entry{library("libamdhip64.so")}},
		{Name: "rocminfo", Depends: "hsa-rocr", Files: []Entry{command("rocminfo")}},
		{Name: "rocm-smi-lib", Files: []Entry{command("rocm-smi"), library("librocm_smi64.so")}},
		{Name: "rocm-opencl", Depends: "hsa-rocr, comgr", Files: []Entry{library("libamdocl64.so")}},
		{Name: "rocm-llvm", Files: []Entry{file("lib/llvm/bin/clang", "#!/bin/sh\n")}},
		{Name: "rocm-device-libs", Files: []Entry{file("amdgcn/bitcode/ocml.bc", "bitcode")}},
		{Name: "hip-dev", Depends: "hip-runtime-amd", Files: []Entry{file("include/hip/hip_runtime.h", "// "+version)}},
		{Name: "hipcc", Depends: "hip-dev, rocm-llvm", Files: []Entry{command("hipcc")}},
		{Name: "rocblas", Depends: "hip-runtime-amd", Files: []Entry{library("librocblas.so"), kernels("gfx906"), kernels("gfx90a"), kernels("gfx1100")}},
		{Name: "miopen-hip", Depends: "rocblas", Files: []Entry{library("libMIOpen.so")}},
	}
	for i := range packages {
		packages[i].Version = version + "-1"
	}
	return packages
}
