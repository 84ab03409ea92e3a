package host

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"rocmup/rocm"
)

const (
	amdVendor        = 0x1002
	displayClass     = 0x03
	acceleratorClass = 0x1200
	pciDir           = "/sys/bus/pci/devices"
)

// GPU is one AMD GPU, from the PCI bus, from KFD or from both.
type GPU struct {
	Address string
	// Device is the PCI device id, or zero if it is unknown.
	Device uint16
	// Name is libdrm's, if the machine has that list.
	Name string
	// Driver is the one that is bound to it, if any.
	Driver string
	// IOMMU is the type of its IOMMU group (identity, DMA, DMA-FQ), if it has one.
	IOMMU string
	// MESFirmware is the version of its scheduler's firmware, or zero.
	MESFirmware uint64
	// Nodes are its KFD nodes: none if KFD lacks it, several if it is partitioned.
	Nodes []Node

	revision uint64
}

// PCIID is spelled as lspci does: 1002:740f. It is empty if the device is unknown.
func (g GPU) PCIID() string {
	if g.Device == 0 {
		return ""
	}
	return fmt.Sprintf("%04x:%04x", amdVendor, g.Device)
}

// Target is what KFD reports, or nothing. The manifest also knows it from Device.
func (g GPU) Target() rocm.Target {
	if len(g.Nodes) == 0 {
		return ""
	}
	return g.Nodes[0].Target()
}

// SRAMECC reports whether the GPU runs with ECC, and whether the kernel says.
func (g GPU) SRAMECC() (on, known bool) {
	if len(g.Nodes) == 0 {
		return false, false
	}
	capability := g.Nodes[0].Properties["capability"]
	return capability&(1<<26) != 0, capability != 0
}

// GPUs lists the AMD GPUs: those with a KFD node in the runtime's order, then the rest.
func (m *Machine) GPUs() []GPU {
	gpus := joinNodes(m.pciGPUs(), m.Topology().Nodes)
	if len(gpus) > 0 {
		names := m.Value("/usr/share/libdrm/amdgpu.ids")
		for i, gpu := range gpus {
			gpus[i].Name = productName(names, gpu)
		}
	}
	return gpus
}

// GPUsKnown reports whether finding no GPU means that there is none.
func (m *Machine) GPUsKnown() bool {
	return m.local || m.Exists("/sys/bus/pci") || m.Exists("/sys/class")
}

func (m *Machine) pciGPUs() (gpus []GPU) {
	for _, dir := range m.Find(pciDir, "*") {
		if m.hex(dir+"/vendor") != amdVendor {
			continue
		}
		// The vendor also makes the card's audio function and bridges.
		class := m.hex(dir+"/class") >> 8
		if unknown := class == 0 && strings.HasSuffix(dir, ".0"); class>>8 != displayClass &&
			class != acceleratorClass && !unknown {
			continue
		}
		gpus = append(gpus, GPU{
			Address:     filepath.Base(dir),
			Device:      uint16(m.hex(dir + "/device")),
			Driver:      m.boundDriver(dir),
			IOMMU:       m.Value(dir + "/iommu_group/type"),
			MESFirmware: m.hex(dir + "/fw_version/mes_fw_version"),
			revision:    m.hex(dir + "/revision"),
		})
	}
	return gpus
}

func (m *Machine) boundDriver(dir string) string {
	if target, err := m.ReadLink(dir + "/driver"); err == nil {
		return filepath.Base(target)
	}
	// A copy that followed or dropped the link may still say it here.
	for line := range strings.Lines(m.Value(dir + "/uevent")) {
		if driver, ok := strings.CutPrefix(line, "DRIVER="); ok {
			return strings.TrimSpace(driver)
		}
	}
	return ""
}

func (m *Machine) hex(path string) uint64 {
	value, err := strconv.ParseUint(strings.TrimPrefix(strings.ToLower(m.Value(path)), "0x"), 16, 32)
	if err != nil {
		return 0
	}
	return value
}

// joinNodes gives each GPU node to its card, and makes a card for a node that has none.
func joinNodes(gpus []GPU, nodes []Node) []GPU {
	for _, node := range nodes {
		if !node.IsGPU() {
			continue
		}
		i := cardOf(gpus, node, nodes)
		if i < 0 {
			i, gpus = len(gpus), append(gpus, GPU{Address: node.address(), Driver: "amdgpu"})
		}
		gpus[i].Device = cmp.Or(gpus[i].Device, uint16(node.Properties["device_id"]))
		gpus[i].Nodes = append(gpus[i].Nodes, node)
	}
	rank := func(gpu GPU) int {
		if len(gpu.Nodes) == 0 {
			return math.MaxInt
		}
		return gpu.Nodes[0].Number
	}
	slices.SortStableFunc(gpus, func(a, b GPU) int { return cmp.Compare(rank(a), rank(b)) })
	return gpus
}

func cardOf(gpus []GPU, node Node, nodes []Node) int {
	address, device := node.address(), uint16(node.Properties["device_id"])
	at := func(address string) func(Node) bool {
		return func(other Node) bool { return other.IsGPU() && other.address() == address }
	}
	for _, fits := range []func(GPU) bool{
		func(gpu GPU) bool { return len(gpu.Nodes) == 0 && gpu.Address == address },
		// A partition has its number in the address's function.
		func(gpu GPU) bool {
			return gpu.Address == address[:len(address)-1]+"0" && !slices.ContainsFunc(gpu.Nodes, at(address))
		},
		// Old kernels give no domain, and a cut-off file no address.
		func(gpu GPU) bool {
			return len(gpu.Nodes) == 0 && (device == 0 || gpu.Device == device) &&
				!slices.ContainsFunc(nodes, at(gpu.Address))
		},
	} {
		if i := slices.IndexFunc(gpus, fits); i >= 0 {
			return i
		}
	}
	return -1
}

func productName(list string, gpu GPU) string {
	prefix := fmt.Sprintf("%04X,\t%02X,", gpu.Device, gpu.revision)
	for line := range strings.Lines(list) {
		if name, ok := strings.CutPrefix(line, prefix); ok {
			return strings.TrimSpace(name)
		}
	}
	return ""
}
