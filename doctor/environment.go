package doctor

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"rocmup/machine/loader"
)

type environment map[string]string

// namedPath is a path that a variable names.
type namedPath struct {
	loader.Location
	// absent says that it is known not to exist, and hasRuntime that it is a directory with an HSA runtime.
	absent, hasRuntime bool
}

func parseEnvironment(environ []string) environment {
	env := environment{}
	for _, entry := range environ {
		if name, value, ok := strings.Cut(entry, "="); ok {
			env[name] = value
		}
	}
	return env
}

func (e environment) list() (environ []string) {
	for _, name := range slices.Sorted(maps.Keys(e)) {
		environ = append(environ, name+"="+e[name])
	}
	return environ
}

func (e environment) has(name string) bool {
	_, set := e[name]
	return set
}

// dirs splits a search path. Relative entries depend on where a program starts, and are left out.
func (e environment) dirs(name string) (dirs []string) {
	for dir := range strings.SplitSeq(e[name], ":") {
		if filepath.IsAbs(dir) {
			dirs = appendNew(dirs, filepath.Clean(dir))
		}
	}
	return dirs
}

// show formats a variable for a finding's evidence.
func (e environment) show(name string) string { return fmt.Sprintf("%s=%s", name, quote(e[name])) }

// setByRocmup reports whether a path belongs to the toolchain that applies now, which need not be the one examined.
func (f *facts) setByRocmup(path string) bool {
	return within(path, f.current.Prefix) || within(path, f.current.OpenCLVendors) || within(path, f.current.LinkedDir)
}

func within(path, dir string) bool {
	return dir != "" && (filepath.Clean(path) == dir || strings.HasPrefix(filepath.Clean(path), dir+"/"))
}
