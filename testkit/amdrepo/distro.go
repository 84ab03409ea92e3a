package amdrepo

var distroSigner = signer{DistroKey, "20250101"}

// DistroRPM is the part of an rpm distro's repository that ROCm needs. Its packages and index are signed.
func DistroRPM() Repository {
	style := rpmStyle{payload: "w1.zstdio", signsPackages: true, signsList: true, by: distroSigner}
	return rpmRepository("https://distro.example/9/x86_64", "", style, rpmDistro())
}

// DistroApt is the same for Debian 12, in the suite bookworm. Like the real one it has
// no python and no libstdc++-7-dev, and a rocminfo whose version sorts above AMD's.
func DistroApt() Repository {
	return aptRepository("https://distro.example/debian", "", "bookworm", distroSigner, aptDistro())
}

func emptyLibraries(dir, sonames string) (all []file) {
	for _, e := range stubs(sonames) {
		all = files(all, library(dir, e))
	}
	return all
}

func emptyCommand(name string) []file { return text("/usr/bin/"+name, "#!/bin/sh\n") }

func aptDistro() contents {
	module := func(name string) []file { return text("/usr/share/perl5/"+name+".pm", "1;\n") }
	return contents{release: releaseOf("12"), packages: present([]pkg{
		{name: "libtinfo5", files: emptyLibraries("/lib/x86_64-linux-gnu", "libtinfo.so.5")},
		{name: "libncurses5", depends: "libtinfo5 (=)", files: emptyLibraries("/lib/x86_64-linux-gnu", "libncurses.so.5")},
		{name: "libpci3", files: emptyLibraries(hostLibraries, "libpci.so.3")},
		{name: "libnuma1", files: emptyLibraries(hostLibraries, "libnuma.so.1")},
		{name: "libelf1", files: emptyLibraries(hostLibraries, "libelf.so.1")},
		{name: "libdrm-dev", files: text("/usr/include/libdrm/drm.h", "\n")},
		{name: "libstdc++-11-dev", files: files(text("/usr/include/c++/11/cmath", "\n"),
			text("/usr/lib/gcc/x86_64-linux-gnu/11/libstdc++.a", "\n"))},
		{name: "libcholmod3", depends: "libsuitesparseconfig5", files: emptyLibraries(hostLibraries, "libcholmod.so.3")},
		{name: "libsuitesparseconfig5", files: emptyLibraries(hostLibraries, "libsuitesparseconfig.so.5")},
		{name: "libfile-which-perl", files: module("File/Which")},
		{name: "libfile-basedir-perl", files: module("File/BaseDir")},
		{name: "libfile-listing-perl", files: module("File/Listing")},
		{name: "libfile-copy-recursive-perl", files: module("File/Copy/Recursive")},
		{name: "liburi-encode-perl", files: module("URI/Encode")},
		{name: "kmod", files: emptyCommand("lsmod")}, {name: "pciutils", files: emptyCommand("lspci")},
		{name: "file", files: emptyCommand("file")},
		{name: "rocminfo", files: emptyCommand("rocminfo")},
	}, "6.4-4")}
}

func rpmDistro() contents {
	const dir = "/usr/lib64"
	return contents{release: releaseOf("9.4"), packages: present([]pkg{
		{name: "glibc", provides: "rtld(GNU_HASH)", files: []file{
			{path: "/usr/lib64/libc.so.6", copyOf: hostLibraries + "libc.so.6"},
			{path: "/usr/lib64/ld-linux-x86-64.so.2", copyOf: hostLibraries + "ld-linux-x86-64.so.2"},
		}},
		{name: "ncurses-compat-libs", files: emptyLibraries(dir, "libtinfo.so.5 libncurses.so.5")},
		{name: "ncurses-libs", files: emptyLibraries(dir, "libtinfo.so.6")},
		{name: "numactl-libs", files: emptyLibraries(dir, "libnuma.so.1")},
		{name: "pciutils-libs", files: emptyLibraries(dir, "libpci.so.3")},
		{name: "elfutils-libelf", files: emptyLibraries(dir, "libelf.so.1")},
		{name: "libdrm", files: emptyLibraries(dir, "libdrm.so.2 libdrm_amdgpu.so.1")},
		{name: "libdrm-devel", depends: "libdrm", files: text("/usr/include/libdrm/drm.h", "\n")},
		{name: "libxml2", files: emptyLibraries(dir, "libxml2.so.2")},
		{name: "libatomic", files: emptyLibraries(dir, "libatomic.so.1")},
		{name: "libquadmath", files: emptyLibraries(dir, "libquadmath.so.0")},
		{name: "ocl-icd", files: []file{{path: "/usr/lib64/libOpenCL.so.1", copyOf: hostLoader}}},
		{name: "libstdc++-devel", files: text("/usr/include/c++/11/vector", "\n")},
		{name: "perl-File-Which", provides: "perl(File::Which)",
			files: text("/usr/share/perl5/vendor_perl/File/Which.pm", "1;\n")},
		{name: "perl", files: emptyCommand("perl")}, {name: "python3", files: emptyCommand("python3")},
		{name: "file", files: emptyCommand("file")},
		{name: "kmod", files: emptyCommand("lsmod")}, {name: "pciutils", files: emptyCommand("lspci")},
	}, "6.2-10.el9")}
}
