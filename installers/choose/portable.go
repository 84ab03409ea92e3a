package choose

import (
	"cmp"
	"path"
	"slices"

	"rocmup/machine/host"
	"rocmup/manifest"
)

// TurnsPortable reports whether a toolchain that has so far relied on the host's libraries is to bring them.
func (g Goal) TurnsPortable() bool {
	return g.Selection.Portable && g.Base.Name != "" && !g.Base.Selection.Portable
}

// Machine is the one for which the goal's tree is planned and checked. For a portable toolchain it has no library but
// the C and C++ runtimes, and none of the helpers that a prefix can hold, such as lsmod and Python.
func (g Goal) Machine(known *manifest.Manifest, real *host.Machine) *host.Machine {
	if !g.Selection.Portable {
		return real
	}
	runtimes := g.Runtimes(known, real)
	var packages []host.DpkgPackage
	for _, p := range real.DpkgPackages() {
		if !slices.Contains([]string{"libs", "oldlibs", "python"}, path.Base(p.Section)) || isRuntime(known, p.Name) {
			p.Version = cmp.Or(runtimes[p.Name], p.Version)
			packages = append(packages, p)
		}
	}
	return real.Bare(func(name string) bool {
		if !path.IsAbs(name) {
			return !host.IsOfGlibc(name) && !isRuntime(known, name)
		}
		return slices.ContainsFunc(known.HostPackages, func(entry manifest.HostPackage) bool {
			return !entry.HostOnly && slices.Contains(entry.Files, name)
		})
	}, packages)
}

// Runtimes is what rocm.Receipt.Runtimes is to hold.
func (g Goal) Runtimes(known *manifest.Manifest, machine *host.Machine) map[string]string {
	if !g.Selection.Portable {
		return nil
	}
	if len(g.Base.Receipt.Runtimes) > 0 && g.Base.Build == g.Build.Platform {
		return g.Base.Receipt.Runtimes
	}
	versions := map[string]string{}
	for _, p := range machine.DpkgPackages() {
		if p.Section == "libs" && isRuntime(known, p.Name) {
			versions[p.Name] = p.Version
		}
	}
	return versions
}

// isRuntime takes a soname, or the name of a deb.
func isRuntime(known *manifest.Manifest, name string) bool {
	entry, _ := known.HostPackage(name, manifest.Deb)
	return entry.HostOnly
}
