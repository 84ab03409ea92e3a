// The doctor builds this for each target, and runs it where there is a GPU.
#include <hip/hip_runtime.h>
#include <stdio.h>

enum { count = 64 };

// sqrtf comes from the device libraries, so a fault in them shows too.
__global__ void roots(int *out) {
  int i = hipThreadIdx_x;
  out[i] = (int)(sqrtf((float)(i * i)) + 0.5f);
}

static bool failed(hipError_t status, const char *step) {
  if (status != hipSuccess) printf("%s: %s\n", step, hipGetErrorName(status));
  return status != hipSuccess;
}

int main() {
  int results[count], *out;
  if (failed(hipMalloc((void **)&out, sizeof results), "hipMalloc")) return 1;
  hipLaunchKernelGGL(roots, dim3(1), dim3(count), 0, 0, out);
  if (failed(hipGetLastError(), "launch")) return 1;
  if (failed(hipMemcpy(results, out, sizeof results, hipMemcpyDeviceToHost), "hipMemcpy")) return 1;
  for (int i = 0; i < count; i++) {
    if (results[i] != i) {
      printf("wrong result: %d in place of %d\n", results[i], i);
      return 1;
    }
  }
  puts("the results are right");
  return 0;
}
