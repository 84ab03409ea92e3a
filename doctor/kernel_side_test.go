package doctor

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"rocmup/manifest"
)

// under is a distro with a running kernel, and a card that amdgpu has not taken.
func under(id, release, kernel string, device uint16) func(machine) {
	return func(m machine) {
		m.Distro(id, release, "2.39")
		m.Write("/proc/sys/kernel/osrelease", kernel)
		m.Card(device, "")
	}
}

func TestDriverFixesAreThisDistrosCommands(t *testing.T) {
	const rx6800, rx9070, mi300x, strixHalo = 0x73bf, 0x7550, 0x74a1, 0x1586
	debian := func(kernel string, device uint16, components string) func(machine) {
		return func(m machine) {
			under("debian", "12", kernel, device)(m)
			m.Write("/etc/apt/sources.list.d/d.list", "deb https://mirror.example/debian bookworm "+components+"\n")
		}
	}
	scenarios := []scenario{
		{name: "firmware on Proxmox", machine: debian("6.8.12-4-pve", rx6800, "main"), says: []string{"pve-firmware"},
			omits: []string{"firmware-amd-graphics", "non-free"}},
		{name: "a newer kernel on Proxmox", machine: debian("6.8.12-4-pve", rx9070, "main"),
			says: []string{"proxmox-kernel"}, omits: []string{"firmware-amd-graphics", "dkms"}},
		{name: "firmware on Debian", machine: debian("6.1.0", rx6800, "main"),
			says: []string{"non-free-firmware/' /etc/apt/sources.list.d/d.list", "--no-remove firmware-amd-graphics"}},
		{name: "firmware on Debian, enabled", machine: debian("6.1.0", rx6800, "main non-free-firmware"),
			omits: []string{"sed "}},
		{name: "firmware on RHEL 10", machine: under("rhel", "10.0", "6.12.0-55.el10", rx6800),
			says: []string{"amd-gpu-firmware"}},
		{name: "an RX 9070 on Debian 12", machine: debian("6.1.0", rx9070, "main"),
			says: []string{"deb https://mirror.example/debian bookworm-backports"}},
		{name: "an RX 9070 on Ubuntu 24.04", machine: under("ubuntu", "24.04", "6.8.0", rx9070),
			says: []string{"linux-generic-hwe-24.04"}, omits: []string{"dkms"}},
		{name: "an RX 9070 on Ubuntu 22.04", machine: under("ubuntu", "22.04", "6.8.0", rx9070),
			says: []string{"amdgpu/31.70/ubuntu jammy", "amdgpu-dkms"}},
		{name: "an RX 9070 on Fedora", machine: under("fedora", "40", "6.8.0", rx9070),
			says: []string{"dnf upgrade kernel"}, omits: []string{"dkms"}},
		{name: "an APU gets no DKMS", machine: under("ubuntu", "22.04", "6.8.0", strixHalo),
			says: []string{"do-release-upgrade"}, omits: []string{"dkms"}},
		{name: "an MI300X on RHEL 9", says: []string{"amdgpu/31.70/el/", "kernel-devel-matched"}, machine: func(m machine) {
			under("rhel", "9.2", "5.14.0-284.el9_2", mi300x)(m)
			m.Link("/sys/bus/pci/devices/0000:01:00.0/driver", "amdgpu")
		}},
		{name: "no extra modules for Ubuntu's 7.0", omits: []string{"modules-extra"}, machine: func(m machine) {
			under("ubuntu", "26.04", "7.0.0-15-generic", rx6800)(m)
			m.Unload()
		}},
	}
	for i := range scenarios {
		scenarios[i].want = []string{"error driver-unusable"}
	}
	runScenarios(t, scenarios)
}

func TestFirmwareAreaIsAddedToBothKindsOfSource(t *testing.T) {
	path := filepath.Join(t.TempDir(), "sources")
	before := "deb [arch=amd64] https://x.example/d bookworm main contrib\nComponents: main\nComponents: main non-free-firmware\n"
	if err := os.WriteFile(path, []byte(before), 0o644); err != nil {
		t.Fatal(err)
	}
	command := strings.NewReplacer("sudo ", "", "{subject}", "non-free-firmware", "{sources}",
		path).Replace(known().Hardware.Remedy("enable-area", manifest.Host{}, "non-free-firmware"))
	output, err := exec.Command("sh", "-ec", command+"; "+command+"; cat "+path).CombinedOutput()
	if strings.Count(string(output), "main non-free-firmware") != 3 || strings.Count(string(output), "firmware") != 3 {
		t.Errorf("%v: %s", err, output)
	}
}

func TestDriverWindows(t *testing.T) {
	dkms := func(module string) func(machine) {
		return with(func(m machine) { m.Distro("ubuntu", "24.04", "2.39"); m.Write("/sys/module/amdgpu/version", module) })
	}
	runScenarios(t, []scenario{
		{name: "6.4 with 7.2", machine: dkms("6.12.12"), release: "7.2.0"},
		{name: "30.10 with 7.2", machine: dkms("6.14.14"), release: "7.2.0"},
		{name: "30.10 with 10.0", machine: dkms("6.14.14"), release: "10.0.0"},
		{name: "30.30 with 10.0", machine: dkms("6.16.13"), release: "10.0.0"},
		{name: "6.2 with 10.0", machine: dkms("6.8.5"), release: "10.0.0", want: []string{"warning driver-mismatch"},
			says: []string{"amdgpu/31.70/ubuntu noble"}},
		{name: "31.50 with 6.2", machine: dkms("7.1.3.31500000"), release: "6.2.4",
			want: []string{"warning driver-mismatch"}, says: []string{"amdgpu/30.10/ubuntu noble"}},
	})
}

func TestIntegratedGPUsDriverAndMemory(t *testing.T) {
	const half = "16777216" // 64 GiB
	strixHalo := func(files ...string) func(machine) {
		return func(m machine) {
			m.Distro("ubuntu", "24.04", "2.39")
			m.GPU(0x1586, 110501, "cwsr_size 1")
			m.Write("/proc/meminfo", "MemTotal:       134217728 kB\n")
			for pair := range slices.Chunk(files, 2) {
				m.Write(pair[0], pair[1])
			}
		}
	}
	runScenarios(t, []scenario{
		{
			name: "a kernel without the fix", release: "7.2.0", want: []string{"warning driver-mismatch"},
			says:    []string{"linux-generic-hwe-24.04", "linux-oem-24.04c"},
			machine: func(m machine) { m.Distro("ubuntu", "24.04", "2.39"); m.GPU(0x1586, 110501) },
		},
		{name: "a raised limit", machine: strixHalo("/sys/module/ttm/parameters/pages_limit", "26214400")},
		{name: "the default limit", machine: strixHalo("/sys/module/ttm/parameters/pages_limit", half),
			want: []string{"info gpu-memory"}, says: []string{"64 of the machine's 128 GiB", "options ttm pages_limit="}},
		{
			name: "a limit for the wrong module", want: []string{"warning gpu-memory", "warning driver-mismatch"},
			says: []string{"options amdttm pages_limit=26214400", "remove amdgpu-dkms"},
			machine: strixHalo("/sys/module/amdgpu/version", "6.16.13", "/sys/module/amdttm/parameters/pages_limit", half,
				"/etc/modprobe.d/ttm.conf", "options ttm pages_limit=26214400\n"),
		},
	})
}

func TestWSL(t *testing.T) {
	runtime := elf{Soname: "libhsa-runtime64.so.1", Texts: []string{"/dev/kfd", "librocdxg.so"}, RunPath: "$ORIGIN"}.String()
	library := elf{Soname: "librocdxg.so.1"}.String()
	tree := func(release string, files ...string) func(machine) {
		return func(m machine) {
			m.ROCm("", release, 22)
			m.Write("lib/libhsa-runtime64.so.1", runtime)
			for _, name := range files {
				m.Write("lib/"+name, library)
			}
		}
	}
	const core = "/srv/venv/lib/python3.12/site-packages/_rocm_sdk_core/lib/"
	runScenarios(t, []scenario{
		{name: "whole", machine: wsl, tree: tree("7.13.0", "librocdxg.so")},
		{name: "no library", machine: wsl, tree: tree("7.13.0"), want: []string{"error missing-component"},
			says: []string{"--with wsl"}},
		{name: "no variable", machine: wsl, tree: tree("7.2.0", "librocdxg.so"), want: []string{"error gpus-hidden"},
			says: []string{"set HSA_ENABLE_DXG_DETECTION=1"}},
		{name: "with the variable", machine: func(m machine) { wsl(m); m.Setenv("HSA_ENABLE_DXG_DETECTION=1") },
			tree: tree("7.2.0", "librocdxg.so")},
		{name: "a wheel gets the host's library", want: []string{"warning missing-component"},
			says: []string{"ln -sfn librocdxg.so.1 " + core}, machine: func(m machine) {
				wsl(m)
				m.Setenv("VIRTUAL_ENV=/srv/venv")
				m.Write(core+"libhsa-runtime64.so.1", runtime)
				m.Write(core+"librocdxg.so.1", library)
				m.Write(libDir+"/librocdxg.so", library)
			}},
		{name: "a container", want: []string{"warning container-devices"},
			says: []string{"librocdxg.so:/usr/lib/librocdxg.so"}, machine: func(m machine) {
				wsl(m)
				m.Remove("/dev/dxg")
				m.Write("/.dockerenv", "")
			}},
	})
}

func TestMachineWithoutROCmGetsItsNextCommands(t *testing.T) {
	for want, s := range map[string]scenario{
		"rocmup install 6.3 --gpu auto  # the newest release that supports gfx906\n": {machine: radeonVII},
		"": {machine: radeonVII,
			tree: release("6.2.4", 18)},
	} {
		if got := examine(t, s.request(t)).Next; !strings.HasPrefix(got, want) || want == "" && got != "" {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
