package shims

import (
	"os"
	"path/filepath"
	"strings"

	"rocmup/home"
	"rocmup/internal/fault"
)

// configuredToolchain returns the toolchain with which a CMake build directory at or above dir was configured, if its
// compiler is this shim. `CXX=hipcc cmake` stores the shim's path, and objects of two releases must not be mixed. The
// name is empty if there is no such directory.
func (in Installed) configuredToolchain(dir, shim string) (name string, err error) {
	if !filepath.IsAbs(shim) {
		return "", nil // A shell has looked it up on PATH. CMake's rules name the whole path.
	}
	for {
		if _, err := os.Stat(filepath.Join(dir, "CMakeCache.txt")); err == nil {
			break
		}
		if dir == filepath.Dir(dir) {
			return "", nil
		}
		dir = filepath.Dir(dir)
	}
	versions, _ := os.ReadDir(filepath.Join(dir, "CMakeFiles")) // Without them it is not configured yet.
	for _, version := range versions {
		for _, language := range []string{"CXX", "C"} {
			// This file names the compiler, and the directories that the compiler searched.
			text, _ := os.ReadFile(filepath.Join(dir, "CMakeFiles", version.Name(), "CMake"+language+"Compiler.cmake"))
			_, searched, _ := strings.Cut(string(text), "_IMPLICIT_INCLUDE_DIRECTORIES")
			_, rest, found := strings.Cut(searched, in.Home.Prefix("")+"/")
			if name, _, _ = strings.Cut(rest, "/"); !found || !strings.Contains(string(text), `_COMPILER "`+shim+`"`) {
				continue
			}
			if _, installed := in.State.Named(name); !installed {
				return "", fault.Errorf("%s was configured with ROCm %s, which is %w", dir, name, home.ErrNotInstalled).
					Next("install it again, or delete CMakeCache.txt there and run cmake again")
			}
			return name, nil
		}
	}
	return "", nil
}
