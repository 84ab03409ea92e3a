package doctor

import (
	"slices"

	"rocmup/machine/host"
	"rocmup/testkit/wheelindex"
)

// The machines in this file are the parts from which public reports are rebuilt. Each case is named for its issue on
// GitHub. The causes are model-labelled, and details that a thread lacks are assumed.

// hostOf is a distro with a running kernel and one GPU.
func hostOf(id, release, glibc, kernel string, device uint16, gfx int, then ...func(machine)) func(machine) {
	return func(m machine) {
		m.Distro(id, release, glibc)
		m.Write("/proc/sys/kernel/osrelease", kernel+"\n")
		m.GPU(device, gfx)
		for _, change := range then {
			change(m)
		}
	}
}

// installed puts a release under /opt as AMD's packages do.
func installed(version string, llvm int) func(machine) {
	return func(m machine) {
		m.ROCm(opt+"-"+version, version, llvm)
		m.Link(opt, "rocm-"+version)
	}
}

// ubuntuOnWSL has no GPU of its own, only WSL's device.
func ubuntuOnWSL(release, glibc string, then ...func(machine)) func(machine) {
	return func(m machine) {
		m.Distro("ubuntu", release, glibc)
		wsl(m)
		for _, change := range then {
			change(m)
		}
	}
}

// darktableOn has darktable, and a release with its OpenCL in /opt/rocm.
func darktableOn(version string, llvm int) func(machine) {
	return func(m machine) {
		m.ROCm(opt, version, llvm)
		m.OpenCL(opt)
		m.Write("/usr/bin/darktable", "")
	}
}

func venv(all ...packages) func(machine) {
	return withPackages(func(machine) {}, slices.Concat(all...))
}

func halfConfigured(name, version string) func(machine) {
	return writing(host.DpkgStatus,
		"Package: "+name+"\nStatus: install ok half-configured\nArchitecture: all\nVersion: "+version+"\n\n")
}

func ubuntuSources(suite, rocm string) func(machine) {
	const line = "deb http://mirror.example/ubuntu "
	return writing("/etc/apt/sources.list", line+suite+" main universe\n"+line+suite+"-updates main universe\n",
		"/etc/apt/sources.list.d/rocm.list", "deb https://repo.radeon.com/rocm/apt/"+rocm+" main\n",
		"/etc/apt/preferences.d/rocm-pin-600", "Package: *\nPin: release o=repo.radeon.com\nPin-Priority: 600\n")
}

var wheelGPUs = []string{"gfx900", "gfx906", "gfx908", "gfx90a", "gfx1030", "gfx1100"}

// torchNeeding is a PyTorch that was built from source.
func torchNeeding(soname string) func(machine) {
	torch := wheelindex.Torch("2.8.0a0+gitba56102", "", "7.1.25", "")
	torch.Files["torch/lib/libtorch_hip.so"] = elf{Needed: []string{soname}}.String()
	return venv(packages{torch})
}
