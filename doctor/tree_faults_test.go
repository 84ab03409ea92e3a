package doctor

import (
	"strings"
	"testing"

	"rocmup/doctor/checks"
	"rocmup/doctor/facts"
	"rocmup/testkit/fakeelf"
)

// changed is ROCm 6.2.4 with one file replaced.
func changed(path string, file elf) func(machine) {
	return func(m machine) { m.ROCm("", "6.2.4", 18); m.Write(path, file.String()) }
}

func comgrNeeding(soname string) func(machine) {
	return changed("lib/libamd_comgr.so.2", elf{Soname: "libamd_comgr.so.2", Needed: []string{soname}})
}

func on(id, version, glibc string) func(machine) {
	return with(func(m machine) { m.Distro(id, version, glibc) })
}

func TestLibraryFaults(t *testing.T) {
	library := []string{"error missing-library"}
	needsGlibc238 := changed("lib/libamd_comgr.so.2", elf{Soname: "libamd_comgr.so.2", Needed: []string{"libc.so.6"},
		Requires: map[string][]string{"libc.so.6": {"GLIBC_2.2.5", "GLIBC_2.38"}}})
	runScenarios(t, []scenario{
		{name: "on Debian 12", machine: radeon6800, tree: comgrNeeding("libtinfo.so.5"), want: library,
			says: []string{"sudo apt install libtinfo5"}},
		{name: "on Debian 13", machine: on("debian", "13", "2.41"), tree: comgrNeeding("libtinfo.so.5"), want: library,
			says: []string{"earlier release"}, omits: []string{"apt install"}},
		{name: "on openSUSE", machine: on("opensuse-leap", "15.6", "2.38"), tree: comgrNeeding("libtinfo.so.5"),
			want: library, says: []string{"sudo zypper install libncurses5"}},
		{name: "on Arch", machine: on("arch", "", "2.42"), tree: comgrNeeding("libtinfo.so.5"), want: library,
			says: []string{"ncurses5-compat-libs"}},
		{name: "on an unknown distro", machine: on("other", "1", "2.40"), tree: comgrNeeding("libtinfo.so.5"),
			want: library, says: []string{"# install the package that has libtinfo.so.5"}},
		{name: "a name from a file stays text", machine: on("fedora", "42", "2.41"), tree: comgrNeeding("lib$(x)'\n;.so"),
			want: library, says: []string{`dnf install 'lib$(x)'\''\n;.so'`}},
		{name: "only for another processor", machine: with(func(m machine) {
			m.Write("/usr/lib/libtinfo.so.5", elf{Soname: "libtinfo.so.5", Machine: 3}.String())
		}), tree: comgrNeeding("libtinfo.so.5"), want: library},
		{name: "cut off", machine: radeon6800, want: library, says: []string{"libhsakmt.so.1 is damaged"},
			tree: func(m machine) {
				m.ROCm("", "6.2.4", 18)
				m.Write("lib/libhsakmt.so.1", elf{Soname: "libhsakmt.so.1"}.String()[:300])
			}},
		{name: "of an optional tool", machine: radeon6800, tree: changed("bin/rocgdb",
			elf{Needed: []string{"libpython3.8.so.1.0"}}), want: []string{"warning missing-library"}},
		{name: "a program for another release", machine: radeon6800, tree: release("5.7.1", 17),
			binary: program(elf{Needed: []string{"libamdhip64.so.6"}}), want: library, says: []string{"has libamdhip64.so.5"}},
		{name: "a program and no ROCm", machine: radeon6800, binary: program(elf{Needed: []string{"libamdhip64.so.6"}}),
			want: library, says: []string{"rocmup install"}},
		{name: "SMI, opened by OpenCL", machine: radeon6800,
			tree: changed("lib/libamdocl64.so", elf{Soname: "libamdocl64.so", Texts: []string{"librocm_smi64.so.1"}}),
			want: []string{"error missing-component"}, says: []string{"--with smi"}},
		{name: "comgr, in a tree of empty files", want: []string{"error missing-component"}, machine: with(func(m machine) {
			m.Write(opt+"/.info/version", "6.2.4")
			m.Write(opt+"/lib/libamdhip64.so.6", "")
		})},
		{name: "glibc too old for the files", machine: radeon6800, tree: needsGlibc238,
			want: []string{"error host-incompatible"}, says: []string{"needs glibc 2.38, but the machine has 2.36"}},
		{name: "glibc too old for the release", machine: on("centos", "7", "2.17"), release: "7.0.0",
			want: []string{"error host-incompatible"}, says: []string{"has 2.17", "rocmup install 6.2"}},
		{
			name: "glibc too new for HIP", machine: on("debian", "13", "2.41"), want: []string{"warning host-incompatible"},
			tree: changed("lib/libamdhip64.so.5", elf{Soname: "libamdhip64.so.5", ExecutableStack: true}),
		},
	})
}

func TestWhatIsNoLongerThere(t *testing.T) {
	for says, lose := range map[string]func(*Request){
		"directory of mine is gone": func(r *Request) { r.Toolchain.Prefix += "/gone" },
		"has lost hipify":           func(r *Request) { r.Toolchain.Layout.Commands["hipify"] = "bin/hipify" },
		"ICD file is gone":          func(r *Request) { r.Toolchain.OpenCLVendors = t.TempDir() },
		"rocmup sync":               func(r *Request) { r.Unmet.Locked, r.Unmet.Summary = true, "6.4 is not installed" },
		"neither PyTorch nor JAX":   func(r *Request) { r.Python = "/srv/venv" },
		"there is no GCC":           nil,
	} {
		request := scenario{
			machine: withPackages(radeon6800, nil), tree: func(m machine) { m.ROCm("", "6.2.4", 18); m.OpenCL("") },
		}.request(t)
		if lose != nil {
			lose(&request)
		}
		gathered, err := facts.Read(facts.Request(request), nil)
		if err != nil {
			t.Fatal(err)
		}
		gathered.Known.NoHeaders = lose == nil // Only a live machine can be known to have none.
		findings := checks.Run(gathered, checks.All...).Findings()
		if noteCauses(t, findings); len(findings) != 1 || !strings.Contains(printed(findings), says) {
			t.Errorf("want only %q, got:\n%s", says, printed(findings))
		}
	}
}

func TestMixtures(t *testing.T) {
	mixed, stale, icd := []string{"warning mixed-installs"}, []string{"warning stale-variable"}, []string{"warning opencl-icd"}
	wheel := func(search elf) func(machine) {
		return func(m machine) {
			search.Soname, search.Needed = "libtorch_hip.so", []string{"libamdhip64.so.5"}
			m.Write("/app/program", search.String())
			m.Write("/app/libamdhip64.so.5",
				elf{Soname: "libamdhip64.so.5", Needed: []string{"libhsa-runtime64.so.1"}}.String())
		}
	}
	system := func(change func(machine)) func(machine) {
		return with(func(m machine) { m.ROCm(opt, "6.2.4", 18); m.OpenCL(opt); change(m) })
	}
	runScenarios(t, []scenario{
		{name: "the toolchain displaces a wheel's copy", machine: radeon6800, tree: release("6.2.4", 18),
			binary: wheel(elf{RunPath: "$ORIGIN"}), want: mixed, says: []string{"bundled copy", "library_path = false"}},
		{name: "a wheel's HIP on the toolchain's HSA", machine: radeon6800, tree: release("6.2.4", 18),
			binary: wheel(elf{RPath: "$ORIGIN"}), want: mixed, says: []string{"would be loaded with"}},
		{name: "another release on the library path", tree: release("6.2.4", 18), want: mixed,
			says: []string{"export LD_LIBRARY_PATH=/srv/lib"}, machine: with(func(m machine) {
				m.ROCm("/opt/rocm-5.7.1", "5.7.1", 17)
				m.Setenv("LD_LIBRARY_PATH=/opt/rocm-5.7.1/lib:/srv/lib")
			})},
		{name: "the distro's runtime outranks the system's", machine: system(func(m machine) {
			m.Write(libDir+"/libhsa-runtime64.so.1", "")
		}), want: mixed, says: []string{"export LD_LIBRARY_PATH=/opt/rocm/lib"}},
		{name: "the distro's packages among AMD's", machine: with(func(m machine) {
			dpkg(m, "rocminfo 5.0.0-1", "hsa-rocr 1.7.0.50400-72~22.04")
		}), want: mixed, says: []string{"from 5.4 and from the distro"}},
		{name: "two apt repositories", want: []string{"warning mixed-repositories"}, omits: []string{"hunter2"},
			machine: with(func(m machine) {
				m.Distro("ubuntu", "20.04", "2.31")
				m.Write("/etc/apt/sources.list", "deb https://repo.radeon.com/rocm/apt/debian/ xenial main\n")
				m.Write("/etc/apt/sources.list.d/a.sources",
					"Types: deb\nURIs: https://me:hunter2@mirror.example/rocm/apt/5.7\nSuites: focal\nComponents: main\n")
			})},
		{name: "the old and the new kind of repository", want: []string{"warning mixed-repositories"},
			machine: with(func(m machine) {
				m.Distro("rhel", "9.4", "2.34")
				m.Write("/etc/yum.repos.d/a.repo",
					"[a]\nbaseurl=https://repo.radeon.com/rocm/el9/7.2/main\n[b]\nbaseurl=https://repo.amd.com/rocm/packages/rhel9\n")
			})},
		{name: "ROCM_HOME of another release", machine: withEnv("ROCM_HOME=/opt/rocm-5.7.1"), tree: release("6.2.4", 18),
			want: stale, says: []string{"unset ROCM_HOME"}},
		{name: "ROCM_PATH one directory too high", machine: system(func(m machine) { m.Setenv("ROCM_PATH=/opt") }),
			want: stale, says: []string{"export ROCM_PATH=/opt/rocm"}},
		{name: "ROCM_PATH one directory too low",
			machine: system(func(m machine) { m.Setenv("ROCM_PATH=/opt/rocm/bin") }), want: stale},
		{name: "HIP_PATH of what is gone",
			machine: with(func(m machine) { m.Dir("/opt"); m.Setenv("HIP_PATH=/opt/rocm/hip") }), want: stale},
		{name: "a dangling ICD file", machine: with(func(m machine) {
			m.Write("/etc/OpenCL/vendors/amdocl64_30000.icd", "libamdocl64.so\n")
		}), tree: release("6.2.4", 18), want: icd, says: []string{"sudo rm "}},
		{name: "no ICD file", machine: system(func(m machine) { m.Remove("/etc/OpenCL") }), want: icd,
			says: []string{"echo /opt/rocm/lib/libamdocl64.so | sudo tee"}},
		{name: "two ICD files", machine: system(func(m machine) {
			m.Write("/etc/OpenCL/vendors/amdocl64_60204.icd", opt+"/lib/libamdocl64.so\r\n")
		}), want: icd, says: []string{"more than once"}},
		{name: "a list in OCL_ICD_VENDORS", machine: withEnv("OCL_ICD_VENDORS=/a:/b"), want: icd},
	})
}

func TestCompilerFaults(t *testing.T) {
	gccs := func(id, triple string) func(machine) {
		return with(func(m machine) {
			m.Distro(id, "", "2.35")
			m.Write("/usr/lib/gcc/"+triple+"/9/crtbegin.o", "")
			m.Write("/usr/lib/gcc/"+triple+"/12/crtbegin.o", "")
			m.Dir("/usr/include/c++/9")
		})
	}
	noCode := []string{"error no-code-for-gpu"}
	runScenarios(t, []scenario{
		{name: "the newest GCC has no headers", machine: gccs("ubuntu", "x86_64-linux-gnu"), tree: release("6.2.4", 18),
			message: "fatal error: 'cmath' file not found", want: []string{"error cxx-headers"},
			says: []string{"sudo apt install libstdc++-12-dev"}},
		{name: "the same with no toolchain, on Fedora", machine: gccs("fedora", "x86_64-redhat-linux"),
			want: []string{"warning cxx-headers"}, says: []string{"sudo dnf install gcc-c++"}},
		{name: "a target that clang does not know", machine: withEnv("HCC_AMDGPU_TARGET=gfx1201"),
			tree: release("5.7.1", 17), want: []string{"error compiler-too-old"}},
		{name: "newer bitcode through a variable", tree: release("5.4.0", 15), want: []string{"error bitcode-mismatch",
			"warning stale-variable"}, says: []string{"unset HIP_DEVICE_LIB_PATH"}, machine: with(func(m machine) {
			m.Write("/srv/bitcode/ocml.bc", fakeelf.Bitcode("LLVM17.0.0-rc1"))
			m.Setenv("HIP_DEVICE_LIB_PATH=/srv/bitcode")
		})},
		{name: "a release that is not installed, and a program's LLVM", machine: radeon6800, release: "5.7.1",
			binary: program(elf{Texts: []string{"LLVM 15.0.7"}}), want: []string{"error bitcode-mismatch"}},
		{name: "code for ECC off", machine: mi100, binary: builtFor("gfx908:sramecc-"), want: noCode},
		{name: "code for xnack on", machine: mi100, binary: builtFor("gfx908:xnack+"), want: noCode,
			says: []string{"export HSA_XNACK=1"}},
		{name: "generic code before 6.4", machine: radeon7900, release: "6.2.4", binary: builtFor("gfx11-generic"),
			want: noCode},
		{name: "code that an override makes useless", machine: func(m machine) {
			m.GPU(0x73ef, 100302)
			m.Setenv("HSA_OVERRIDE_GFX_VERSION=10.3.0")
		}, binary: builtFor("gfx1032"), want: noCode, says: []string{"unset HSA_OVERRIDE"}},
		{name: "no code for the integrated GPU", machine: with(func(m machine) { m.GPU(0x164e, 100306) }),
			binary: builtFor("gfx1030"), want: []string{"warning no-code-for-gpu", "warning integrated-gpu"}},
		{name: "a kpack file is absent", machine: radeon7900, want: noCode,
			says: []string{"gfx942", "blas_lib_@GFXARCH@.kpack"}, binary: func(m machine) {
				reference := "\x81\xb2kpack_search_paths\x91\xd9\x22../.kpack/blas_lib_@GFXARCH@.kpack"
				m.Write("/app/program", elf{Sections: map[string][]byte{".hip_fatbin": make([]byte, 64),
					".rocm_kpack_ref": []byte(reference)}}.String())
				m.Write("/.kpack/blas_lib_gfx942.kpack", "KPAK")
				m.Write("/.kpack/fft_lib_gfx1100.kpack", "KPAK")
			}},
	})
}

func TestApplicationsOwnLibraries(t *testing.T) {
	needsNewer := changed("lib/libhsa-runtime64.so.1", elf{Soname: "libhsa-runtime64.so.1",
		Needed: []string{"libstdc++.so.6"}, Requires: map[string][]string{"libstdc++.so.6": {"GLIBCXX_3.4.30"}}})
	olderCopy := func(variable string) func(machine) {
		return with(func(m machine) {
			m.Write(libDir+"/libstdc++.so.6", elf{Soname: "libstdc++.so.6", Defines: []string{"GLIBCXX_3.4.30"}}.String())
			m.Write("/srv/lib/libstdc++.so.6", elf{Soname: "libstdc++.so.6", Defines: []string{"GLIBCXX_3.4.29"}}.String())
			m.Setenv(variable)
		})
	}
	ownRuntime := func(device string) func(machine) {
		return func(m machine) {
			m.Write("/app/program", elf{Needed: []string{"libhsa-runtime64.so"}, RPath: "$ORIGIN/../lib"}.String())
			m.Write("/lib/libhsa-runtime64.so", elf{Soname: "libhsa-runtime64.so", Texts: []string{device}}.String())
		}
	}
	runScenarios(t, []scenario{
		{name: "conda's libstdc++ under the toolchain", machine: olderCopy("CONDA_PREFIX=/srv"), tree: needsNewer,
			want: []string{"warning missing-library"}, says: []string{"conda install"}},
		{name: "an old libstdc++ on the library path", machine: olderCopy("LD_LIBRARY_PATH=/srv/lib"), tree: needsNewer,
			want: []string{"error missing-library"}, says: []string{"LD_PRELOAD=" + libDir}},
		{name: "its own runtime under WSL", machine: wsl, binary: ownRuntime("/dev/kfd"),
			want: []string{"error mixed-installs"}},
		{name: "its own runtime for WSL", machine: wsl, binary: ownRuntime("libdxcore.so")},
		{name: "its own runtime beside a toolchain", machine: radeon6800, tree: release("6.2.4", 18),
			binary: ownRuntime("/dev/kfd"), want: []string{"warning mixed-installs"}},
	})
	t.Run("the same with library_path = false", func(t *testing.T) {
		request := scenario{machine: radeon6800, tree: release("6.2.4", 18), binary: ownRuntime("/dev/kfd")}.request(t)
		request.OwnLibraryPath = true
		scenario{}.check(t, examine(t, request).Findings)
	})
}
