// Package host reads a machine: this one, or one recorded elsewhere. It is the
// only package that looks into /etc, /sys, /proc and /dev.
package host

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"rocmup/internal/elfinfo"
	"rocmup/internal/version"
)

// Machine is a view of one machine. Its methods take absolute paths as that
// machine spells them, follow links as it would, and are safe for concurrent use.
type Machine struct {
	source    source
	local     bool
	libraries func() libraryIndex
	kernelLog func() []string
	glibc     func() version.Version
}

// source is where a machine's facts come from: a directory or a recording.
// Paths are absolute.
type source interface {
	kind(path string) (fs.FileMode, error)
	readFile(path string) ([]byte, error)
	readDir(path string) ([]fs.DirEntry, error)
	readLink(path string) (string, error)
	realPath(path string) string
	object(path string) (*elfinfo.Object, error)
	head(path string) []byte
	mentions(path, prefix string) []string
	loaderCache() map[string][]string
	// listed notes the entries of a directory that a caller was given.
	listed(paths []string)
	device(path string) (Device, bool)
	environ() []string
	user() User
	kernelLog() []string
}

func newMachine(source source, local bool) *Machine {
	m := &Machine{source: source, local: local}
	m.libraries = sync.OnceValue(m.indexLibraries)
	m.glibc = sync.OnceValue(m.findGlibc)
	m.kernelLog = sync.OnceValue(source.kernelLog)
	return m
}

// Local is the machine that rocmup runs on.
func Local() *Machine { return newMachine(live{directory{root: "/"}}, true) }

// Open returns the machine in a recording, or in a directory laid out like /.
func Open(sysroot string) (*Machine, error) {
	m, err := open(sysroot)
	if err != nil {
		return nil, fmt.Errorf("cannot read the machine in %q: %w", sysroot, err)
	}
	return m, nil
}

const sysrootAdvice = "\n\tgive --sysroot a directory laid out like /, or a file from: rocmup doctor --record FILE"

func open(sysroot string) (*Machine, error) {
	info, err := os.Stat(sysroot)
	if err != nil {
		return nil, fmt.Errorf("%w%s", errors.Unwrap(err), sysrootAdvice)
	}
	if !info.IsDir() {
		return openRecording(sysroot)
	}
	root, err := filepath.Abs(sysroot)
	return newMachine(directory{root: root}, false), err
}

// Here is the machine that rocmup runs on: m itself, unless that is elsewhere or being recorded.
func (m *Machine) Here() *Machine {
	if _, direct := m.source.(live); direct {
		return m
	}
	return Local()
}

// IsLocal reports whether programs can be run on the machine.
func (m *Machine) IsLocal() bool { return m.local }

// ReadFile reads a whole regular file.
func (m *Machine) ReadFile(path string) ([]byte, error) { return m.source.readFile(path) }

// ReadDir lists a directory, sorted by name.
func (m *Machine) ReadDir(path string) ([]fs.DirEntry, error) {
	entries, err := m.source.readDir(path)
	paths := make([]string, len(entries))
	for i, entry := range entries {
		paths[i] = filepath.Join(path, entry.Name())
	}
	m.source.listed(paths)
	return entries, err
}

// Head reads the first bytes of a file: enough for a magic number and a short header.
func (m *Machine) Head(path string) []byte { return m.source.head(path) }

// Mentions lists the texts in a file, however large, that start with prefix.
// Each ends before the first character that is not printable.
func (m *Machine) Mentions(path, prefix string) []string { return m.source.mentions(path, prefix) }

// Exists reports whether path leads to something.
func (m *Machine) Exists(path string) bool {
	_, err := m.source.kind(path)
	return err == nil
}

// IsDir reports whether path leads to a directory.
func (m *Machine) IsDir(path string) bool {
	kind, err := m.source.kind(path)
	return err == nil && kind.IsDir()
}

// RealPath resolves the links in path, as far as it exists.
func (m *Machine) RealPath(path string) string { return m.source.realPath(path) }

// Object reads the dynamic section of an ELF file.
func (m *Machine) Object(path string) (*elfinfo.Object, error) { return m.source.object(path) }

// Glob lists the paths that match a pattern of filepath.Match, sorted.
func (m *Machine) Glob(pattern string) []string {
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
	entries, _ := m.source.readDir(dir) // What cannot be listed matches nothing, as does a bad pattern.
	for _, entry := range entries {
		if ok, _ := filepath.Match(pattern, entry.Name()); ok {
			matches = append(matches, filepath.Join(dir, entry.Name()))
		}
	}
	m.source.listed(matches)
	return matches
}

// Value reads a short file without the space around it. It is empty if the file cannot be read.
func (m *Machine) Value(path string) string {
	data, _ := m.ReadFile(path)
	return strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff"))
}

// Environ lists the user's variables as NAME=value.
func (m *Machine) Environ() []string { return m.source.environ() }

// KernelLog lists what the GPU driver has logged, if the user may read that.
func (m *Machine) KernelLog() []string { return m.kernelLog() }
