package rocm

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"rocmup/internal/format"
	"rocmup/internal/set"
)

const (
	// HostDir is the part of a prefix that holds the dependencies which the host lacked.
	HostDir = ".host"
	// RecordDir is the part of a prefix that holds rocmup's records of it.
	RecordDir = ".rocmup"
	// ReceiptFile is the receipt's path in a prefix.
	ReceiptFile = RecordDir + "/receipt.json"
	// ReceiptFormat is the number of the receipt's format.
	ReceiptFormat = 2
)

// Receipt records what went into a tree. It is apart from Toolchain because
// shims read every Toolchain on every call, and never need this.
type Receipt struct {
	Format   int       `json:"format"`
	Packages []Package `json:"packages"`
	// HostLibraries are the sonames that the tree took from the host when it was made.
	HostLibraries []string `json:"host_libraries,omitempty"`
	// Runtimes holds, for a portable tree, the versions of dpkg's packages of the C and C++ runtimes on the machine that
	// made it so. No library that is added later may need newer ones.
	Runtimes map[string]string `json:"runtimes,omitempty"`
	// Prefix is set if a file of the tree holds that absolute path.
	Prefix string `json:"prefix,omitempty"`
	// OmittedGPUs are the targets whose kernel files were left out.
	OmittedGPUs Set[Target] `json:"omitted_gpus,omitempty"`
	// OmittedComponents are the optional ones that the build could not give.
	OmittedComponents Set[Component] `json:"omitted_components,omitempty"`
	// Excused names the libraries, dependencies and findings despite which --force kept the tree.
	Excused Set[string] `json:"excused,omitempty"`
	// Forced is format 1's, which did not say what was excused.
	Forced bool `json:"forced,omitempty"`
}

// Package is one file that was fetched and unpacked.
type Package struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	URL     string `json:"url"`
	Size    int64  `json:"size"`
	SHA256  string `json:"sha256"`
	Reason  string `json:"reason"`
	// Type is the package type: deb, rpm or tarball. Format 1 may have none.
	Type string `json:"type,omitempty"`
	// ForHost marks a dependency that the host lacked. The others are release packages.
	ForHost bool `json:"for_host,omitempty"`
	// Supplies is the library for whose sake it was added, if no package declared it.
	Supplies string `json:"supplies,omitempty"`
	// Replaces names the packages whose files gave way to its own.
	Replaces []string `json:"replaces,omitempty"`
	// Needs names the tree's packages that met its dependencies. It is nil in format 1.
	Needs []string `json:"needs,omitzero"`
	// Answers holds the other names by which components asked for it.
	Answers []string `json:"answers,omitempty"`
	// InstalledSize is what the index said that it unpacks to.
	InstalledSize int64 `json:"installed_size,omitempty"`
	// Kernels lists the GPUs for which it has files, whether or not they were kept.
	Kernels []Target `json:"kernels,omitempty"`
}

// KernelTargets lists the GPUs for which the packages have files, whether or not those were kept.
func (r Receipt) KernelTargets() (targets Set[Target]) {
	for _, p := range r.Packages {
		targets = set.Union(targets, p.Kernels)
	}
	return targets
}

// IsSameFile allows for an unsigned file, which has no hash until it has been fetched.
func (p Package) IsSameFile(other Package) bool {
	return p.Version == other.Version && (p.SHA256 == other.SHA256 || p.SHA256 == "" || other.SHA256 == "")
}

// KnowsNeeds reports whether the receipt says which release package needs which.
func (r Receipt) KnowsNeeds() bool {
	return !slices.ContainsFunc(r.Packages, func(p Package) bool { return !p.ForHost && p.Needs == nil })
}

// HasGPUCode reports whether any package is for certain GPUs, or has files that are.
func (r Receipt) HasGPUCode() bool { return len(r.KernelTargets()) > 0 || r.hasGPUPackages() }

func (r Receipt) hasGPUPackages() bool {
	return slices.ContainsFunc(r.Packages, func(p Package) bool { return strings.Contains(p.Name, "gfx") })
}

// Lacks reports whether the tree is without code that its release may have for a GPU which it was not installed for.
func (r Receipt) Lacks(gpu Target) bool {
	hasFiles := r.KernelTargets().Without(r.OmittedGPUs).Has(gpu)
	return !hasFiles && (len(r.OmittedGPUs) > 0 || r.hasGPUPackages())
}

// ReleasePackages leaves out the packages that are there for the host.
func ReleasePackages(packages []Package) []Package {
	return set.Filter(packages, func(p Package) bool { return !p.ForHost })
}

// ByName indexes packages.
func ByName(packages []Package) map[string]Package {
	named := make(map[string]Package, len(packages))
	for _, p := range packages {
		named[p.Name] = p
	}
	return named
}

// ReadReceipt reads the receipt of the tree at prefix.
func ReadReceipt(prefix string) (Receipt, error) {
	path := filepath.Join(prefix, ReceiptFile)
	data, err := os.ReadFile(path)
	if err != nil {
		return Receipt{}, err
	}
	var receipt Receipt
	// A newer format may not decode, so its number counts first.
	damage := json.Unmarshal(data, &receipt)
	if err := format.Check(receipt.Format, ReceiptFormat); err != nil {
		return Receipt{}, fmt.Errorf("cannot read %s: %w", path, err)
	}
	if damage != nil {
		return Receipt{}, fmt.Errorf("%s is damaged: %w", path, damage)
	}
	return receipt, nil
}
