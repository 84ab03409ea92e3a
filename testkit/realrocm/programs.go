package realrocm

import (
	"slices"

	"rocmup/rocm"
	"rocmup/testkit"
	"rocmup/testkit/kfdsim"
)

// KernelSource is a HIP program that launches one kernel on the first GPU. It exits 0 only if the result is right,
// and prints "HIP 5.7: launched" or the runtime's error.
const KernelSource = `#include <hip/hip_runtime.h>
#include <cstdio>
__global__ void iota(int *out) { out[threadIdx.x] = threadIdx.x; }
int main() {
  int *device, result[4] = {};
  int count = 0;
  hipError_t error = hipGetDeviceCount(&count);
  if (!error) error = hipMalloc(&device, sizeof result);
  if (!error) {
    iota<<<1, 4>>>(device);
    error = hipGetLastError();
  }
  if (!error) error = hipMemcpy(result, device, sizeof result, hipMemcpyDeviceToHost);
  std::printf("HIP %d.%d: %s\n", HIP_VERSION_MAJOR, HIP_VERSION_MINOR, error ? hipGetErrorName(error) : "launched");
  return error || result[3] != 3;
}
`

// CountSource is a program with no GPU code, which g++ can compile. It prints "devices: N".
const CountSource = `#include <hip/hip_runtime_api.h>
#include <cstdio>
int main() {
  int count = 0;
  hipError_t error = hipGetDeviceCount(&count);
  std::printf("devices: %d\n", count);
  return error != hipSuccess;
}
`

// Cron starts a command line with no variable but the simulator's, as cron and systemd would.
const Cron = "env -i PATH=/usr/bin:/bin " + kfdsim.Preload + " "

// WantLaunch runs a script that ends with a program built from KernelSource. It must launch the given code, once.
func WantLaunch(w *testkit.World, gpus *kfdsim.Simulator, script string, code rocm.Target) testkit.Result {
	w.T.Helper()
	result := w.Sh(script).OK().Prints("launched")
	launches := gpus.TakeLaunches()
	if len(launches) != 1 || !slices.ContainsFunc(launches, func(l kfdsim.Launch) bool { return l.Code == code }) {
		w.T.Fatalf("got the launches %v, want one of %s code\n%s", launches, code, result)
	}
	return result
}

// WantKernel checks that a program built from KernelSource launches gfx906 code, with no variable set.
func WantKernel(w *testkit.World, program string) {
	w.T.Helper()
	defer func(before testkit.Wrapper) { w.Devices = before }(w.Devices)
	path := w.Env["PATH"]
	defer func() { w.Env["PATH"] = path }()
	w.Env["PATH"] = "/usr/bin:/bin"
	WantLaunch(w, kfdsim.Attach(w, kfdsim.GPUs("gfx906")...), Cron+"./"+program, "gfx906")
}
