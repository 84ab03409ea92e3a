package doctor

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"rocmup/doctor/facts"
	"rocmup/doctor/finding"
	"rocmup/internal/plain"
	"rocmup/internal/set"
	"rocmup/machine/host"
	"rocmup/machine/python"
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
	// NextSteps are the commands to start with, on a machine that has a GPU and no ROCm, or those to try when the
	// cause of an error was not found. Next spells them.
	NextSteps finding.Fix `json:"-"`
	Next      string      `json:"next,omitempty"`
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

// Framework is a PyTorch or JAX in the Python environment that was examined.
type Framework struct {
	// Name is torch or jax.
	Name    string `json:"name"`
	Version string `json:"version"`
	// Build is CPU or CUDA, or for ROCm the kind of wheel: split, sdk, bundled or system.
	Build string `json:"build"`
	// ROCm is the release that it was built for, where it says.
	ROCm        string `json:"rocm,omitempty"`
	Environment string `json:"environment"`
	// NotRun marks a build for ROCm in an environment that merely lies in the working directory.
	NotRun bool `json:"-"`
}

// String is a line such as "torch 2.9.1+rocm6.4 (ROCm 6.4.0, bundled) in /srv/venv".
func (f Framework) String() string {
	build := f.Build
	if python.Build(build).IsROCm() {
		build = strings.TrimSpace("ROCm "+f.ROCm) + ", " + build
	}
	return fmt.Sprintf("%s %s (%s) in %s", f.Name, f.Version, build, f.Environment)
}

const unknown = "unknown"

func describe(f *facts.Facts) Report {
	r := Report{
		Toolchain: Subject{Name: rocm.System},
		Driver: Driver{State: string(f.Driver.State), Version: f.Driver.Version,
			Kernel: cmp.Or(f.Driver.Kernel, unknown)},
	}
	if f.WSL && f.Driver.State != host.DriverLoaded {
		r.Driver.State = "provided by Windows (WSL)"
	}
	if !f.Release().IsZero() {
		r.Toolchain = Subject{Name: f.Release().String(), Version: f.Release().String()}
	}
	for _, g := range f.Cards {
		r.GPUs = append(r.GPUs, GPU{
			GFX: cmp.Or(g.Spec.Target, unknown), PCIID: cmp.Or(g.PCIID(), unknown),
			Name:    cmp.Or(g.Name, g.Spec.Name, unknown),
			Address: g.Address, Nodes: len(g.Nodes),
		})
	}
	if f.ROCm != nil {
		r.Toolchain.Name, r.Toolchain.Prefix, r.Components = f.ROCm.Name, f.ROCm.Prefix, components(f, r.Toolchain.Version)
	}
	if b := f.Binary; b != nil {
		r.Binary = &Binary{Path: b.Path, Targets: plain.Strings(f.Program.Targets), LLVM: b.LLVM}
		if b.Unreadable != nil {
			r.Binary.Unknown = b.Unreadable.Error()
		}
	}
	for _, each := range f.Python.Frameworks {
		framework := Framework{Name: string(each.Framework), Version: each.Version, Build: string(each.Build),
			Environment: f.Python.Dir}
		if framework.NotRun = f.Python.Nearby && each.Probe != nil; !each.ROCm.IsZero() {
			framework.ROCm = each.ROCm.String()
		}
		r.Frameworks = append(r.Frameworks, framework)
	}
	return r
}

func components(f *facts.Facts, release string) (all []Component) {
	for _, part := range f.Hardware.Parts {
		c := Component{Name: part.Component, Present: f.ROCm.Has(part.Component), Path: f.ROCm.Main(part.Component).Path}
		switch library, found := set.First(f.ROCm.Parts[c.Name].Libraries); {
		case c.Name == facts.DeviceLibs && found:
			c.Version, c.Path = f.ROCm.Producer, filepath.Dir(library.Path)
		case c.Name == facts.HIPCC && f.ROCm.LLVM != 0:
			c.Version = fmt.Sprintf("LLVM%d", f.ROCm.LLVM)
		case found:
			_, c.Version, _ = strings.Cut(filepath.Base(library.RealPath), ".so.")
		}
		if c.Present {
			c.Version = cmp.Or(c.Version, release)
		}
		if c.Present || part.Listed {
			all = append(all, c)
		}
	}
	return all
}
