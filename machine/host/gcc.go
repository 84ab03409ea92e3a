package host

import (
	"path/filepath"
	"slices"
	"strings"

	"rocmup/rocm"
)

// GCC is an installation from which clang may take its C++ library.
type GCC struct {
	Dir     string
	Version rocm.Version
	// Headers says that its C++ headers are installed.
	Headers bool
	// Toolset names the software collection that it belongs to on RHEL, if any.
	Toolset string
}

// GCCs lists the installations, first the one that clang picks: the newest, with or without headers.
func (m *Machine) GCCs() (gccs []GCC) {
	var dirs []string
	for _, pattern := range []string{"/opt/rh/*toolset-*/root/usr/lib/gcc/x86_64-*/[0-9]*",
		"/usr/lib/gcc/x86_64-*/[0-9]*", "/usr/lib64/gcc/x86_64-*/[0-9]*"} {
		dirs = append(dirs, slices.DeleteFunc(m.Glob(pattern),
			func(dir string) bool { return strings.Contains(dir, "mingw") })...)
	}
	// Clang passes over a directory without this file, which a tree made by hand may leave out everywhere.
	whole := slices.DeleteFunc(slices.Clone(dirs), func(dir string) bool { return !m.Exists(dir + "/crtbegin.o") })
	if len(whole) > 0 {
		dirs = whole
	}
	for _, dir := range dirs {
		name := filepath.Base(dir)
		v, err := rocm.ParseVersion(name)
		if err != nil {
			continue
		}
		gcc := GCC{Dir: dir, Version: v}
		if rest, ok := strings.CutPrefix(dir, "/opt/rh/"); ok {
			gcc.Toolset, _, _ = strings.Cut(rest, "/")
		}
		gcc.Headers = len(m.Find(dir+"/include", "g++-v*")) > 0 || m.IsDir(dir+"/include/c++") ||
			m.IsDir(filepath.Join(dir, "../../../../include/c++", name))
		gccs = append(gccs, gcc)
	}
	slices.SortStableFunc(gccs, func(a, b GCC) int { return b.Version.Compare(a.Version) })
	return gccs
}
