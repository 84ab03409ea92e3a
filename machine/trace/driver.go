package trace

import (
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Reach is how far a process came on its way to a GPU.
type Reach int

const (
	// NoDriver means that it never tried to open the driver.
	NoDriver Reach = iota
	// TriedDriver means that it tried, and that its runtime took no GPU.
	TriedDriver
	// FoundGPU means that its runtime set up a GPU. A program that only lists GPUs ends here.
	FoundGPU
	// UsedGPU means that it got a queue, which all work for a GPU goes through.
	UsedGPU
)

func (r Reach) String() string { return [...]string{"not-tried", "not-found", "found", "used"}[r] }

// MarshalText gives the name that reports use.
func (r Reach) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

const (
	computeDevice = "/dev/kfd"
	// windowsDevice is the GPU under WSL. Its requests are not decoded, so opening it counts as FoundGPU.
	windowsDevice = "/dev/dxg"
)

func isGPUDevice(path string) bool {
	return path == computeDevice || path == windowsDevice || strings.HasPrefix(path, "/dev/dri/renderD")
}

func (t *tracer) noteDevice(w *watched, c call, path string) {
	if w.Reach == NoDriver && (path == computeDevice || path == windowsDevice) {
		// The runtime has just read its variables, which the program may have changed since its start.
		w.Reach = TriedDriver
		t.readSurroundings(w.Process, w.PID)
		if environ, found := currentEnviron(c.thread); found {
			w.Environ = environ
		}
	}
	switch {
	case c.errno == 0:
		w.opened = appendNew(w.opened, path)
		w.Denied = slices.DeleteFunc(w.Denied, func(f Failure) bool { return f.Name == path })
		if path == windowsDevice {
			w.Reach = max(w.Reach, FoundGPU)
		}
	case !slices.Contains(w.opened, path):
		w.Denied = appendNew(w.Denied, Failure{path, Errno(c.errno)})
	}
}

const (
	acquireVM       = "ACQUIRE_VM"
	allocate        = "ALLOC_MEMORY_OF_GPU"
	mapMemory       = "MAP_MEMORY_TO_GPU"
	createQueue     = "CREATE_QUEUE"
	createCopyQueue = "CREATE_QUEUE (DMA)"
	setTrapHandler  = "SET_TRAP_HANDLER"
)

// IsVital reports whether a refused request is one without which no program can use a GPU.
func (f Failure) IsVital() bool {
	return slices.Contains([]string{acquireVM, allocate, mapMemory, createQueue}, f.Name)
}

// requestNames follows Linux's kfd_ioctl.h.
var requestNames = map[uint8]string{
	0x01: "GET_VERSION", 0x02: createQueue, 0x03: "DESTROY_QUEUE", 0x04: "SET_MEMORY_POLICY", 0x05: "GET_CLOCK_COUNTERS",
	0x06: "GET_PROCESS_APERTURES", 0x07: "UPDATE_QUEUE", 0x08: "CREATE_EVENT", 0x0c: "WAIT_EVENTS",
	0x11: "SET_SCRATCH_BACKING_VA", 0x12: "GET_TILE_CONFIG", 0x13: setTrapHandler, 0x14: "GET_PROCESS_APERTURES_NEW",
	0x15: acquireVM, 0x16: allocate, 0x17: "FREE_MEMORY_OF_GPU", 0x18: mapMemory, 0x19: "UNMAP_MEMORY_FROM_GPU",
	0x1a: "SET_CU_MASK", 0x1c: "GET_DMABUF_INFO", 0x1d: "IMPORT_DMABUF", 0x1e: "ALLOC_QUEUE_GWS", 0x20: "SVM",
	0x21: "SET_XNACK_MODE", 0x23: "AVAILABLE_MEMORY",
}

func (w *watched) afterRequest(c call) {
	const computeRequests, firstRestart = 'K', 512 // The kernel repeats a call that ends with an errno from there on.
	kind, number := uint8(c.args[1]>>8), uint8(c.args[1])
	name := requestNames[number]
	telling := c.errno != 0 || name == createQueue || name == setTrapHandler
	if kind != computeRequests || !telling || c.errno == unix.EINTR || c.errno == unix.EAGAIN || c.errno >= firstRestart {
		return
	}
	// The console's requests are of the same kind.
	if device, _ := os.Readlink(descriptorLink(c.thread, c.args[0])); device != computeDevice {
		return
	}
	if name == "" {
		name = fmt.Sprintf("request %#x", number)
	} else if name == createQueue && !c.asksForComputeQueue() {
		name = createCopyQueue
	}
	switch {
	case c.errno != 0:
		w.Refused = appendNew(w.Refused, Failure{name, Errno(c.errno)})
	case name == setTrapHandler:
		w.Reach = max(w.Reach, FoundGPU)
	default:
		w.Reach = UsedGPU
	}
}

func (c call) asksForComputeQueue() bool {
	const typeOffset, compute, computeAQL = 40, 0, 2 // in struct kfd_ioctl_create_queue_args
	var queueType uint32
	_, _ = binary.Decode(c.read(c.args[2]+typeOffset, 4), binary.NativeEndian, &queueType) // Unread, it is taken for one.
	return queueType == compute || queueType == computeAQL
}
