// Package runpath finds out when a program's RUNPATH defeats a switch of toolchains.
package runpath

import (
	"path/filepath"
	"slices"
	"strings"

	"rocmup/home"
	"rocmup/machine/host"
	"rocmup/machine/loader"
	"rocmup/rocm"
)

// FromOtherToolchain returns one of ROCm's libraries that a program, run under t with environ, takes from another
// toolchain of the home, and that toolchain's name. This happens when t has another major version of the library.
func FromOtherToolchain(h home.Home, t rocm.Toolchain, program string, environ []string) (library, other string) {
	machine := host.Local()
	program, _ = filepath.Abs(program) // On failure there is no such file.
	ownerOf := func(path string) string {
		rest, inHome := strings.CutPrefix(path, h.Prefix("")+"/")
		name, inPrefix, _ := strings.Cut(rest, "/")
		if !inHome || name == t.Name || strings.HasPrefix(inPrefix, rocm.HostDir+"/") {
			return ""
		}
		return name
	}
	object, err := machine.Object(program)
	if err != nil || !slices.ContainsFunc(slices.Concat(object.RPath, object.RunPath), func(dir string) bool {
		return ownerOf(dir) != ""
	}) {
		return "", ""
	}
	var libraryPath []loader.File
	for _, entry := range environ {
		if value, found := strings.CutPrefix(entry, "LD_LIBRARY_PATH="); found {
			for _, dir := range filepath.SplitList(value) {
				libraryPath = append(libraryPath, loader.File{Machine: machine, Path: dir})
			}
		}
	}
	process := loader.New(machine, libraryPath)
	process.Load(loader.File{Machine: machine, Path: program})
	for _, loaded := range process.Objects {
		if owner := ownerOf(loaded.Path); owner != "" && loaded.Parent != nil {
			return loaded.Name, owner
		}
	}
	return "", ""
}
