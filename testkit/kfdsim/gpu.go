package kfdsim

import (
	"maps"
	"slices"

	"rocmup/rocm"
)

// GPU is a simulated GPU. Only its target is needed.
type GPU struct {
	Target  rocm.Target
	Kernels Kernels
	Node    RenderNode
	// SmallBAR hides most of its memory from the CPU, and NoAtomics takes PCIe atomics away.
	SmallBAR, NoAtomics bool
	// NoUUID is for a consumer card that reports no unique id.
	NoUUID bool
}

// Kernels says what a program's kernels do.
type Kernels string

// The behaviours of a kernel.
const (
	// Iota writes out[i] = i through the first argument, which is what the doctor's probe expects.
	Iota Kernels = ""
	// Skip does nothing, for programs whose data matter.
	Skip Kernels = "skip"
	// Hang never ends.
	Hang Kernels = "hang"
	// Fault raises the runtime's "Memory access fault".
	Fault Kernels = "fault"
	// Refuse runs none, because the driver creates no queue.
	Refuse Kernels = "refuse"
)

// RenderNode is the state of a GPU's file in /dev/dri.
type RenderNode int

// The states of a render node.
const (
	Open RenderNode = iota
	// Absent is as in a container that was not given the device.
	Absent
	// Denied lets only root open it.
	Denied
)

// GPUs returns one ordinary GPU for each target.
func GPUs(targets ...rocm.Target) (gpus []GPU) {
	for _, target := range targets {
		gpus = append(gpus, GPU{Target: target})
	}
	return gpus
}

// Targets lists the GPUs that can be simulated.
func Targets() []rocm.Target { return slices.Sorted(maps.Keys(models)) }

// UUID is the unique id of the GPU at an index of the list that New was given.
func UUID(index int) uint64 { return (0x51d000000000000 + 1) * uint64(index+1) }

type model struct {
	pciDevice    uint16
	computeUnits int
	memoryMiB    int
	ecc          bool
	// elfMachine is the low byte of e_flags in a code object for this target.
	elfMachine uint8
}

var models = map[rocm.Target]model{
	"gfx803":  {0x67df, 36, 8192, false, 0x2a},
	"gfx900":  {0x687f, 56, 8192, false, 0x2c},
	"gfx906":  {0x66a1, 60, 16384, true, 0x2f},
	"gfx908":  {0x738c, 120, 32768, true, 0x30},
	"gfx90a":  {0x740f, 104, 65536, true, 0x3f},
	"gfx90c":  {0x1638, 8, 512, false, 0x32},
	"gfx942":  {0x74a1, 304, 196608, true, 0x4c},
	"gfx1010": {0x731f, 40, 8192, false, 0x33},
	"gfx1012": {0x7340, 22, 8192, false, 0x35},
	"gfx1030": {0x73bf, 72, 16384, false, 0x36},
	"gfx1031": {0x73df, 40, 12288, false, 0x37},
	"gfx1032": {0x73ff, 32, 8192, false, 0x38},
	"gfx1035": {0x1681, 12, 512, false, 0x3d},
	"gfx1036": {0x164e, 2, 512, false, 0x45},
	"gfx1100": {0x744c, 96, 24576, false, 0x41},
	"gfx1101": {0x747e, 60, 16384, false, 0x46},
	"gfx1102": {0x7480, 32, 8192, false, 0x47},
	"gfx1103": {0x15bf, 12, 512, false, 0x44},
	"gfx1151": {0x1586, 40, 512, false, 0x4a},
	"gfx1201": {0x7550, 64, 16384, false, 0x4e},
}
