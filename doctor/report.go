package doctor

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"rocmup/internal/plain"
	"rocmup/machine/host"
	"rocmup/machine/loader"
	"rocmup/rocm"
)

// Report is what Examine found.
type Report struct {
	Toolchain  Subject     `json:"toolchain"`
	GPUs       []GPU       `json:"gpus"`
	Driver     Driver      `json:"driver"`
	Components []Component `json:"components"`
	Binary     *Binary     `json:"binary,omitempty"`
	Frameworks []Framework `json:"frameworks,omitempty"`
	Probes     []Probe     `json:"probes"`
	Findings   []Finding   `json:"findings"`
	// Next holds the commands to start with, on a machine that has a GPU and no ROCm, or those to try when the
	// cause of an error was not found.
	Next string `json:"next,omitempty"`
}

// Subject is the ROCm that was examined. Without a Prefix it is not installed.
type Subject struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Prefix  string `json:"prefix"`
}

// GPU is one card. What is not known of it is "unknown".
type GPU struct {
	GFX     rocm.Target `json:"gfx"`
	PCIID   string      `json:"pci_id"`
	Name    string      `json:"name"`
	Address string      `json:"address"`
	// Nodes counts its KFD nodes: more than one if it is partitioned.
	Nodes int `json:"nodes"`
}

// Driver describes amdgpu and the kernel.
type Driver struct {
	State   string `json:"state"`
	Version string `json:"version,omitempty"`
	Kernel  string `json:"kernel"`
}

// Component is a part of ROCm, present or not.
type Component struct {
	Name    rocm.Component `json:"name"`
	Present bool           `json:"present"`
	Version string         `json:"version,omitempty"`
	Path    string         `json:"path,omitempty"`
}

// Binary describes the file that was given to examine.
type Binary struct {
	Path    string   `json:"path"`
	Targets []string `json:"targets"`
	// Unknown says why Targets may not be whole.
	Unknown string `json:"unknown,omitempty"`
	// LLVM is the major version of the one inside it.
	LLVM int `json:"llvm,omitempty"`
}

const unknown = "unknown"

func (f *facts) report() Report {
	r := Report{
		Toolchain: Subject{Name: rocm.System}, Next: f.nextCommands(), Frameworks: f.python.report(),
		Driver: Driver{State: string(f.driver.State), Version: f.driver.Version, Kernel: cmp.Or(f.driver.Kernel, unknown)},
	}
	if f.wsl && f.driver.State != host.DriverLoaded {
		r.Driver.State = "provided by Windows (WSL)"
	}
	if !f.release.IsZero() {
		r.Toolchain = Subject{Name: f.release.String(), Version: f.release.String()}
	}
	for _, g := range f.gpus {
		r.GPUs = append(r.GPUs, GPU{
			GFX: cmp.Or(g.spec.Target, unknown), PCIID: cmp.Or(g.PCIID(), unknown), Name: g.name(), Address: g.Address,
			Nodes: len(g.Nodes),
		})
	}
	if f.rocm != nil {
		r.Toolchain.Name, r.Toolchain.Prefix, r.Components = f.rocm.Name, f.rocm.Prefix, f.components()
	}
	if b := f.binary; b != nil {
		r.Binary = &Binary{Path: b.path, Targets: plain.Strings(b.codes[0].Targets), LLVM: b.llvm}
		if b.unreadable != nil {
			r.Binary.Unknown = b.unreadable.Error()
		}
	}
	return r
}

func (f *facts) components() (components []Component) {
	for _, part := range f.hardware.Parts {
		files := f.rocm.parts[part.Component]
		file, present := files.main()
		if !present && !part.Listed {
			continue
		}
		component := Component{Name: part.Component, Present: present, Path: file.Path}
		switch library, found := first(files.libraries); {
		case part.Component == deviceLibs && found:
			component.Version, component.Path = f.rocm.producer, filepath.Dir(library.Path)
		case part.Component == hipcc && f.rocm.llvm != 0:
			component.Version = fmt.Sprintf("LLVM%d", f.rocm.llvm)
		case found:
			component.Version = versionInName(library)
		}
		if present && component.Version == "" && !f.release.IsZero() {
			component.Version = f.release.String()
		}
		components = append(components, component)
	}
	return components
}

func versionInName(library loader.Location) string {
	_, numbers, _ := strings.Cut(filepath.Base(library.RealPath), ".so.")
	return numbers
}
