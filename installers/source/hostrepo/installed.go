package hostrepo

import (
	"rocmup/installers/source/apt"
	"rocmup/installers/source/repo"
	"rocmup/machine/host"
	"rocmup/manifest"
)

// Installed holds, by name, the versions of the packages on a machine and of what they provide. Only dpkg's database
// can be read, so it is empty elsewhere.
type Installed map[string][]string

// ReadInstalled reads a machine's package database.
func ReadInstalled(machine *host.Machine) Installed {
	installed := Installed{}
	for _, p := range machine.DpkgPackages() {
		installed[p.Name] = append(installed[p.Name], p.Version)
		for _, provided := range apt.ParseProvides(p.Provides) {
			installed[provided.Name] = append(installed[provided.Name], provided.Version)
		}
	}
	return installed
}

// Covers reports whether there is a database, and the dependencies of such a package can be looked up in it.
func (i Installed) Covers(format repo.Opener) bool {
	return len(i) > 0 && format.Type() == manifest.Deb
}

// ListsSonames reports whether the package lists of a distro name the libraries of each package.
func ListsSonames(distro manifest.Distro) bool { return distro.Format == manifest.RPM }
