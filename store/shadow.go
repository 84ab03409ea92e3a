package store

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	debversion "pault.ag/go/debian/version"

	"rocmup/internal/set"
	"rocmup/machine/host"
	"rocmup/rocm"
	"rocmup/store/tree"
)

// Superseded returns the packages in a tree's .host that the host has gained since, and their libraries. These are on
// LD_LIBRARY_PATH, where they would keep the host's programs from the host's newer copies.
func Superseded(machine *host.Machine, dir string, receipt rocm.Receipt) (packages, libraries []string) {
	inventory, _ := tree.ReadInventory(dir) // Without one, no package has libraries.
	installed := map[string]string{}
	for _, p := range machine.DpkgPackages() {
		installed[p.Name] = p.Version
	}
	for _, p := range receipt.Packages {
		if !p.ForHost || isOlder(installed[p.Name], p.Version) {
			continue
		}
		sonames, replaced := librariesOf(machine, dir, inventory.Files(p.Name))
		if len(sonames) > 0 && replaced || len(sonames) == 0 && installed[p.Name] != "" {
			packages, libraries = append(packages, p.Name), set.Union(libraries, sonames)
		}
	}
	return packages, libraries
}

func isOlder(hosts, ours string) bool {
	a, aErr := debversion.Parse(hosts)
	b, bErr := debversion.Parse(ours)
	return aErr == nil && bErr == nil && debversion.Compare(a, b) < 0
}

// librariesOf lists the libraries among some files, and reports whether the host has each, with all of its symbol versions.
func librariesOf(machine *host.Machine, dir string, files []string) (sonames []string, onHost bool) {
	onHost = true
	for _, file := range files {
		if !strings.Contains(path.Base(file), ".so.") {
			continue
		}
		ours, err := machine.Object(filepath.Join(dir, file))
		if err != nil || ours.Soname == "" || slices.Contains(sonames, ours.Soname) {
			continue
		}
		hosts, err := machine.Object(machine.FindLibrary(ours.Soname))
		sonames = append(sonames, ours.Soname)
		onHost = onHost && err == nil && len(set.Without(ours.Defines, hosts.Defines)) == 0
	}
	return sonames, onHost
}
