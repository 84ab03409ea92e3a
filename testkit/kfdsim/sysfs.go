package kfdsim

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

const topologyDir = "sys/devices/virtual/kfd/kfd/topology"

// fileWriter makes the files of /sys and /dev under a directory, and keeps its errors.
type fileWriter struct {
	root string
	err  error
}

func (w *fileWriter) mkdir(name string) {
	w.err = errors.Join(w.err, os.MkdirAll(filepath.Join(w.root, name), 0o755))
}

func (w *fileWriter) write(name, text string, mode fs.FileMode) {
	w.mkdir(filepath.Dir(name))
	path := filepath.Join(w.root, name)
	w.err = errors.Join(w.err, os.WriteFile(path, []byte(text), mode), os.Chmod(path, mode))
}

func (w *fileWriter) link(name, destination string) {
	w.mkdir(filepath.Dir(name))
	w.err = errors.Join(w.err, os.Symlink(destination, filepath.Join(w.root, name)))
}

func (w *fileWriter) line(name, format string, args ...any) {
	w.write(name, fmt.Sprintf(format+"\n", args...), 0o644)
}

// properties writes a directory's properties file from words that are names and values in turn.
func (w *fileWriter) properties(dir, format string, args ...any) {
	var text strings.Builder
	for i, word := range strings.Fields(fmt.Sprintf(format, args...)) {
		text.WriteString(word + []string{" ", "\n"}[i%2])
	}
	w.write(dir+"/properties", text.String(), 0o644)
}

func nodeDir(node int) string { return fmt.Sprintf("%s/nodes/%d", topologyDir, node) }

func (w *fileWriter) machine(gpus []GPU) {
	w.link("sys/class/kfd/kfd", "../../devices/virtual/kfd/kfd")
	w.line("sys/module/amdgpu/initstate", "live")
	w.line("sys/module/amdgpu/refcnt", "0")
	w.mkdir("sys/module/amdgpu/holders")
	w.mkdir("sys/bus/pci/drivers/amdgpu")
	w.mkdir("dev/dri")
	w.write("dev/kfd", "", 0o666)
	w.link("dev/fd", "/proc/self/fd")
	for fd, name := range []string{"stdin", "stdout", "stderr"} {
		w.link("dev/"+name, fmt.Sprintf("fd/%d", fd))
	}

	w.line(topologyDir+"/generation_id", "1")
	w.line(topologyDir+"/system_properties", "platform_oem 0\nplatform_id 0\nplatform_rev 0")
	w.line(nodeDir(0)+"/gpu_id", "0")
	w.line(nodeDir(0)+"/name", "")
	w.properties(nodeDir(0), `cpu_cores_count %d simd_count 0 mem_banks_count 1 caches_count 0 io_links_count %d
		p2p_links_count 0 cpu_core_id_base 0 simd_id_base 0 gfx_target_version 0 vendor_id 0 device_id 0 location_id 0
		domain 0 drm_render_minor 0 max_engine_clk_ccompute 3000`, runtime.NumCPU(), len(gpus))
	w.properties(nodeDir(0)+"/mem_banks/0", "heap_type 0 size_in_bytes %d flags 0 width 64 mem_clk_max 3200", 16<<30)

	for i, gpu := range gpus {
		model, known := models[gpu.Target]
		if !known {
			w.err = errors.Join(w.err, fmt.Errorf("there is no model of %s", gpu.Target))
			continue
		}
		w.node(i+1, gpu, model)
		w.ioLinks(i+1, gpu)
		w.pciDevice(i+1, gpu, model)
	}
}

// A GPU's PCI bus and render node follow from the number of its KFD node.
func pciBus(node int) int      { return node + 2 }
func renderMinor(node int) int { return node + 127 }

func (w *fileWriter) node(node int, gpu GPU, m model) {
	var major, minor, stepping int
	digits := strings.TrimPrefix(string(gpu.Target), "gfx")
	_, err := fmt.Sscanf(digits[:len(digits)-2]+" "+digits[len(digits)-2:], "%d %1x%1x", &major, &minor, &stepping)
	w.err = errors.Join(w.err, err)

	simds, waveSize, waves, arrays := 4, 64, 10, 4
	if major >= 10 {
		simds, waveSize, waves, arrays = 2, 32, 16, 2
	}
	// Bits 12 and 13 are the kind of doorbell, and 26 is ECC. Bit 27, the SVM requests, stays off.
	capability := 0x280 | 2<<12
	if major < 9 {
		capability = 0x280 | 1<<12
	}
	if m.ecc {
		capability |= 1 << 26
	}
	uuid, heap := UUID(node-1), 1
	if gpu.NoUUID {
		uuid = 0
	}
	if gpu.SmallBAR {
		heap = 2
	}
	dir, firstSIMD := nodeDir(node), 0x80000000+node*4096
	w.line(dir+"/gpu_id", "%d", 4000+node)
	w.line(dir+"/name", "ip discovery")
	w.properties(dir, `cpu_cores_count 0 simd_count %d mem_banks_count 1 caches_count 2 io_links_count 1
		p2p_links_count 0 cpu_core_id_base 0 simd_id_base %d max_waves_per_simd %d lds_size_in_kb 64 gds_size_in_kb 0
		num_gws 0 wave_front_size %d array_count %d simd_arrays_per_engine 1 cu_per_simd_array %d simd_per_cu %d
		max_slots_scratch_cu 32 gfx_target_version %d vendor_id 4098 device_id %d location_id %d domain 0
		drm_render_minor %d hive_id 0 num_sdma_engines 2 num_sdma_xgmi_engines 0 num_sdma_queues_per_engine 8
		num_cp_queues 24 max_engine_clk_fcompute 1700 local_mem_size 0 fw_version 500 capability %d debug_prop 0
		sdma_fw_version 100 unique_id %d num_xcc 1 max_engine_clk_ccompute 3000`,
		m.computeUnits*simds, firstSIMD, waves, waveSize, arrays, m.computeUnits/arrays, simds,
		major*10000+minor*100+stepping, m.pciDevice, pciBus(node)<<8, renderMinor(node), capability, uuid)
	w.properties(dir+"/mem_banks/0", "heap_type %d size_in_bytes %d flags 0 width 256 mem_clk_max 1000",
		heap, m.memoryMiB<<20)
	for i, size := range []int{16, 4096} {
		w.properties(fmt.Sprintf("%s/caches/%d", dir, i), `processor_id_low %d level %d size %d cache_line_size 64
			cache_lines_per_tag 0 association 0 latency 0 type 9 sibling_map 1`, firstSIMD, i+1, size)
	}
}

// ioLinks connects a GPU and the CPU in both directions.
func (w *fileWriter) ioLinks(node int, gpu GPU) {
	flags := 1
	if gpu.NoAtomics {
		flags = 13
	}
	link := func(from, index, to int) {
		w.properties(fmt.Sprintf("%s/io_links/%d", nodeDir(from), index), `type 2 version_major 0 version_minor 0
			node_from %d node_to %d weight 20 min_latency 0 max_latency 0 min_bandwidth 312 max_bandwidth 32000
			recommended_transfer_size 0 flags %d`, from, to, flags)
	}
	link(0, node-1, node)
	link(node, 0, 0)
}

// pciDevice writes what a GPU has outside KFD.
func (w *fileWriter) pciDevice(node int, gpu GPU, m model) {
	address := fmt.Sprintf("0000:%02x:00.0", pciBus(node))
	device := "devices/pci0000:00/" + address
	w.line("sys/"+device+"/vendor", "0x1002")
	w.line("sys/"+device+"/device", "%#04x", m.pciDevice)
	w.line("sys/"+device+"/class", "0x030000")
	w.line("sys/"+device+"/revision", "0xc1")
	w.link("sys/"+device+"/driver", "../../../bus/pci/drivers/amdgpu")
	w.link("sys/bus/pci/devices/"+address, "../../../"+device)
	render := fmt.Sprintf("renderD%d", renderMinor(node))
	w.link(fmt.Sprintf("sys/class/drm/card%d/device", node-1), "../../../"+device)
	w.link("sys/class/drm/"+render+"/device", "../../../"+device)
	if mode, exists := map[RenderNode]fs.FileMode{Open: 0o666, Denied: 0o600}[gpu.Node]; exists {
		w.write("dev/dri/"+render, string(cmp.Or(gpu.Kernels, "iota"))+"\n", mode)
	}
}
