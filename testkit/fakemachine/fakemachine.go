// Package fakemachine lays out a machine in a directory, as --sysroot reads it.
package fakemachine

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"rocmup/machine/host"
	"rocmup/testkit/fakeelf"
)

// UID is the machine's user, who is called alice and owns none of its files.
const UID = 41000

// The directories that tests change most.
const (
	Nodes  = "/sys/class/kfd/kfd/topology/nodes"
	LibDir = "/usr/lib/x86_64-linux-gnu"
)

// RenderGID is the group of the devices. Without root, a test can give files only its own.
func RenderGID() int {
	if os.Geteuid() == 0 {
		return 109
	}
	return os.Getegid()
}

// Machine is a directory laid out like /. Its methods end the test if they fail.
type Machine struct {
	Root string

	t           testing.TB
	cards, gpus int
	environ     []string
}

// Empty returns a machine of which nothing is known.
func Empty(t testing.TB) *Machine { return &Machine{Root: t.TempDir(), t: t} }

// New returns a healthy Debian 12 with the driver loaded and no GPU yet.
func New(t testing.TB) *Machine {
	m := Empty(t)
	m.Distro("debian", "12", "2.36")
	m.Write("/proc/sys/kernel/osrelease", "6.8.0-45-generic\n")
	m.Write("/proc/cmdline", "root=UUID=0a1b2c3d ro quiet\n")
	m.Write("/etc/passwd", fmt.Sprintf("root:x:0:0::/root:/bin/sh\nalice:x:%d:%[1]d::/home/alice:/bin/sh\n", UID))
	m.Write("/etc/group", fmt.Sprintf("video:x:44044:alice\nrender:x:%d:\n", RenderGID()))
	m.Groups(44044, RenderGID())
	m.Write("/sys/module/amdgpu/initstate", "live\n")
	m.Link("/sys/class/kfd/kfd", "../../devices/virtual/kfd/kfd")
	m.Write("/sys/devices/virtual/kfd/kfd/topology/nodes/0/properties", "cpu_cores_count 16\nsimd_count 0\nmem_banks_count 1\n")
	m.Write(Nodes+"/0/mem_banks/0/properties", "heap_type 0\nsize_in_bytes 67155521536\n")
	m.Device("/dev/kfd", 0o660)
	for _, soname := range []string{"libm.so.6", "libnuma.so.1"} {
		m.Write(LibDir+"/"+soname, fakeelf.File{Soname: soname}.String())
	}
	return m
}

func (m *Machine) check(err error) {
	if err != nil {
		m.t.Helper()
		m.t.Fatal(err)
	}
}

// Path is where one of the machine's paths lies.
func (m *Machine) Path(path string) string { return filepath.Join(m.Root, path) }

// Open reads the machine as it is now.
func (m *Machine) Open() *host.Machine {
	opened, err := host.Open(m.Root)
	m.check(err)
	return opened
}

// Write makes or replaces a file. One that starts with #! is executable.
func (m *Machine) Write(path, content string) {
	mode := os.FileMode(0o644)
	if strings.HasPrefix(content, "#!") {
		mode = 0o755
	}
	m.Dir(filepath.Dir(path))
	m.check(os.WriteFile(m.Path(path), []byte(content), mode))
}

// Dir makes a directory.
func (m *Machine) Dir(path string) { m.check(os.MkdirAll(m.Path(path), 0o755)) }

// Link makes a symbolic link.
func (m *Machine) Link(path, target string) {
	m.Dir(filepath.Dir(path))
	m.check(os.Symlink(target, m.Path(path)))
}

// Remove takes away files and directories that are there.
func (m *Machine) Remove(paths ...string) {
	for _, path := range paths {
		_, err := os.Lstat(m.Path(path))
		m.check(err)
		m.check(os.RemoveAll(m.Path(path)))
	}
}

// Device makes a plain file with a device's group and mode.
func (m *Machine) Device(path string, mode os.FileMode) {
	m.Write(path, "")
	m.check(os.Chown(m.Path(path), -1, RenderGID()))
	m.check(os.Chmod(m.Path(path), mode))
}

// Groups sets those that the user's process has, beside the user's own.
func (m *Machine) Groups(ids ...int) {
	m.Write("/proc/self/status",
		fmt.Sprintf("Name:\tsh\nUid:\t%d\t%[1]d\t%[1]d\t%[1]d\nGid:\t%[1]d\t%[1]d\t%[1]d\t%[1]d\nGroups:\t%s\n", UID,
			strings.Trim(fmt.Sprint(ids), "[]")))
}

// Setenv adds variables, given as NAME=value.
func (m *Machine) Setenv(variables ...string) {
	m.environ = append(m.environ, variables...)
	m.Write("/proc/self/environ", strings.Join(m.environ, "\x00")+"\x00")
}

// Distro sets os-release and the C library.
func (m *Machine) Distro(id, version, glibc string) {
	m.Write("/etc/os-release", fmt.Sprintf("ID=%s\nVERSION_ID=%q\n", id, version))
	m.Write(LibDir+"/libc.so.6", fakeelf.File{Soname: "libc.so.6",
		Texts: []string{"GNU C Library (GNU libc) stable release version " + glibc + "."}}.String())
}

// Card adds a PCI device with its audio function, and returns its directory. It is bound to driver, if one is given.
func (m *Machine) Card(device uint16, driver string) string {
	m.cards++
	dir := fmt.Sprintf("/sys/bus/pci/devices/0000:%02x:00.", m.cards)
	for function, class := range []string{"0x030000\n", "0x040300\n"} {
		m.Write(fmt.Sprint(dir, function, "/vendor"), "0x1002\n")
		m.Write(fmt.Sprint(dir, function, "/device"), fmt.Sprintf("%#04x\n", device))
		m.Write(fmt.Sprint(dir, function, "/class"), class)
	}
	if driver != "" {
		m.Link(dir+"0/driver", "../../../bus/pci/drivers/"+driver)
	}
	return dir + "0"
}

// GPU adds a card that KFD has taken, and returns its PCI directory. The
// properties are further lines of its node's, such as "capability 8832".
func (m *Machine) GPU(device uint16, gfxVersion int, properties ...string) string {
	dir := m.Card(device, "amdgpu")
	m.Partition(device, gfxVersion, 0, properties...)
	return dir
}

// Partition adds a KFD node and a render node to the last card.
func (m *Machine) Partition(device uint16, gfxVersion, number int, properties ...string) {
	m.gpus++
	m.Write(fmt.Sprintf("%s/%d/properties", Nodes, m.gpus), fmt.Sprintf(
		"cpu_cores_count 0\nsimd_count 64\ngfx_target_version %d\nvendor_id 4098\ndevice_id %d\nlocation_id %d\ndomain 0\ndrm_render_minor %d\n%s\n",
		gfxVersion, device, m.cards<<8|number, 127+m.gpus, strings.Join(properties, "\n")))
	m.Device(fmt.Sprintf("/dev/dri/renderD%d", 127+m.gpus), 0o660)
}

// Unload takes the driver out of the kernel.
func (m *Machine) Unload() {
	m.Remove("/sys/module/amdgpu", "/sys/class/kfd", "/sys/devices/virtual/kfd", "/dev/kfd")
}

// ROCm writes a small, whole release under prefix.
func (m *Machine) ROCm(prefix, version string, llvm int) {
	library := func(soname string, needed []string, opens ...string) {
		m.Write(prefix+"/lib/"+soname,
			fakeelf.File{Soname: soname, Needed: append(needed, "libc.so.6"), RunPath: "$ORIGIN", Texts: opens}.String())
	}
	library("libhsakmt.so.1", []string{"libnuma.so.1"})
	library("libhsa-runtime64.so.1", []string{"libhsakmt.so.1"})
	library("libamd_comgr.so.2", nil)
	library("libamdhip64.so.5", []string{"libhsa-runtime64.so.1"}, "libamd_comgr.so.2")
	m.Write(prefix+"/bin/rocminfo", fakeelf.File{Needed: []string{"libhsa-runtime64.so.1"}, RunPath: "$ORIGIN/../lib"}.String())
	m.Write(prefix+"/bin/hipcc", "#!/bin/sh\n")
	m.Write(prefix+"/llvm/bin/clang", fakeelf.File{Needed: []string{"libc.so.6"}}.String())
	m.Dir(fmt.Sprintf("%s/llvm/lib/clang/%d", prefix, llvm))
	m.Write(prefix+"/amdgcn/bitcode/ocml.bc", fakeelf.Bitcode(fmt.Sprintf("LLVM%d.0.0git", llvm)))
	m.Write(prefix+"/.info/version", version+"-1\n")
}

// OpenCL adds the OpenCL runtime to a release, and registers it.
func (m *Machine) OpenCL(prefix string) {
	m.Write(prefix+"/lib/libamdocl64.so", fakeelf.File{Soname: "libamdocl64.so",
		Needed: []string{"libhsa-runtime64.so.1"}, RunPath: "$ORIGIN", Texts: []string{"libamd_comgr.so.2"}}.String())
	m.Write(host.VendorsDir+"/amdocl64.icd", prefix+"/lib/libamdocl64.so\n")
}
