package doctor

import (
	"fmt"
	"os/exec"
	"testing"

	"github.com/google/go-cmp/cmp"

	"rocmup/rocm"
	"rocmup/testkit"
	"rocmup/testkit/fakeelf"
	"rocmup/testkit/fakemachine"
)

// with is a machine with an RX 6800 and a change.
func with(change func(machine)) func(machine) { return func(m machine) { radeon6800(m); change(m) } }

func withEnv(variables ...string) func(machine) {
	return with(func(m machine) { m.Setenv(variables...) })
}

func denyNode(number int) func(map[string]map[string]any) {
	const eperm = 1
	return func(files map[string]map[string]any) {
		files[fmt.Sprintf("%s/%d/properties", nodes, number)] = map[string]any{"errno": eperm}
	}
}

func TestHealthyMachinesGetNoFinding(t *testing.T) {
	runScenarios(t, []scenario{
		{name: "nothing is known", bare: true},
		{name: "nothing is known, with a toolchain", bare: true, tree: release("6.2.4", 18)},
		{name: "only PCI ids are known", bare: true, machine: func(m machine) { m.Card(0x73bf, "") }, release: "6.2.4"},
		{name: "no ROCm", machine: radeon6800},
		{name: "a release that is not installed", machine: radeon7900, release: "6.4.1"},
		{name: "a toolchain", machine: radeon6800, tree: func(m machine) { m.ROCm("", "6.2.4", 18); m.OpenCL("") }},
		{name: "the system's ROCm", machine: with(func(m machine) {
			m.ROCm("/opt/rocm-6.2.4", "6.2.4", 18)
			m.OpenCL("/opt/rocm-6.2.4")
			m.Link(opt, "/opt/rocm-6.2.4")
			m.Setenv("ROCM_PATH=/opt/rocm/", "PATH=/opt/rocm/bin:/usr/bin", "LD_LIBRARY_PATH=/opt/rocm/lib")
			dpkg(m, "rocm-core 6.2.4.60204-139~22.04", "rocminfo 1.0.0.60204-139~22.04", "rocm-core6.1.0 6.1.0.60100-82")
		})},
		{name: "a toolchain beside the system's ROCm", tree: release("6.4.1", 19), machine: with(func(m machine) {
			m.ROCm(opt, "5.7.1", 17)
			m.Write(libDir+"/libhsakmt.so.1", elf{Soname: "libhsakmt.so.1"}.String())
		})},
		{name: "a built-in driver", machine: with(func(m machine) { m.Remove("/sys/module/amdgpu/initstate") })},
		{name: "a blacklist, and the driver loaded later",
			machine: with(func(m machine) { m.Write("/etc/modprobe.d/blacklist.conf", "blacklist amdgpu\n") })},
		{name: "Secure Boot with a signed DKMS driver", release: "6.2.4", machine: with(func(m machine) {
			m.Write("/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c", "\x06\x00\x00\x00\x01")
			m.Write("/sys/module/amdgpu/version", "6.8.5\n")
		})},
		{name: "a driver whose window is not known", release: "6.2.4",
			machine: with(func(m machine) { m.Write("/sys/module/amdgpu/version", "8.0.1.32100000\n") })},
		{name: "devices that anyone may open", machine: with(func(m machine) {
			m.Groups()
			m.Device("/dev/kfd", 0o666)
			m.Device("/dev/dri/renderD128", 0o666)
		})},
		{name: "a container with the devices", machine: with(func(m machine) { m.Write("/.dockerenv", "") })},
		{name: "a container with one of two render nodes", machine: with(func(m machine) {
			m.GPU(0x164e, 100306)
			m.Write("/.dockerenv", "")
			m.Remove("/dev/dri/renderD129")
		}), release: "6.2.4"},
		{name: "a container that may not read one node", edit: denyNode(2), release: "6.2.4",
			machine: with(func(m machine) { radeon6800(m); m.Write("/.dockerenv", "") })},
		{name: "a batch job that was given one GPU of two", edit: failOpen("EPERM", "/dev/dri/renderD128"),
			machine: with(func(m machine) { radeon6800(m); m.Setenv("ROCR_VISIBLE_DEVICES=0") })},
		{name: "WSL", machine: wsl, release: "6.2.3"},
		{name: "an APU alone", machine: func(m machine) { m.GPU(0x1586, 110501, "cwsr_size 1") }, release: "7.2.0"},
		{name: "a hidden integrated GPU", machine: func(m machine) {
			m.GPU(0x164e, 100306)
			radeon7900(m)
			m.Setenv("ROCR_VISIBLE_DEVICES=1")
		}, release: "6.2.4"},
		{name: "an integrated GPU hidden from HIP", machine: func(m machine) {
			radeon7900(m)
			m.GPU(0x164e, 100306)
			m.Setenv("HIP_VISIBLE_DEVICES=0")
		}, release: "6.2.4"},
		{name: "a GPU chosen by UUID", machine: func(m machine) {
			m.GPU(0x740f, 90010, "unique_id 1801979520617338022")
			m.Setenv("ROCR_VISIBLE_DEVICES=GPU-1901")
		}},
		{name: "a list that ends at a bad entry", machine: withEnv("HIP_VISIBLE_DEVICES=0,7", "CUDA_VISIBLE_DEVICES=-1")},
		{name: "an empty list before 5.6", machine: withEnv("HIP_VISIBLE_DEVICES="), release: "5.2.3"},
		{name: "the override that works", machine: func(m machine) {
			m.GPU(0x73ef, 100302)
			m.Setenv("HSA_OVERRIDE_GFX_VERSION=10.3.0")
		}, release: "6.2.4", binary: builtFor("gfx1030")},
		{name: "an override that changes nothing", machine: func(m machine) {
			m.GPU(0x740f, 90010)
			m.Setenv("HSA_OVERRIDE_GFX_VERSION=9.0.10")
		}},
		{name: "an override for one node", release: "6.4.1", machine: func(m machine) {
			radeon7900(m)
			m.GPU(0x73ef, 100302)
			m.Setenv("HSA_OVERRIDE_GFX_VERSION_2=10.3.0")
		}},
		{name: "Polaris with its variable", machine: func(m machine) {
			m.GPU(0x67df, 80003)
			m.Setenv("ROC_ENABLE_PRE_VEGA=1")
		}, release: "5.7.1"},
		{name: "a server's old display chip", machine: with(func(m machine) { m.Card(0x515e, "radeon") }), release: "6.2.4"},
		{name: "a node without memory, on a release that bears it", machine: with(func(m machine) {
			m.Write(nodes+"/0/mem_banks/0/properties", "size_in_bytes 0\n")
		}), release: "6.2.4"},
		{name: "gfx906 on an enterprise kernel", machine: func(m machine) {
			radeonVII(m)
			m.Write("/proc/sys/kernel/osrelease", "4.18.0-553.el8_10.x86_64")
		}, release: "5.7.1"},
		{name: "good MES firmware", release: "7.1.1", machine: func(m machine) {
			m.Write(m.GPU(0x150e, 110500)+"/fw_version/mes_fw_version", "0x00000080\n")
			dpkg(m, "linux-firmware 20251125-2")
		}},
		{name: "one GPU behind a translating IOMMU", machine: func(m machine) {
			m.Write(m.GPU(0x738c, 90008)+"/iommu_group/type", "DMA\n")
		}},
		{name: "two GPUs in pass-through mode",
			machine: with(func(m machine) { m.Write(m.GPU(0x73bf, 100300)+"/iommu_group/type", "identity\n") })},
		{name: "Mesa's and NVIDIA's OpenCL alone", machine: with(func(m machine) {
			m.Write("/etc/OpenCL/vendors/rusticl.icd", "libRusticlOpenCL.so.1\n")
			m.Write("/etc/OpenCL/vendors/nvidia.icd", "libnvidia-opencl.so.1\n")
		})},
		{name: "one pinned repository, beside the driver's", machine: with(func(m machine) {
			m.Write("/etc/apt/sources.list.d/rocm.list",
				"deb https://repo.radeon.com/rocm/apt/6.2.4 jammy main\n# deb https://repo.radeon.com/rocm/apt/6.1 jammy main\ndeb https://repo.radeon.com/amdgpu/6.3/ubuntu jammy main\n")
			m.Write("/etc/apt/preferences.d/rocm", "Package: *\nPin: release o=repo.radeon.com\nPin-Priority: 600\n")
		})},
		{name: "a disabled repository", machine: with(func(m machine) {
			m.Distro("rhel", "9.4", "2.34")
			m.Write("/etc/yum.repos.d/rocm.repo",
				"[a]\nbaseurl=https://repo.radeon.com/rocm/el9/6.2.4/main\n[b]\nenabled=0\nbaseurl=https://repo.radeon.com/rocm/el9/6.1/main\n")
		})},
		{name: "a C compiler alone",
			machine: with(func(m machine) { m.Write("/usr/lib/gcc/x86_64-linux-gnu/12/crtbegin.o", "") })},
		{name: "an empty directory of a newer GCC", tree: release("6.2.4", 18), machine: with(func(m machine) {
			m.Write("/usr/lib/gcc/x86_64-linux-gnu/11/crtbegin.o", "")
			m.Dir("/usr/include/c++/11")
			m.Dir("/usr/lib/gcc/x86_64-linux-gnu/12")
		})},
		{name: "code with the GPU's features", machine: mi100, binary: builtFor("gfx908:sramecc+:xnack-")},
		{name: "generic code", machine: radeon7900, binary: builtFor("gfx11-generic"), release: "6.4.1"},
		{name: "SPIR-V", machine: radeon7900, binary: builtFor("hip-spirv64-amd-amdhsa--amdgcnspirv")},
		{name: "a program without GPU code", machine: radeon7900, binary: program(elf{Needed: []string{"libc.so.6"}})},
		{name: "a script", machine: radeon7900, binary: func(m machine) { m.Write("/app/program", "#!/bin/sh\n") }},
		{name: "a program that is cut off", machine: radeon7900, binary: func(m machine) {
			m.Write("/app/program", fakeelf.WithCode(fakeelf.Bundle("gfx906")).String()[:400])
		}},
		{name: "a program linked to a library with an executable stack",
			machine: with(func(m machine) { m.Distro("debian", "13", "2.41") }), binary: func(m machine) {
				m.Write("/app/program", elf{Needed: []string{"libold.so"}, RunPath: "$ORIGIN"}.String())
				m.Write("/app/libold.so", elf{Soname: "libold.so", ExecutableStack: true}.String())
			}},
		{name: "odd files in /sys", release: "6.2.4", machine: func(m machine) {
			m.Write(m.GPU(0x73bf, 100300)+"/revision", "\xff\xfe")
			m.Write(nodes+"/1/properties", "cpu_cores_co")
			m.Write(nodes+"/x/properties", "")
			m.Dir("/sys/module/amdgpu/version")
			m.Link("/sys/bus/pci/devices/loop", "loop")
		}},
	})
}

func TestBuildMachineGetsAWarningAtMost(t *testing.T) {
	runScenarios(t, []scenario{
		{name: "no toolchain", want: []string{"warning no-gpu"}},
		{name: "no target", tree: release("6.2.4", 18), want: []string{"warning no-gpu", "warning no-build-target"},
			says: []string{"export HCC_AMDGPU_TARGET="}},
		{name: "a target", tree: release("6.2.4", 18), machine: func(m machine) {
			m.Setenv("HCC_AMDGPU_TARGET=gfx90a,gfx1100")
		}, want: []string{"warning no-gpu"}},
		{
			name: "a container, with variables for the machine that will run the image", binary: builtFor("gfx90a"),
			want: []string{"warning no-gpu"},
			machine: func(m machine) {
				m.Unload()
				m.Write("/.dockerenv", "")
				m.Setenv("HIP_VISIBLE_DEVICES=3", "HSA_OVERRIDE_GFX_VERSION=10.3.0")
			},
		},
	})
}

func TestPartitionsAreOneCard(t *testing.T) {
	m := fakemachine.New(t)
	for range 2 {
		m.GPU(0x74a1, 90402)
		for number := 1; number < 8; number++ {
			m.Partition(0x74a1, 90402, number)
		}
	}
	m.Setenv("ROCR_VISIBLE_DEVICES=15")
	report := examine(t, Request{Machine: m.Open(), Manifest: known(), Release: rocm.MustParseVersion("6.4.1")})
	card := func(address string) GPU { return GPU{"gfx942", "1002:74a1", "Instinct MI300 series", address, 8} }
	if diff := cmp.Diff([]GPU{card("0000:01:00.0"), card("0000:02:00.0")}, report.GPUs); diff != "" || report.Findings != nil {
		t.Errorf("%s\n%s", diff, printed(report.Findings))
	}
}

func TestRealTopologies(t *testing.T) {
	for _, c := range []struct {
		archive, pciID string
		gfx            rocm.Target
		count          int
	}{{"mi210-x8", "1002:740f", "gfx90a", 8}, {"vega10-x2", "1002:6860", "gfx900", 2}} {
		t.Run(c.archive, func(t *testing.T) {
			m := fakemachine.New(t)
			m.Remove(nodes)
			if output, err := exec.Command("tar", "xzf", testkit.Shared(t, "data/kfd/"+c.archive+".tar.gz"), "-C",
				m.Path(nodes+"/..")).CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, output)
			}
			for i := range c.count {
				m.Device(fmt.Sprint("/dev/dri/renderD", 128+i), 0o660)
			}
			request := Request{Machine: m.Open(), Manifest: known(), Toolchain: linkTree(t, release("5.2.3", 15))}
			report := examine(t, request)
			if len(report.GPUs) != c.count || report.Findings != nil {
				t.Fatalf("got the GPUs %v\n%s", report.GPUs, printed(report.Findings))
			}
			for _, gpu := range report.GPUs {
				if gpu.GFX != c.gfx || gpu.PCIID != c.pciID {
					t.Errorf("got %v", gpu)
				}
			}
			request.Machine = replay(t, request, nil)
			if diff := cmp.Diff(report.GPUs, examine(t, request).GPUs); diff != "" {
				t.Errorf("the recording has other GPUs:\n%s", diff)
			}
		})
	}
}
