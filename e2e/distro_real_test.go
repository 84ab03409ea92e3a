package e2e

import (
	"testing"

	"rocmup/internal/testkit"
)

const versionKernel = `#include <hip/hip_runtime.h>
#include <cmath>
#include <cstdio>
__global__ void twice(int *x) { *x *= 2 * std::sqrt(1.f); }
int main() {
	int count = 0;
	std::printf("HIP %d.%d: %s\n", HIP_VERSION_MAJOR, HIP_VERSION_MINOR, hipGetErrorName(hipGetDeviceCount(&count)));
}
`

func TestDebian13RunsItsOwnBuildAndDebian12s(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t)
	sh := inDebian13(t, w)
	w.Write("kernel.hip", versionKernel)
	sh("rocmup install 5.7.1 --from distro; rocmup install 5.2.3 --from distro; rocmup list").OK().Prints("5.7.1-debian", "5.2.3-debian")

	for series, hasOpenCL := range map[string]bool{"5.7": true, "5.2": false} {
		sh("rocmup use " + series).OK()
		sh(`hipcc --offload-arch=gfx906 kernel.hip -o kernel; eval "$(rocmup env)"; ./kernel; ldd kernel | grep libamdhip64`).
			OK().Prints("HIP "+series+": hipErrorNoDevice", w.Home+"/toolchains/"+series)
		sh("ldd kernel | grep libstdc++; rocmup doctor; rocm-smi --help").OK().Prints("/lib/x86_64-linux-gnu/libstdc++.so.6", "ROCm System Management").Omits("cxx-headers")
		sh("grep -ac amdgcn-amd-amdhsa--gfx906 kernel").OK()

		const platform = "AMD Accelerated Parallel Processing"
		if listing := sh(`eval "$(rocmup env)"; /usr/bin/clinfo`).OK(); hasOpenCL {
			listing.Prints(platform)
		} else {
			listing.Omits(platform)
		}
	}
	sh("rocmup use system; clinfo").OK().Prints("Number of platforms").Omits("AMD")
}
