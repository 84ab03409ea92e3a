package doctor

import "testing"

func TestReportsOfFailedBuilds(t *testing.T) {
	runLogCases(t, []logCase{
		{
			name:    "xuhuisheng/rocm-build#21: CMake has no GPU target",
			says:    "CMAKE_HIP_ARCHITECTURES",
			machine: hostOf("debian", "12", "2.33", "5.15.0-1-amd64", 0x67df, 80003, installed("4.3.0", 13)),
			log:     "CMake Error in CMakeLists.txt:\n  HIP_ARCHITECTURES is empty for target \"directed_tests.hipEnvVar\".",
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
	})
}
