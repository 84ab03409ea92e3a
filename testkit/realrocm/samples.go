package realrocm

import (
	"encoding/binary"
	"slices"

	"rocmup/testkit"
)

// SgemmSource multiplies matrices with rocBLAS, and has no GPU code of its own. It exits 0 even without rocBLAS's
// kernels, so only a launch counts.
const SgemmSource = `#include <hip/hip_runtime_api.h>
#include <rocblas/rocblas.h>
int main() {
  rocblas_handle handle;
  float *matrix, one = 1;
  const int n = 64;
  if (rocblas_create_handle(&handle) || hipMalloc(&matrix, 3 * n * n * sizeof one)) return 1;
  return rocblas_sscal(handle, n, &(one = 2), matrix, 1) ||
         rocblas_sgemm(handle, rocblas_operation_none, rocblas_operation_none, n, n, n, &one, matrix, n, matrix + n * n, n,
                       &one, matrix + 2 * n * n, n) || hipDeviceSynchronize();
}
`

// OpenCLSource compiles the kernel "from_opencl" as it runs, and launches it on the first GPU.
const OpenCLSource = `#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
int main(void) {
  const char *source = "kernel void from_opencl(global float *out) { out[get_global_id(0)] = sin(out[0]); }";
  cl_platform_id platform;
  cl_device_id gpu;
  size_t count = 4;
  if (clGetPlatformIDs(1, &platform, 0) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &gpu, 0)) return 1;
  cl_context context = clCreateContext(0, 1, &gpu, 0, 0, 0);
  cl_program program = clCreateProgramWithSource(context, 1, &source, 0, 0);
  if (clBuildProgram(program, 1, &gpu, "", 0, 0)) return 2;
  cl_kernel kernel = clCreateKernel(program, "from_opencl", 0);
  cl_mem out = clCreateBuffer(context, CL_MEM_READ_WRITE, count * sizeof(float), 0, 0);
  cl_command_queue queue = clCreateCommandQueueWithProperties(context, gpu, 0, 0);
  return clSetKernelArg(kernel, 0, sizeof out, &out) || clEnqueueNDRangeKernel(queue, kernel, 1, 0, &count, 0, 0, 0, 0) ||
         clFinish(queue);
}
`

// Samples maps file names to the sources that BundleSamples needs.
var Samples = map[string]string{"kernel.hip": KernelSource, "sgemm.cpp": SgemmSource, "opencl.c": OpenCLSource}

// LlamaPackages are Debian 14's llama.cpp with its HIP backend.
var LlamaPackages = []string{"llama.cpp-tools", "libllama0", "libggml0", "libggml0-backend-hip"}

// BundleSamples is a script that builds the Samples, and makes a directory in bundles for each, and for the
// LlamaPackages that have been unpacked into llama.
const BundleSamples = `
	rocmup run -- sh -ec 'hipcc kernel.hip -o kernel; cc opencl.c -lOpenCL -o opencl
		g++ -D__HIP_PLATFORM_AMD__ sgemm.cpp -lrocblas -lamdhip64 -o sgemm'
	for program in kernel sgemm opencl; do rocmup bundle bundles/$program $program; done
	LD_LIBRARY_PATH=$(find $PWD/llama -name 'lib*.so*' -printf '%h\n' | sort -u | paste -sd:) \
		rocmup bundle bundles/llama llama/usr/bin/llama-cli llama/usr/bin/llama-bench \
		$(find llama -name 'libggml-hip.so' -o -name 'libggml-cpu*.so') --gpu gfx1030
	`

// Root returns the wrapper that runs a command in the build's Debian, for those who have no world.
func (b *Build) Root() (testkit.Wrapper, error) {
	root, err := b.root()
	return enter(root), err
}

// TinyModel is a GGUF file of a Llama with one layer, whose weights are all zero.
func TinyModel() string {
	const width, alignment, uint32Type, float32Type, stringType = 64, 32, uint32(4), uint32(6), uint32(8)
	pack := func(values ...any) (data []byte) {
		for _, value := range values {
			if text, isText := value.(string); isText {
				value = append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text...)
			}
			data, _ = binary.Append(data, binary.LittleEndian, value) // They all have fixed sizes.
		}
		return data
	}
	settings := [][]byte{
		pack("general.architecture", stringType, "llama"), pack("tokenizer.ggml.model", stringType, "none"),
		pack("llama.block_count", uint32Type, uint32(1)), pack("llama.attention.head_count", uint32Type, uint32(1)),
		pack("llama.attention.layer_norm_rms_epsilon", float32Type, float32(1e-5)),
	}
	for _, name := range []string{"context_length", "embedding_length", "feed_forward_length", "vocab_size"} {
		settings = append(settings, pack("llama."+name, uint32Type, uint32(width)))
	}
	var tensors [][]byte
	size := uint64(0)
	for _, name := range []string{"output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"} {
		tensors, size = append(tensors, pack(name+".weight", uint32(1), uint64(width), uint32(0), size)), size+4*width
	}
	for _, name := range []string{"token_embd", "blk.0.attn_q", "blk.0.attn_k", "blk.0.attn_v", "blk.0.attn_output",
		"blk.0.ffn_gate", "blk.0.ffn_up", "blk.0.ffn_down"} {
		tensors = append(tensors, pack(name+".weight", uint32(2), [2]uint64{width, width}, uint32(0), size))
		size += 4 * width * width
	}
	file := slices.Concat(pack([]byte("GGUF"), uint32(3), uint64(len(tensors)), uint64(len(settings))),
		slices.Concat(settings...), slices.Concat(tensors...))
	return string(append(file, make([]byte, uint64(-len(file)&(alignment-1))+size)...))
}
