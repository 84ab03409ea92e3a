// Package host reads a machine: this one, or one recorded elsewhere. It is the
// only package that looks into /etc, /sys, /proc and /dev.
package host

import (
	"io/fs"
	"os"
	"path/filepath"
)

// Machine is a view of one machine. Its methods take absolute paths as that
// machine spells them, and are safe for concurrent use.
type Machine struct {
	root string
}

// Local is the machine that rocmup runs on.
func Local() *Machine { return &Machine{root: "/"} }

// Open returns the machine in a recording, or in a directory laid out like /.
func Open(sysroot string) (*Machine, error) {
	if _, err := os.Stat(sysroot); err != nil {
		return nil, err
	}
	return &Machine{root: sysroot}, nil
}

// IsLocal reports whether programs can be run on the machine.
func (m *Machine) IsLocal() bool { return m.root == "/" }

// ReadFile reads a whole file.
func (m *Machine) ReadFile(path string) ([]byte, error) {
	return os.ReadFile(filepath.Join(m.root, path))
}

// ReadDir lists a directory, sorted by name.
func (m *Machine) ReadDir(path string) ([]fs.DirEntry, error) {
	return os.ReadDir(filepath.Join(m.root, path))
}

// Exists reports whether path leads to something.
func (m *Machine) Exists(path string) bool {
	_, err := os.Stat(filepath.Join(m.root, path))
	return err == nil
}

// Glob lists the paths that match a pattern of filepath.Match, sorted.
func (m *Machine) Glob(pattern string) []string {
	matches, _ := fs.Glob(os.DirFS(m.root), pattern[1:]) // A bad pattern matches nothing.
	for i, match := range matches {
		matches[i] = "/" + match
	}
	return matches
}
