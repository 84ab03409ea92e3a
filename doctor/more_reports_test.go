package doctor

import (
	"slices"
	"testing"

	"rocmup/machine/host"
	"rocmup/testkit/wheelindex"
)

// hostOf is a distro with a running kernel and one GPU.
func hostOf(id, release, glibc, kernel string, device uint16, gfx int, then ...func(machine)) func(machine) {
	return func(m machine) {
		m.Distro(id, release, glibc)
		m.Write("/proc/sys/kernel/osrelease", kernel+"\n")
		m.GPU(device, gfx)
		for _, change := range then {
			change(m)
		}
	}
}

// installed puts a release under /opt as AMD's packages do.
func installed(version string, llvm int) func(machine) {
	return func(m machine) {
		m.ROCm(opt+"-"+version, version, llvm)
		m.Link(opt, "rocm-"+version)
	}
}

// ubuntuOnWSL has no GPU of its own, only WSL's device.
func ubuntuOnWSL(release, glibc string, then ...func(machine)) func(machine) {
	return func(m machine) {
		m.Distro("ubuntu", release, glibc)
		wsl(m)
		for _, change := range then {
			change(m)
		}
	}
}

// darktableOn has darktable, and a release with its OpenCL in /opt/rocm.
func darktableOn(version string, llvm int) func(machine) {
	return func(m machine) {
		m.ROCm(opt, version, llvm)
		m.OpenCL(opt)
		m.Write("/usr/bin/darktable", "")
	}
}

func venv(all ...packages) func(machine) {
	return withPackages(func(machine) {}, slices.Concat(all...))
}

func halfConfigured(name, version string) func(machine) {
	return writing(host.DpkgStatus,
		"Package: "+name+"\nStatus: install ok half-configured\nArchitecture: all\nVersion: "+version+"\n\n")
}

// The cases are made as those of TestLaterReports are.
func TestMoreReports(t *testing.T) {
	wheelGPUs := []string{"gfx900", "gfx906", "gfx908", "gfx90a", "gfx1030", "gfx1100"}
	runLogCases(t, []logCase{
		{
			name:      "ROCm/legacy-rocm-build#1331: the ICD file names a release that is gone",
			confirmed: true, says: "sudo tee /etc/OpenCL/vendors/amdocl64_30100.icd",
			machine: hostOf("ubuntu", "20.04", "2.31", "5.4.0-56-generic", 0x66af, 90006, installed("3.10.0", 12),
				func(m machine) {
					m.OpenCL(opt + "-3.10.0")
					m.Write(host.VendorsDir+"/amdocl64_30100.icd", "/opt/rocm-3.1.0/opencl/lib/x86_64/libamdocl64.so\n")
				}),
			log: "dlerror: /opt/rocm-3.1.0/opencl/lib/x86_64/libamdocl64.so: cannot open shared object file: No such file or directory",
		},
		{
			name:      "ggml-org/llama.cpp#25807: the loader does not know ROCm's directory",
			confirmed: true, says: "LD_LIBRARY_PATH=/opt/rocm/lib",
			machine: hostOf("ubuntu", "26.04", "2.43", "7.0.0-14-generic", 0x744c, 110000, func(m machine) {
				m.ROCm(opt+"/core-7.14", "7.14.0", 23)
				m.Link(opt+"/lib", "core-7.14/lib")
				m.Link(opt+"/bin", "core-7.14/bin")
				m.Write(opt+"/core-7.14/lib/libhipblas.so.3", elf{Soname: "libhipblas.so.3"}.String())
			}),
			log: "llama-server: error while loading shared libraries: libhipblas.so.3: cannot open shared object file: No such file or directory",
		},
		{
			name:      "ROCm/legacy-rocm-build#2378: apt prefers Ubuntu's package",
			confirmed: true, says: "Pin-Priority",
			machine: hostOf("ubuntu", "22.04", "2.35", "6.2.0-26-generic", 0x73bf, 100300,
				writing("/etc/apt/sources.list.d/rocm.list", "deb https://repo.radeon.com/rocm/apt/5.6 jammy main\n")),
			log: "The following packages have unmet dependencies:\n" +
				" rocm-hip-runtime-dev : Depends: rocm-device-libs (= 1.0.0.50600-67~22.04) but 5.0.0-1 is to be installed",
		},
		{
			name:      "ROCm/legacy-rocm-build#4565: Ubuntu's updates are not among the sources",
			confirmed: true, says: "--pocket updates",
			machine: hostOf("ubuntu", "24.04", "2.39", "6.11.0-21-generic", 0x744c, 110000, writing(
				"/etc/apt/sources.list.d/rocm.list", "deb https://repo.radeon.com/rocm/apt/6.3.3 noble main\n",
				"/etc/apt/preferences.d/rocm-pin-600", "Package: *\nPin: release o=repo.radeon.com\nPin-Priority: 600\n",
				"/etc/apt/sources.list.d/ubuntu.sources",
				"Types: deb\nURIs: http://mirror.example/ubuntu/\nSuites: noble noble-security\nComponents: main universe\n")),
			log: "The following packages have unmet dependencies.\n" +
				" libzstd-dev : Depends: libzstd1 (= 1.5.5+dfsg2-2build1) but 1.5.5+dfsg2-2build1.1 is to be installed\n" +
				" mesa-common-dev : Depends: libdrm-dev (>= 2.4.95) but it is not installable",
		},
		{
			name:      "flathub/org.blender.Blender#181: Flatpak's Blender cannot see the host's ROCm",
			confirmed: true, says: "in a sandbox",
			machine: hostOf("fedora", "39", "2.38", "6.8.8-200.fc39.x86_64", 0x7340, 100102, func(m machine) {
				m.GPU(0x1636, 90012)
				m.ROCm("/usr", "5.7.1", 17)
				m.Dir("/var/lib/flatpak/app/org.blender.Blender")
			}),
			log: "No compatible GPUs found for Cycles\nRequires AMD GPU with Vega or RDNA architecture",
		},
		{
			name:      "ROCm/legacy-rocm-build#4864: the wheel's runtime is not WSL's",
			confirmed: true, says: "WSL has only /dev/dxg",
			machine: ubuntuOnWSL("24.04", "2.39", installed("6.4.1", 19), func(m machine) {
				m.Write("/usr/lib/wsl/lib/libdxcore.so", elf{}.String())
				m.Write(opt+"-6.4.1/lib/libhsa-runtime64.so.1",
					elf{Soname: "libhsa-runtime64.so.1", Texts: []string{"/dev/dxg", "libdxcore.so"}}.String())
				venv(wheelindex.BundledTorch("6.4", wheelGPUs...))(m)
				m.Write(venvSite+"torch/lib/libhsa-runtime64.so",
					elf{Soname: "libhsa-runtime64.so", Texts: []string{"/dev/kfd"}}.String())
			}),
			log: "RuntimeError: No HIP GPUs are available",
		},
		{
			name:      "containers/ramalama#497: rocBLAS has no kernels for gfx803",
			confirmed: true, says: "no code for gfx803",
			machine: hostOf("rhel", "9.4", "2.34", "6.11.10-300.fc41.x86_64", 0x67df, 80003, installed("6.2.2", 18),
				writing("/run/.containerenv", "", opt+"-6.2.2/lib/rocblas/library/TensileLibrary_lazy_gfx1030.dat", "")),
			log: "rocBLAS error: Cannot read /opt/rocm-6.2.2/lib/rocblas/library/TensileLibrary.dat: Illegal seek for GPU arch : gfx803",
		},
		{
			name:    "xuhuisheng/rocm-build#21: CMake has no GPU target",
			says:    "CMAKE_HIP_ARCHITECTURES",
			machine: hostOf("debian", "12", "2.33", "5.15.0-1-amd64", 0x67df, 80003, installed("4.3.0", 13)),
			log:     "CMake Error in CMakeLists.txt:\n  HIP_ARCHITECTURES is empty for target \"directed_tests.hipEnvVar\".",
		},
		{
			name: "ROCm/hip#2056: hcc lacks libtinfo.so.5",
			says: "libtinfo5",
			machine: hostOf("ubuntu", "20.04", "2.31", "5.4.0-26-generic", 0x687f, 90000, installed("3.3.0", 11),
				writing(opt+"-3.3.0/hcc/bin/hcc", elf{Needed: []string{"libtinfo.so.5"}}.String())),
			log: "/opt/rocm/hcc/bin/hcc: error while loading shared libraries: libtinfo.so.5: cannot open shared object file: No such file or directory\n" +
				"CMake Error at CMakeLists.txt:145 (string):",
		},
		{
			name:      "darktable-org/darktable#14932: Arch's 5.7 crashes darktable",
			confirmed: true, says: "rocmup install 5.7",
			machine: hostOf("arch", "", "2.38", "6.5.9-arch2-1", 0x73bf, 100300, darktableOn("5.7.1", 17)),
			log:     "[opencl_init] opencl library 'libOpenCL' found on your system and loaded\nSegmentation fault (core dumped)",
		},
		{
			name:      "ROCm/legacy-rocm-build#846: 2.6 crashes darktable",
			confirmed: true, says: "rocmup install 2.7",
			machine: hostOf("ubuntu", "19.04", "2.29", "5.0.0-20-generic", 0x67df, 80003, darktableOn("2.6.0", 9)),
			log:     "backtrace written to /tmp/darktable_bt_W0XY4Z.txt\nSegmentation fault (core dumped)",
		},
		{
			name:      "ROCm/legacy-rocm-build#546: rock-dkms does not build for this kernel",
			confirmed: true, says: "apt remove rock-dkms",
			machine: hostOf("ubuntu", "18.04", "2.27", "4.17.0-041700-generic", 0x687f, 90000, func(m machine) {
				m.ROCm(opt, "1.9.0", 7)
				dpkg(m, "rock-dkms 1.9-211")
				m.Write("/var/lib/dkms/amdgpu/1.9-211/build/make.log", "")
			}),
			log: "Loading new amdgpu-1.9-211 DKMS files...\nError! Bad return status for module build on kernel: 4.17.0-041700-generic (x86_64)\n" +
				"Consult /var/lib/dkms/amdgpu/1.9-211/build/make.log for more information.",
		},
		{
			name:      "ROCm/amdgpu#192: amdgpu-dkms does not build for this kernel",
			confirmed: true, says: "apt remove amdgpu-dkms",
			machine: hostOf("ubuntu", "24.04", "2.39", "6.14.0-24-generic", 0x6939, 80002,
				halfConfigured("amdgpu-dkms", "1:6.12.12.60401-2164967.24.04"),
				writing("/var/lib/dkms/amdgpu/6.12.12-2164967.24.04/build/make.log", "")),
			log: "Error! Bad return status for module build on kernel: 6.14.0-24-generic (x86_64)\n" +
				"dpkg: error processing package amdgpu-dkms (--configure):",
		},
		{
			name: "ROCm/legacy-rocm-build#1614: the driver's package has a new name",
			says: "repository of its own",
			machine: hostOf("ubuntu", "20.04", "2.31", "5.4.0-89-generic", 0x66af, 90006,
				writing("/etc/apt/sources.list", "deb [arch=amd64] https://repo.radeon.com/rocm/apt/debian/ ubuntu main\n")),
			log: "The following packages have unmet dependencies:\n rocm-dkms : Depends: rock-dkms but it is not installable",
		},
		{
			name: "ROCm/legacy-rocm-build#1644: a Perl module is in a repository that is not enabled",
			says: "not enabled",
			machine: hostOf("centos", "8", "2.28", "4.18.0-348.el8.x86_64", 0x66af, 90006,
				writing("/etc/yum.repos.d/rocm.repo", "[ROCm]\nbaseurl=https://repo.radeon.com/rocm/yum/4.2\n")),
			log: "  - nothing provides perl-File-BaseDir needed by hip-base-4.2.21155.5900.40200-21.el7.x86_64",
		},
		{
			name:      "ROCm/ROCm-docker#123: JAX and 6.0 have nothing for gfx1103",
			confirmed: true, says: "no code for gfx1103",
			machine: hostOf("ubuntu", "20.04", "2.31", "6.5.0-18-generic", 0x15bf, 110003, installed("6.0.0", 17),
				writing("/.dockerenv", "", opt+"-6.0.0/lib/rocblas/library/TensileLibrary_lazy_gfx1100.dat", "")),
			log: "E external/xla/xla/stream_executor/plugin_registry.cc:90] Invalid plugin kind specified: DNN\nJAX backend: cpu\nAvailable devices: [CpuDevice(id=0)]",
		},
		{
			name:      "ROCm/legacy-rocm-build#4311: JAX lacks its plugin",
			confirmed: true, says: "rocmup wheels jax",
			machine: hostOf("sles", "15.5", "2.31", "5.14.21-150500.55.49-default", 0x7408, 90010, installed("6.2.0", 18),
				venv(wheelindex.JAX("0.4.35"))),
			log: "[CpuDevice(id=0)]",
		},
		{
			name:      "Comfy-Org/ComfyUI#7798: the wheel has no code for gfx1103",
			confirmed: true, says: "no code for gfx1103",
			machine: hostOf("arch", "", "2.41", "6.14.3-arch1-1", 0x15bf, 110003,
				venv(wheelindex.BundledTorch("6.2.4", wheelGPUs...))),
			log: "RuntimeError: HIP error: invalid device function",
		},
		{
			name:      "Comfy-Org/ComfyUI#3574: the override names another generation",
			confirmed: true, says: "HSA_OVERRIDE_GFX_VERSION=9.0.0",
			machine: hostOf("arch", "", "2.39", "6.9.1-artix1-1", 0x1636, 90012, func(m machine) {
				m.ROCm(opt, "6.0.2", 17)
				venv(wheelindex.BundledTorch("6.0", wheelGPUs...))(m)
				m.Setenv("HSA_OVERRIDE_GFX_VERSION=10.3.0")
			}),
			log: "python: hip_code_object.cpp:762: hip::FatBinaryInfo** hip::StatCO::addFatBinary(const void*, bool): Assertion `err == hipSuccess' failed.",
		},
		{
			name:    "ollama/ollama#9302: a kernel update broke it",
			says:    "memory is free",
			machine: hostOf("ubuntu", "22.04", "2.35", "5.15.0-133-generic", 0x73bf, 100300),
			log: "ROCm error: invalid argument\n  current device: 0, in function ggml_backend_cuda_device_get_memory at ggml-cuda.cu:2740\n" +
				"  hipMemGetInfo(free, total)",
		},
		{
			name: "containers/ramalama#1983: podman with runc drops the groups",
			says: "--runtime crun",
			machine: hostOf("ubuntu", "24.04", "2.39", "6.14.0-32-generic", 0x744c, 110000,
				writing("/usr/bin/podman", "#!/bin/sh\n", "/usr/sbin/runc", "#!/bin/sh\n")),
			log: "Unable to open /dev/kfd read-write: Permission denied\nggml_cuda_init: failed to initialize ROCm: no ROCm-capable device is detected",
		},
		{
			name: "justxi/rocm#131: hipcc lacks HIP_CLANG_PATH",
			says: "HIP_CLANG_PATH",
			machine: hostOf("gentoo", "", "2.30", "5.4.18-gentoo", 0x687f, 90000, func(m machine) {
				m.ROCm("/usr/lib/hip", "3.0.0", 10)
				m.Remove("/usr/lib/hip/llvm")
				m.Write("/usr/lib/llvm/roc/bin/clang", elf{}.String())
				m.Setenv("PATH=/usr/lib/hip/bin:/usr/bin")
			}),
			log: "Can't exec \"/usr/llvm/bin/clang\": No such file or directory at /usr/lib/hip/bin/hipcc line 192.\n" +
				"Use of uninitialized value $HIP_CLANG_VERSION in pattern match (m//) at /usr/lib/hip/bin/hipcc line 193.",
		},
		{
			name:      "Sygil-Dev/stable-diffusion#272: PyTorch is a CUDA build",
			confirmed: true, says: "CUDA build",
			machine: hostOf("ubuntu", "22.04", "2.35", "5.15.0-47-generic", 0x73bf, 100300, venv(wheelindex.CUDATorch())),
			log:     "RuntimeError: No CUDA GPUs are available",
		},
		{
			name:      "ollama/ollama#12111: 6.4.3 crashes under the override",
			confirmed: true, says: "rocmup install 6.4.1 --profile ml",
			machine: hostOf("arch", "", "2.42", "6.16.3-arch1-1", 0x73df, 100301, func(m machine) {
				m.ROCm(opt, "6.4.3", 19)
				m.Setenv("HSA_OVERRIDE_GFX_VERSION=10.3.0")
				writing("/usr/bin/ollama", "", "/usr/lib/ollama/libggml-base.so", "", "/usr/lib/ollama/libggml-hip.so",
					elf{}.String())(m)
			}),
			log: "ollama[1234]: SIGSEGV: segmentation violation",
		},
		{
			name: "spack/spack#44786: hipcc lacks HIP_CLANG_PATH",
			says: "HIP_CLANG_PATH",
			machine: hostOf("ubuntu", "22.04", "2.35", "6.5.0-35-generic", 0x740f, 90010, func(m machine) {
				m.Write("/home/user/spack/hipcc-6.1.1/bin/hipcc", "#!/usr/bin/perl\n")
				m.Setenv("PATH=/home/user/spack/hipcc-6.1.1/bin:/usr/bin")
			}),
			log: "Use of uninitialized value $HIP_CLANG_PATH in concatenation (.) or string at hipcc.pl line 165.\n" +
				"Can't exec \"/clang\": No such file or directory at hipcc.pl line 179.",
		},
		{
			name:    "containers/ramalama#732: the image has no code for gfx1103",
			says:    "HSA_OVERRIDE_GFX_VERSION=11.0.2",
			machine: hostOf("fedora", "41", "2.40", "6.12.11-200.fc41.x86_64", 0x1900, 110003),
			log: "ggml_cuda_compute_forward: RMS_NORM failed\nROCm error: invalid device function\n" +
				"Memory critical error by agent node-0 (Agent handle: 0x10a3dc10) on address 0x7f3c19800000. Reason: Memory in use.",
		},
		{
			name:      "ROCm/legacy-rocm-build#1333: rock-dkms does not build for this kernel",
			confirmed: true, says: "apt remove rock-dkms",
			machine: hostOf("ubuntu", "18.04", "2.27", "4.15.0-128-generic", 0x66af, 90006,
				halfConfigured("rock-dkms", "1:3.9-17"),
				writing("/var/lib/dkms/amdgpu/3.9-17/build/make.log", "")),
			log: "make: *** [_module_/var/lib/dkms/amdgpu/3.9-17/build] Error 2\nmake: Leaving directory '/usr/src/linux-headers-4.15.0-128-generic'",
		},
		{
			name: "ROCm/legacy-rocm-build#1169: apt's lists are older than the repository",
			says: "apt clean",
			machine: hostOf("ubuntu", "18.04", "2.27", "5.3.0-61-generic", 0x66af, 90006,
				writing("/etc/apt/sources.list.d/rocm.list",
					"deb [arch=amd64] http://repo.radeon.com/rocm/apt/debian/ xenial main\n")),
			log: "Err:25 http://repo.radeon.com/rocm/apt/debian xenial/main amd64 rocprofiler-dev amd64 1.0.0\n" +
				"  File has unexpected size (238830 != 238824). Mirror sync in progress? [IP: 192.0.2.1 80]",
		},
	})
}
