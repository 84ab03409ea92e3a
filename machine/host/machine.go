// Package host reads a machine: this one, or a directory laid out like one. It is the
// only package that looks into /etc, /sys, /proc and /dev.
package host

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"rocmup/machine/elfinfo"
	"rocmup/rocm"
)

// Machine is a view of one machine. Its methods take absolute paths as that
// machine spells them, follow links as it would, and are safe for concurrent use.
type Machine struct {
	Source
	local     bool
	libraries func() libraryIndex
	glibc     func() rocm.Version
	packages  func() []DpkgPackage
	// hides is set on a machine that Bare has made.
	hides func(name string) bool
}

// Source is where a machine's facts come from: a directory or a recording. Paths are absolute.
type Source interface {
	Kind(path string) (fs.FileMode, error)
	// ReadFile reads a whole regular file.
	ReadFile(path string) ([]byte, error)
	// List reads a directory. Listed is then told which of its entries the caller used, so that a recording holds
	// only those.
	List(path string) ([]fs.DirEntry, error)
	Listed(paths []string)
	ReadLink(path string) (string, error)
	// RealPath resolves the links in path, as far as it exists.
	RealPath(path string) string
	// Object reads the dynamic section of an ELF file.
	Object(path string) (*elfinfo.Object, error)
	// Head reads the first bytes of a file: enough for a magic number and a short header.
	Head(path string) []byte
	// Mentions lists the printable texts in a file, however large, that start with prefix.
	Mentions(path, prefix string) []string
	// LoaderCache maps sonames to files as ld.so.cache does. It is nil without that file.
	LoaderCache() map[string][]string
	OpenDevice(path string) (Device, bool)
	// Environ lists the user's variables as NAME=value.
	Environ() []string
	// User returns who runs ROCm's programs on the machine.
	User() User
	// ReadLog lists what the GPU driver has logged, if the user may read that.
	ReadLog() []string
}

// New returns the machine that a source describes. If glibc is not nil, it is asked in place of the library's file.
func New(source Source, local bool, glibc func() rocm.Version) *Machine {
	m := &Machine{Source: source, local: local, glibc: glibc}
	m.libraries, m.packages = sync.OnceValue(m.indexLibraries), sync.OnceValue(m.readDpkgStatus)
	if glibc == nil {
		m.glibc = sync.OnceValue(m.findGlibc)
	}
	return m
}

// Local is the machine that rocmup runs on.
func Local() *Machine { return New(live{directory{root: "/"}}, true, nil) }

// Open returns the machine in a directory laid out like /.
func Open(dir string) (*Machine, error) {
	root, err := filepath.Abs(dir)
	return New(directory{root: root}, false, nil), err
}

// Bare returns the machine as it would be with other packages, and without some things. hides is asked of each soname
// that is looked for, and of each pattern of Glob.
func (m *Machine) Bare(hides func(name string) bool, packages []DpkgPackage) *Machine {
	bare := *m
	bare.hides = hides
	bare.packages = func() []DpkgPackage { return packages }
	return &bare
}

// Here is the machine that rocmup runs on: m itself, unless that is elsewhere or being recorded.
func (m *Machine) Here() *Machine {
	if _, direct := m.Source.(live); direct {
		return m
	}
	return Local()
}

// IsLocal reports whether programs can be run on the machine.
func (m *Machine) IsLocal() bool { return m.local }

// ReadDir lists a directory, sorted by name.
func (m *Machine) ReadDir(path string) ([]fs.DirEntry, error) {
	entries, err := m.List(path)
	paths := make([]string, len(entries))
	for i, entry := range entries {
		paths[i] = filepath.Join(path, entry.Name())
	}
	m.Listed(paths)
	return entries, err
}

// Exists reports whether path leads to something.
func (m *Machine) Exists(path string) bool {
	_, err := m.Kind(path)
	return err == nil
}

// IsDir reports whether path leads to a directory.
func (m *Machine) IsDir(path string) bool {
	kind, err := m.Kind(path)
	return err == nil && kind.IsDir()
}

// Glob lists the paths that match a pattern of filepath.Match, sorted.
func (m *Machine) Glob(pattern string) []string {
	if m.hides != nil && m.hides(pattern) {
		return nil
	}
	if !strings.ContainsAny(pattern, `*?[\`) {
		if m.Exists(pattern) {
			return []string{pattern}
		}
		return nil
	}
	var matches []string
	pattern = filepath.Clean(pattern)
	for _, dir := range m.Glob(filepath.Dir(pattern)) {
		matches = append(matches, m.Find(dir, filepath.Base(pattern))...)
	}
	return matches
}

// Find lists the paths in dir whose names match a pattern. Unlike Glob it takes
// dir as it is, whatever characters are in it.
func (m *Machine) Find(dir, pattern string) []string {
	if !strings.ContainsAny(pattern, `*?[\`) {
		return slices.DeleteFunc([]string{filepath.Join(dir, pattern)}, func(path string) bool { return !m.Exists(path) })
	}
	var matches []string
	entries, _ := m.List(dir) // What cannot be listed matches nothing, as does a bad pattern.
	for _, entry := range entries {
		if ok, _ := filepath.Match(pattern, entry.Name()); ok {
			matches = append(matches, filepath.Join(dir, entry.Name()))
		}
	}
	m.Listed(matches)
	return matches
}

// Value reads a short file without the space around it. It is empty if the file cannot be read.
func (m *Machine) Value(path string) string {
	data, _ := m.ReadFile(path)
	return strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff"))
}
