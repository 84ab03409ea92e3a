package host

import (
	"strings"

	"rocmup/internal/deb822"
)

// DpkgStatus is dpkg's database.
const DpkgStatus = "/var/lib/dpkg/status"

// DpkgPackage is a package whose files are on the machine.
type DpkgPackage struct {
	Name, Version string
	// Provides is in the syntax of a control file.
	Provides string
	// Section is empty in a recording.
	Section string
	// Configured is false if its scripts failed or have not run.
	Configured bool
}

// DpkgPackages lists the amd64 and architecture-free packages. It is empty on a machine without dpkg.
func (m *Machine) DpkgPackages() []DpkgPackage { return m.packages() }

func (m *Machine) readDpkgStatus() (packages []DpkgPackage) {
	status, _ := m.ReadFile(DpkgStatus) // No database means no packages.
	for entry := range deb822.Paragraphs(status) {
		words := strings.Fields(entry.Field("Status"))
		if architecture := entry.Field("Architecture"); len(words) != 3 ||
			architecture != "" && architecture != "amd64" && architecture != "all" {
			continue
		}
		if state := words[2]; state != "not-installed" && state != "config-files" && state != "half-installed" {
			packages = append(packages, DpkgPackage{
				Name:       entry.Field("Package"),
				Version:    entry.Field("Version"),
				Provides:   entry.Field("Provides"),
				Section:    entry.Field("Section"),
				Configured: state != "unpacked" && state != "half-configured",
			})
		}
	}
	return packages
}
