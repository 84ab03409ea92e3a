package manifest

import (
	"slices"

	"rocmup/machine/host"
	"rocmup/rocm"
)

// Hardware is what the doctor knows of GPUs, their driver and the parts of
// ROCm that use them. In each list the first match wins.
type Hardware struct {
	GPUs       []GPU           `toml:"gpu"`
	Generics   []GenericTarget `toml:"generic"`
	Patched    []PatchedBuild  `toml:"patched"`
	Drivers    []DriverWindow  `toml:"driver"`
	Faults     []Fault         `toml:"fault"`
	Behaviours []Behaviour     `toml:"behaviour"`
	Parts      []Part          `toml:"part"`
	Remedies   []Remedy        `toml:"remedy"`
	Obsolete   []ObsoleteGPU   `toml:"obsolete"`
	// Needed lists the repositories in which the dependencies of AMD's packages are.
	Needed []NeededRepository `toml:"needed_repository"`
	// Backported matches the kernels of enterprise distros, whose driver is newer than their version says.
	Backported Patterns `toml:"backported"`
	// Families are those of the tarballs that a server has listed.
	Families []Family `toml:"-"`
}

// GenericTarget is a target whose code runs on each of a family of GPUs.
type GenericTarget struct {
	Target  rocm.Target   `toml:"target"`
	Members []rocm.Target `toml:"members"`
}

// ObsoleteGPU is a range of the PCI ids that amdgpu can drive for a display, and that KFD has never taken.
type ObsoleteGPU struct {
	Name  string `toml:"name"`
	First uint16 `toml:"first"`
	Last  uint16 `toml:"last"`
}

// ObsoleteName names a GPU that is older than any that ROCm can use. It is empty for any other.
func (h Hardware) ObsoleteName(found host.GPU) string {
	for _, old := range h.Obsolete {
		if old.First <= found.Device && found.Device <= old.Last {
			return old.Name
		}
	}
	if found.Driver == "radeon" {
		return "an old Radeon"
	}
	return ""
}

// NeededRepository is one that a host has to enable. IDs match a repository's id, or an apt suite or component.
type NeededRepository struct {
	Name  string   `toml:"name"`
	Hosts Patterns `toml:"hosts"`
	IDs   Patterns `toml:"ids"`
	Fix   string   `toml:"fix"`
}

// DriverWindow holds the releases that AMD tested with one version of its DKMS driver.
type DriverWindow struct {
	// Module is what /sys/module/amdgpu/version says, and Name what AMD calls it.
	Module   rocm.Spec `toml:"module"`
	Name     string    `toml:"name"`
	Releases rocm.Spec `toml:"releases"`
	Inferred bool      `toml:"inferred"`
}

// Fault is a known bad combination. It applies where all of its conditions hold.
type Fault struct {
	// Finding is the doctor's id for it, or the key of one of that id's causes. A Fatal one is an error, any other a
	// warning. An Inferred one has no report behind it, and blocks no switch.
	Finding  string `toml:"finding"`
	Fatal    bool   `toml:"fatal"`
	Inferred bool   `toml:"inferred"`
	// Spreads says that it also strikes the other GPUs, and even if this one is hidden.
	Spreads bool `toml:"spreads"`

	Targets  []rocm.Target `toml:"targets"`
	Releases rocm.Spec     `toml:"releases"`
	// Kernels holds upstream kernels. The DKMS driver and enterprise kernels never match.
	Kernels rocm.Spec `toml:"kernels"`
	// MESFirmware is a version of that firmware, and FirmwarePackage the date of the package that has it.
	MESFirmware     uint64 `toml:"mes_firmware"`
	FirmwarePackage string `toml:"firmware_package"`
	// LacksProperty is a key that the GPU's KFD node does not have.
	LacksProperty string `toml:"lacks_property"`
	// MemorylessNode asks that the first NUMA node has no memory.
	MemorylessNode bool `toml:"memoryless_node"`

	// NeedsKernel is the first upstream kernel without the fault. The fix then starts with the distro's commands for it.
	NeedsKernel rocm.Version `toml:"needs_kernel"`

	// Summary may hold {gpu} and {release}.
	Summary string `toml:"summary"`
	Fix     string `toml:"fix"`
}

// Behaviour is something that only some releases, or some kernels, do.
type Behaviour struct {
	Name     BehaviourName `toml:"name"`
	Versions rocm.Spec     `toml:"versions"`
}

// BehaviourName is a name from data/hardware.toml, which explains each.
type BehaviourName string

// Part says how to find a component in a prefix, and what it loads.
type Part struct {
	Component rocm.Component `toml:"component"`
	// Libraries and Commands are names of files. It is present if any is.
	Libraries Patterns `toml:"libraries"`
	Commands  []string `toml:"commands"`
	// Helpers are the programs that its commands run, as patterns relative to the prefix.
	Helpers []string `toml:"helpers"`
	// Uses are the names of further libraries that come with it.
	Uses  Patterns `toml:"uses"`
	Opens []Dlopen `toml:"opens"`
	// Sonames holds the releases that have each of its versioned libraries.
	Sonames map[string]rocm.Spec `toml:"sonames"`
	// Core says that no tree that has it works without it. A fault in an Optional one is never an error.
	Core     bool `toml:"core"`
	Optional bool `toml:"optional"`
	// Listed keeps it in the doctor's table when it is absent.
	Listed bool `toml:"listed"`
}

// Dlopen is a library that a part loads as it runs, unseen by ldd. The whole
// name is taken from the part's file; in Releases it is needed even if none is found there.
type Dlopen struct {
	Library  string    `toml:"library"`
	Releases rocm.Spec `toml:"releases"`
}

// Remedy is a fix that differs between distros.
type Remedy struct {
	Name RemedyName `toml:"name"`
	// Hosts match a Distro.Family or a Host.Name. Without any, it is for every host.
	Hosts Patterns `toml:"hosts"`
	// Subjects limit it to the subjects that they match.
	Subjects Patterns `toml:"subjects"`
	// Text may hold {subject}.
	Text string `toml:"text"`
}

// RemedyName is a name from data/remedies.toml.
type RemedyName string

// Remedy returns the text of the named fix for a host and a subject, or nothing.
func (h Hardware) Remedy(name RemedyName, on Host, subject string) string {
	for _, remedy := range h.Remedies {
		forHost := remedy.Hosts == nil || remedy.Hosts.Match(on.Distro.Family) || remedy.Hosts.Match(on.Name())
		if remedy.Name == name && forHost && (remedy.Subjects == nil || remedy.Subjects.Match(subject)) {
			return remedy.Text
		}
	}
	return ""
}

// Behaves reports whether a version has a behaviour. An unknown version is taken to be recent.
func (h Hardware) Behaves(name BehaviourName, v rocm.Version) bool {
	if v.IsZero() {
		v = rocm.Version{Major: 1 << 16}
	}
	i := slices.IndexFunc(h.Behaviours, func(b Behaviour) bool { return b.Name == name })
	return i >= 0 && h.Behaviours[i].Versions.Matches(v)
}

// GenericOf returns the generic target that covers a GPU, or nothing.
func (h Hardware) GenericOf(target rocm.Target) rocm.Target {
	for _, generic := range h.Generics {
		if slices.Contains(generic.Members, target) {
			return generic.Target
		}
	}
	return ""
}

// PartOf returns the part that a library belongs to. It is false for one that is not ROCm's.
func (h Hardware) PartOf(library string) (Part, bool) {
	for _, part := range h.Parts {
		if part.Libraries.Match(library) || part.Uses.Match(library) {
			return part, true
		}
	}
	return Part{}, false
}
