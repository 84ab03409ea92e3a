package doctor

import (
	"testing"

	"rocmup/testkit/wheelindex"
)

func TestReportsOfGPUsAndDevices(t *testing.T) {
	runLogCases(t, []logCase{
		{
			name:      "containers/ramalama#497: rocBLAS has no kernels for gfx803",
			confirmed: true, says: "no code for gfx803",
			machine: hostOf("rhel", "9.4", "2.34", "6.11.10-300.fc41.x86_64", 0x67df, 80003, installed("6.2.2", 18),
				writing("/run/.containerenv", "", opt+"-6.2.2/lib/rocblas/library/TensileLibrary_lazy_gfx1030.dat", "")),
			log: "rocBLAS error: Cannot read /opt/rocm-6.2.2/lib/rocblas/library/TensileLibrary.dat: Illegal seek for GPU arch : gfx803",
		},
		{
			name:      "ROCm/ROCm-docker#123: JAX and 6.0 have nothing for gfx1103",
			confirmed: true, says: "no code for gfx1103",
			machine: hostOf("ubuntu", "20.04", "2.31", "6.5.0-18-generic", 0x15bf, 110003, installed("6.0.0", 17),
				writing("/.dockerenv", "", opt+"-6.0.0/lib/rocblas/library/TensileLibrary_lazy_gfx1100.dat", "")),
			log: "E external/xla/xla/stream_executor/plugin_registry.cc:90] Invalid plugin kind specified: DNN\nJAX backend: cpu\nAvailable devices: [CpuDevice(id=0)]",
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
			name:    "containers/ramalama#732: the image has no code for gfx1103",
			says:    "HSA_OVERRIDE_GFX_VERSION=11.0.2",
			machine: hostOf("fedora", "41", "2.40", "6.12.11-200.fc41.x86_64", 0x1900, 110003),
			log: "ggml_cuda_compute_forward: RMS_NORM failed\nROCm error: invalid device function\n" +
				"Memory critical error by agent node-0 (Agent handle: 0x10a3dc10) on address 0x7f3c19800000. Reason: Memory in use.",
		},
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
			name: "invoke-ai/InvokeAI#4035: the integrated GPU is visible", confirmed: true, says: "ROCR_VISIBLE_DEVICES=0",
			machine: with(func(m machine) {
				m.Distro("arch", "", "2.37")
				m.GPU(0x164e, 100306)
				m.ROCm(opt, "5.6.0", 16)
			}),
			log: "Segmentation fault (core dumped)",
		},
	})
}
