package doctor

import (
	"testing"

	"rocmup/testkit/fakeelf"
)

// Each case is rebuilt from the issue on GitHub that it is named for. The causes are model-labelled, and details that a
// thread lacks are assumed.
func TestLaterReports(t *testing.T) {
	runLogCases(t, []logCase{
		{
			name: "ollama/ollama#6152: the service lacks the shell's override", confirmed: true,
			says: "Environment=HSA_OVERRIDE_GFX_VERSION=10.3.0",
			machine: func(m machine) {
				m.Distro("ubuntu", "22.04", "2.35")
				m.GPU(0x73df, 100301)
				m.ROCm(opt, "6.1.2", 17)
				m.Setenv("HSA_OVERRIDE_GFX_VERSION=10.3.0", "HIP_VISIBLE_DEVICES=0")
				writing("/usr/local/bin/ollama", "", "/etc/systemd/system/ollama.service",
					"[Service]\nExecStart=/usr/local/bin/ollama serve\nUser=ollama\nGroup=ollama\nSupplementaryGroups=render\n")(m)
			},
			log: "systemd[1]: Started Ollama Service.\n" + `ollama[78976]: level=WARN msg="amdgpu is not supported" gpu=0 gpu_type=gfx1031`,
		},
		{
			name: "ROCm/legacy-rocm-build#5881: a source that the server does not have", confirmed: true,
			says: "amdgpu/7.2/ubuntu",
			machine: with(func(m machine) {
				m.Distro("debian", "13", "2.41")
				writing("/etc/apt/sources.list.d/amdgpu.list", "deb https://repo.radeon.com/amdgpu/7.2/ubuntu noble main\n",
					"/etc/apt/sources.list.d/latest.list", "deb https://repo.radeon.com/amdgpu/latest/ubuntu noble main\n",
					"/etc/apt/sources.list.d/rocm.list",
					"deb https://repo.radeon.com/rocm/apt/7.2 noble main\ndeb https://repo.radeon.com/graphics/7.2/ubuntu noble main\n",
					"/etc/apt/preferences.d/repo-radeon-pin-600", "Package: *\nPin: release o=repo.radeon.com\nPin-Priority: 600\n")(m)
			}),
			log: "Hit:7 https://repo.radeon.com/rocm/apt/7.2 noble InRelease\nErr:9 https://repo.radeon.com/amdgpu/7.2/ubuntu noble Release\n  404  Not Found\n" +
				"E: The repository 'https://repo.radeon.com/amdgpu/7.2/ubuntu noble Release' does not have a Release file.",
		},
		{
			name: "ROCm/rocminfo#40: /dev is mounted noexec", confirmed: true, says: "remount,exec",
			machine: func(m machine) {
				m.Distro("ubuntu", "20.04", "2.31")
				m.Write("/proc/sys/kernel/osrelease", "5.8.0-43-generic\n")
				m.GPU(0x15d8, 90002)
				m.ROCm(opt, "4.0.0", 12)
				writing("/sys/firmware/acpi/tables/CRAT", "", "/proc/self/mounts",
					"udev /dev devtmpfs rw,nosuid,noexec,relatime,mode=755 0 0\n")(m)
			},
			log: "hsa api call failure at: /src/rocminfo/rocminfo.cc:1142\nCall returned HSA_STATUS_ERROR_OUT_OF_RESOURCES",
		},
		{
			name: "ROCm/rocHPCG#56: GCC 12 has no C++ headers", confirmed: true, says: "libstdc++-12-dev",
			machine: with(func(m machine) {
				m.Distro("ubuntu", "22.04", "2.35")
				installed("5.4.0", 15)(m)
				writing("/usr/lib/gcc/x86_64-linux-gnu/11/crtbegin.o", "", "/usr/lib/gcc/x86_64-linux-gnu/12/crtbegin.o",
					"", "/usr/include/c++/11/cmath", "")(m)
			}),
			log: "/opt/rocm-5.4.0/llvm/lib/clang/15.0.0/include/__clang_hip_runtime_wrapper.h:50:10: fatal error: 'cmath' file not found",
		},
		{
			name: "YellowRoseCx/koboldcpp-rocm#130: there is no /opt/rocm", confirmed: true,
			says: "sudo ln -s /opt/rocm-6.3.3 /opt/rocm",
			machine: with(func(m machine) {
				m.Write("/etc/os-release", "ID=linuxmint\nID_LIKE=\"ubuntu debian\"\nVERSION_ID=22\nUBUNTU_CODENAME=noble\n")
				m.ROCm("/opt/rocm-6.3.3", "6.3.3", 18)
				m.Write("/opt/rocm-6.3.3/lib/cmake/hip/hip-config.cmake", "")
				m.Setenv("PATH=/usr/local/bin:/usr/bin")
			}),
			log: "/bin/sh: 1: /usr/bin/hipconfig: not found\nmake: /usr/bin/hipcc: No such file or directory",
		},
		{
			name: "invoke-ai/InvokeAI#4035: the integrated GPU is visible", confirmed: true, says: "ROCR_VISIBLE_DEVICES=0",
			machine: with(func(m machine) {
				m.Distro("arch", "", "2.37")
				m.GPU(0x164e, 100306)
				m.ROCm(opt, "5.6.0", 16)
			}),
			log: "Segmentation fault (core dumped)",
		},
		{
			name: "ggml-org/llama.cpp#15245: the build option has a new name", says: "GGML_HIP",
			machine: func(m machine) {
				m.Distro("ubuntu", "24.04", "2.39")
				m.Write("/proc/sys/kernel/osrelease", "6.14.0-27-generic\n")
				m.GPU(0x1586, 110501)
				m.ROCm(opt, "6.4.2", 19)
			},
			log: "CMake Warning:\n  Manually-specified variables were not used by the project:\n\n    AMDGPU_TARGETS\n    LLAMA_HIPBLAS\n\n" +
				"warning: no usable GPU found, --gpu-layers option will be ignored",
		},
		{
			name: "JuliaGPU/AMDGPU.jl#775: Fedora's libraries have only versioned names", confirmed: true,
			says: "libamdhip64.so.6",
			machine: with(func(m machine) {
				m.Distro("fedora", "42", "2.41")
				m.Setenv("HOME=/home/user")
				m.Dir("/home/user/.julia/packages/AMDGPU")
				for _, soname := range []string{"libhsa-runtime64.so.1", "libamd_comgr.so.2", "libamdhip64.so.6",
					"librocblas.so.4"} {
					m.Write("/usr/lib64/"+soname, fakeelf.File{Soname: soname}.String())
				}
			}),
			log: "┌ Warning: HIP library is unavailable, HIP integration will be disabled.\n┌ Warning: rocBLAS is unavailable, functionality will be disabled.",
		},
		{
			name: "ROCm/legacy-rocm-build#1082: comgr lacks libtinfo.so.5", confirmed: true, says: "libtinfo.so.5",
			machine: func(m machine) {
				m.Distro("ubuntu", "20.04", "2.31")
				m.Write("/proc/sys/kernel/osrelease", "5.4.0-26-generic\n")
				m.GPU(0x687f, 90000)
				m.ROCm(opt, "3.3.0", 11)
				m.OpenCL(opt)
				m.Write(opt+"/lib/libamd_comgr.so.2",
					fakeelf.File{Soname: "libamd_comgr.so.2", Needed: []string{"libtinfo.so.5"}}.String())
			},
			log: "/opt/rocm/opencl/bin/x86_64/clinfo Segmentation fault (core dumped)",
		},
		{
			name: "ROCm/legacy-rocm-build#1557: 4.3.0 breaks darktable", confirmed: true, says: "4.3.1",
			machine: hostOf("centos", "7", "2.17", "3.10.0-1160.el7.x86_64", 0x687f, 90000, darktableOn("4.3.0", 13)),
			log:     "[opencl_init] FINALLY: opencl is NOT AVAILABLE on this system.",
		},
	})
}
