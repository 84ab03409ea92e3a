package e2e

import (
	"fmt"
	"strings"
	"testing"

	"rocmup/rocm"
	"rocmup/testkit"
	"rocmup/testkit/kfdsim"
	"rocmup/testkit/realrocm"
)

// pythonSource uses the GPU if it can, as a framework does, and else the CPU. Its argument chooses the GPUs.
const pythonSource = `import ctypes, os, sys
if len(sys.argv) > 1:
    os.environ["HIP_VISIBLE_DEVICES"] = sys.argv[1]
try:
    hip, count, memory = ctypes.CDLL("libamdhip64.so"), ctypes.c_int(), ctypes.c_void_p()
    failed = (hip.hipGetDeviceCount(ctypes.byref(count)) or hip.hipMalloc(ctypes.byref(memory), 64)
              or hip.hipMemset(memory, 0, 64) or hip.hipDeviceSynchronize())
except OSError:
    failed = True
print("cpu" if failed else "gpu")
`

// onGPUs runs a subtest in a world that is costly to make.
func onGPUs(t *testing.T, w *testkit.World, name string, gpus []kfdsim.GPU, test func(*kfdsim.Simulator)) {
	t.Run(name, func(sub *testing.T) {
		defer func() { w.T, w.Devices = t, nil }()
		w.T = sub
		test(kfdsim.Attach(w, gpus...))
	})
}

func TestWatchingProgramsOnARealRuntime(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	testkit.NeedTools(t, "python3")
	w := testkit.NewWorld(t, realrocm.Debian12.Installed)
	toolchain := realrocm.Debian12.Toolchain(t)
	w.Write("kernel.hip", realrocm.KernelSource)
	w.Write("gpu.py", pythonSource)
	w.Write("app", "#!/bin/sh\nrocminfo >/dev/null 2>&1\n./kernel 2>/dev/null || echo using the CPU\n")
	w.Sh("hipcc --offload-arch=gfx1030 kernel.hip -o kernel").OK()
	one := func(target rocm.Target) []kfdsim.GPU { return kfdsim.GPUs(target) }

	onGPUs(t, w, "what works gets no finding", one("gfx1030"), func(gpus *kfdsim.Simulator) {
		w.Env["HIP_PATH"] = "/opt/rocm-1.0" // The doctor warns of this elsewhere.
		defer delete(w.Env, "HIP_PATH")
		r := watched(w, "doctor --try -- ./app", 0, "used-gpu")
		r.want("findings", r.Findings, "[]").want("launches", len(gpus.TakeLaunches()), "1").
			want("origin", r.Run.Processes[0].ROCm, "["+toolchain+"]")
		r = watched(w, "HIP_VISIBLE_DEVICES=7 doctor -- rocminfo", 0, "listed-gpus")
		r.want("findings", r.Findings, "[]")
		w.Line("doctor -- python3 gpu.py").OK().Prints("gpu\n", "used the GPU").Omits("warning", "error")
	})
	onGPUs(t, w, "variables that the shell does not have", one("gfx1030"), func(*kfdsim.Simulator) {
		r := watched(w, "doctor -- python3 gpu.py 7", 1, "fell-back").blames("gpus-hidden", "HIP_VISIBLE_DEVICES=7")
		r.want("changed", *r.Run.Processes[0].Changed["HIP_VISIBLE_DEVICES"], "7")
		w.Write("launcher", "#!/bin/sh\nexport ROCR_VISIBLE_DEVICES=3\n./app\n")
		watched(w, "doctor -- ./launcher", 1, "fell-back").blames("gpus-hidden").result.Prints("launcher set ROCR_VISIBLE_DEVICES=3")
		watched(w, "doctor -- "+realrocm.Cron+"python3 gpu.py", 1, "fell-back").
			blames("service-environment", "libamdhip64.so", "env took it off LD_LIBRARY_PATH")
	})
	onGPUs(t, w, "a sandbox without the render node", one("gfx1030"), func(*kfdsim.Simulator) {
		w.NeedUserNamespaces()
		watched(w, "doctor -- unshare -rm sh -c 'mount -t tmpfs none /dev/dri; ./app'", 1, "fell-back").
			blames("container-devices").result.Prints(`"own_mounts": true`, `"error": "ENOENT"`)
	})
	onGPUs(t, w, "a queue is refused", []kfdsim.GPU{{Target: "gfx1030", Kernels: kfdsim.Refuse}}, func(*kfdsim.Simulator) {
		watched(w, "doctor -- ./app", 1, "fell-back").blames("driver-mismatch", "CREATE_QUEUE", "EINVAL")
	})
	onGPUs(t, w, "a crash on the GPU", []kfdsim.GPU{{Target: "gfx1030", Kernels: kfdsim.Fault}}, func(*kfdsim.Simulator) {
		r := watched(w, "doctor -- ./app", 1, "failed")
		p := r.Run.Processes[0]
		r.want("process", []string{p.Name, p.GPU, p.Signal}, "[kernel used SIGABRT]").result.Prints("Memory access fault")
	})

	onGPUs(t, w, "try keeps an override", one("gfx1031"), func(*kfdsim.Simulator) {
		watched(w, "doctor --try -- ./app", 1, "failed").blames("no-code-for-gpu").result.Says("at most")
		w.Line("set").OK().Says("keeps no variables")
		r := watched(w, "doctor --try --fix -- ./app", 0, "failed")
		r.want("kept", r.Tried.Keep, "rocmup set HSA_OVERRIDE_GFX_VERSION=10.3.0 --for "+toolchain+" --these-gpus")
		watched(w, "doctor -- ./app", 0, "used-gpu")
		w.Do("rollback")
		watched(w, "doctor --fix -- ./app", 1, "failed")
		w.Line("set").OK().Prints("HSA_OVERRIDE_GFX_VERSION=10.3.0")
		w.Do("rollback")
	})
	onGPUs(t, w, "try drops only the variables that do harm", one("gfx1030"), func(*kfdsim.Simulator) {
		r := watched(w, "export HIP_VISIBLE_DEVICES=4 ROCR_VISIBLE_DEVICES=4 HSA_ENABLE_SDMA=1; doctor --try --fix -- ./kernel", 1, "failed")
		r.want("keep", strings.Split(r.Tried.Keep, "  #")[0], "unset HIP_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES")
		var promised int
		_, rest, _ := strings.Cut(r.result.Stderr, "at most ")
		_, _ = fmt.Sscan(rest, &promised)
		r.want("within the promised runs", len(r.Tried.Trials) <= promised, "true").want("kept", r.Tried.Kept, "false")

		w.Do("set HIP_VISIBLE_DEVICES=4")
		watched(w, "doctor --try --fix -- python3 gpu.py", 0, "fell-back")
		watched(w, "doctor -- python3 gpu.py", 0, "used-gpu")
		w.Do("unset HIP_VISIBLE_DEVICES")
	})
	oneBad := []kfdsim.GPU{{Target: "gfx1030", Kernels: kfdsim.Fault}, {Target: "gfx1030"}}
	onGPUs(t, w, "try finds the GPU that works", oneBad, func(*kfdsim.Simulator) {
		r := watched(w, "doctor --try -- ./kernel", 1, "failed")
		r.want("keep", r.Tried.Keep, "rocmup set ROCR_VISIBLE_DEVICES=1 --for "+toolchain+" --these-gpus")
	})
	onGPUs(t, w, "try finds a toolchain", one("gfx1030"), func(*kfdsim.Simulator) {
		w.Do("use system")
		watched(w, "doctor --try --fix -- python3 - <gpu.py", 0, "fell-back").blames("missing-library", "libamdhip64.so")
		w.Line("current").OK().Prints(toolchain)
	})
}

func TestWatchingClinfoAndLlamaCpp(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	w := testkit.NewWorld(t, realrocm.Debian14.Installed)
	realrocm.Unpack(w, "llama", "llama.cpp-tools", "libllama0", "libggml0", "libggml0-backend-hip")
	kfdsim.Attach(w, kfdsim.GPU{Target: "gfx1030", Kernels: kfdsim.Skip})

	r := watched(w, "doctor -- clinfo", 0, "used-gpu")
	r.want("findings", r.Findings, "[]")
	watched(w, "doctor -- env -u OCL_ICD_VENDORS -u OPENCL_VENDOR_PATH clinfo -l", 1, "fell-back").
		blames("service-environment", "OCL_ICD_VENDORS")
	watched(w, "doctor system -- clinfo -l", 1, "fell-back").blames("opencl-icd")

	// llama.cpp passes over a backend that does not load, and exits with 0.
	const list = `export GGML_BACKEND_PATH=$(find $PWD/llama -name libggml-hip.so)
		export LD_LIBRARY_PATH=$(find $PWD/llama -name 'lib*.so*' -printf '%h\n' | sort -u | paste -sd:)
		doctor -- llama/usr/bin/llama-cli --list-devices`
	watched(w, list, 1, "fell-back").blames("missing-", "blas").result.Prints("libggml-hip.so")
	w.Do("install --from distro --with rocblas,hipblas --gpu auto")
	r = watched(w, list, 0, "listed-gpus")
	r.want("findings", r.Findings, "[]").result.Says("ROCm0")
	watched(w, "export HIP_VISIBLE_DEVICES=1; "+list, 1, "fell-back").blames("gpus-hidden")
}
