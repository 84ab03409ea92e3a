package host

import (
	"cmp"
	"slices"
	"strings"
)

// OSRelease is what a machine says of its distro.
type OSRelease struct {
	// Name is for people.
	Name string
	// IDs holds its ID, then its ID_LIKE.
	IDs     []string
	Version string
	// Codenames holds those of the distros that it is built on, then its VERSION_CODENAME.
	Codenames []string
}

// OSRelease reads os-release. It is zero if the machine has none.
func (m *Machine) OSRelease() OSRelease {
	fields := map[string]string{}
	for line := range strings.Lines(cmp.Or(m.Value("/etc/os-release"), m.Value("/usr/lib/os-release"))) {
		if name, value, ok := strings.Cut(strings.TrimPrefix(line, "\ufeff"), "="); ok {
			fields[strings.TrimSpace(name)] = strings.Trim(value, "\"' \t\r\n")
		}
	}
	return OSRelease{
		Name:    cmp.Or(fields["PRETTY_NAME"], fields["NAME"], fields["ID"]),
		IDs:     strings.Fields(strings.ToLower(fields["ID"] + " " + fields["ID_LIKE"])),
		Version: fields["VERSION_ID"],
		Codenames: slices.DeleteFunc(
			[]string{fields["UBUNTU_CODENAME"], fields["DEBIAN_CODENAME"], fields["VERSION_CODENAME"]},
			func(codename string) bool { return codename == "" }),
	}
}
