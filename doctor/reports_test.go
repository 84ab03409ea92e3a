package doctor

import (
	"testing"

	"rocmup/testkit/fakeelf"
)

func TestReportsThatStartedTheProject(t *testing.T) {
	openCL3 := func(m machine) { m.ROCm("", "3.0.0", 10); m.OpenCL(""); m.Remove("lib/libamdhip64.so.5") }
	runScenarios(t, []scenario{
		{
			name: "OpenCL finds no devices: comgr is missing", machine: radeonVII,
			tree: func(m machine) { openCL3(m); m.Remove("lib/libamd_comgr.so.2") }, message: "Number of devices:\t\t 0",
			want: []string{"error missing-component"},
			says: []string{"libamdocl64.so\n-> opens libamd_comgr.so.2: not found", "--with comgr"},
		},
		{
			name:    "OpenCL finds no devices: comgr lacks libtinfo.so.5",
			machine: func(m machine) { radeonVII(m); m.Distro("fedora", "31", "2.30") },
			tree: func(m machine) {
				openCL3(m)
				m.Write("lib/libamd_comgr.so.2", elf{Soname: "libamd_comgr.so.2", Needed: []string{"libtinfo.so.5"}}.String())
			},
			message: "ERROR: clGetDeviceIDs(-1)",
			want:    []string{"error missing-library"}, says: []string{"libamdocl64.so\n-> opens ",
				"-> needs libtinfo.so.5: not found", "sudo dnf install ncurses-compat-libs"},
		},
		{
			name: "Fedora's libhsakmt with AMD's runtime",
			machine: func(m machine) {
				radeonVII(m)
				m.Distro("fedora", "31", "2.30")
				m.ROCm(opt, "3.0.0", 10)
				m.Remove(opt + "/lib/libhsakmt.so.1")
				m.Write("/usr/lib64/libhsakmt.so.1", elf{Soname: "libhsakmt.so.1"}.String())
			},
			want: []string{"warning mixed-installs"}, says: []string{"/usr/lib64/libhsakmt.so.1", "sudo dnf remove"},
		},
		{
			name: "2.2 and 3.0 in one rocm.repo",
			machine: func(m machine) {
				radeonVII(m)
				m.Distro("fedora", "31", "2.30")
				m.Write("/etc/yum.repos.d/rocm.repo",
					"[ROCm]\nbaseurl=http://repo.radeon.com/rocm/yum/2.2/\n\n[ROCm]\nbaseurl=http://repo.radeon.com/rocm/yum/3.0/\n")
			},
			want: []string{"warning mixed-repositories"}, says: []string{"2.2, 3.0", "/etc/yum.repos.d/rocm.repo"},
		},
		{
			name: "two clinfos",
			machine: func(m machine) {
				radeonVII(m)
				m.ROCm(opt, "3.0.0", 10)
				m.OpenCL(opt)
				m.Write(opt+"/opencl/bin/x86_64/clinfo", "#!/bin/sh\n")
				m.Write("/usr/bin/clinfo", "#!/bin/sh\n")
			},
			want: []string{"warning mixed-installs"},
			says: []string{"/usr/bin/clinfo", "export PATH=/opt/rocm/opencl/bin/x86_64:"},
		},
		{
			name:    "in video, while the render node belongs to render",
			machine: func(m machine) { radeonVII(m); m.Device("/dev/kfd", 0o666); m.Groups(44044) },
			want:    []string{"error device-permission"}, says: []string{"usermod -aG render", "renderD128"},
			omits: []string{"video", "/dev/kfd"},
		},
		{
			name:    "a Threadripper's first NUMA node has no memory",
			machine: func(m machine) { radeonVII(m); m.Write(nodes+"/0/mem_banks/0/properties", "size_in_bytes 0\n") },
			release: "2.10",
			want:    []string{"error platform"}, says: []string{"NUMA"},
		},
		{
			name: "Tonga", machine: func(m machine) { m.GPU(0x6921, 0) }, release: "3.0",
			message: "Segmentation fault (core dumped)",
			want:    []string{"error gpu-unsupported"}, says: []string{"gfx802", "clinfo"},
		},
		{
			name: "Raven without its CRAT table", release: "3.0",
			machine: func(m machine) {
				m.Card(0x15dd, "amdgpu")
				m.Write("/proc/sys/kernel/osrelease", "5.4.0")
				m.Write("/sys/firmware/acpi/tables/DSDT", "")
			},
			want: []string{"error platform"}, says: []string{"CRAT"},
		},
		{
			name: "Kaveri", machine: func(m machine) { m.GPU(0x1313, 70000) },
			want: []string{"error gpu-unsupported"}, says: []string{"gfx700", "hang the kernel"},
		},
		{
			name: "a Renoir beside an RX 6800M", release: "5.7.1", message: "clinfo spins forever",
			machine: func(m machine) { m.GPU(0x1636, 90012); m.GPU(0x73df, 100301) },
			want:    []string{"warning integrated-gpu", "warning gpu-unsupported"},
			says:    []string{"export ROCR_VISIBLE_DEVICES=1", "HSA_OVERRIDE_GFX_VERSION=10.3.0"}, omits: []string{"9.0.0"},
		},
		{
			name: "5.7.1 without device-libs", machine: radeon7900,
			tree:    func(m machine) { m.ROCm("", "5.7.1", 17); m.Remove("amdgcn") },
			message: "┌ Warning: Device libraries are unavailable, device intrinsics will be disabled.",
			want:    []string{"error missing-component"}, says: []string{"--with device-libs"},
		},
		{
			name: "5.7.1 without MIOpen", machine: radeon7900, tree: release("5.7.1", 17),
			binary:  program(elf{Needed: []string{"libMIOpen.so.1"}}),
			message: "libMIOpen.so.1: cannot open shared object file", want: []string{"error missing-component"},
			says: []string{"--with miopen"},
		},
		{
			name: "gfx1100 needs LLVM 15", machine: radeon7900, binary: program(elf{Texts: []string{"LLVM version 13.0.1"}}),
			message: "'gfx1100' is not a recognized processor for this target (ignoring processor)",
			want:    []string{"error compiler-too-old"}, says: []string{"gfx1100 needs LLVM 15, but the program has LLVM 13"},
		},
		{
			name: "bitcode of LLVM 17 for clang 15", machine: radeon6800,
			tree: func(m machine) {
				m.ROCm("", "5.7.1", 15)
				m.Write("amdgcn/bitcode/ocml.bc", fakeelf.Bitcode("LLVM17.0.6"))
			},
			want: []string{"error bitcode-mismatch"}, says: []string{"LLVM17.0.6", "with LLVM 15"},
		},
		{
			name: "bitcode of LLVM 17 for a program with LLVM 15 in it", machine: radeon6800, tree: release("5.7.1", 17),
			binary: program(elf{Texts: []string{"LLVM15.0.7jl"}}),
			want:   []string{"error bitcode-mismatch"}, says: []string{"the program reads them with LLVM 15"},
		},
		{
			name: "an MI100 and an image built without a GPU", machine: mi100, binary: builtFor("gfx803"),
			message: "hipErrorNoBinaryForGpu",
			want:    []string{"error no-code-for-gpu"},
			says:    []string{"gfx908:sramecc+:xnack-", "gfx803", "--offload-arch=gfx908"},
		},
	})
}

// mi100 has ECC on.
func mi100(m machine) { m.GPU(0x738c, 90008, "capability 746037888") }
