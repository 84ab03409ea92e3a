package store

import (
	"os"
	"path/filepath"
	"time"

	"rocmup/internal/fault"
)

const (
	programName = "rocmup"
	// shimName is the program behind every shim.
	shimName = "rocmup-shim"
)

// ShimBeside returns where the shim of the rocmup at executable should be.
func ShimBeside(executable string) string { return filepath.Join(filepath.Dir(executable), shimName) }

func (s *Store) homeShim() string { return filepath.Join(s.home.Bin(), shimName) }

func (s *Store) homeProgram() string { return filepath.Join(s.home.Bin(), programName) }

// checkShim fails before a long download rather than after it.
func (s *Store) checkShim() error {
	if s.options.Shim == "" || exists(s.options.Shim) || exists(s.homeShim()) {
		return nil
	}
	return fault.Errorf("cannot make shims: %s is missing, and belongs beside rocmup", s.options.Shim).
		Next("in rocmup's source, run: ./install.sh")
}

// copyShim gives the home the shim that came with this rocmup. A link would
// break when a build directory is cleaned, or on a node without the package.
func (s *Store) copyShim() error {
	original, err := os.Stat(s.options.Shim)
	if err != nil {
		return nil // checkShim has seen to it that the home has one.
	}
	copied, err := os.Stat(s.homeShim())
	isPlausible := err == nil && copied.Mode()&0o100 != 0 && copied.Size() == original.Size()
	if isPlausible && copied.ModTime().Equal(original.ModTime()) {
		return nil
	}
	program, err := os.ReadFile(s.options.Shim)
	if err != nil || isPlausible && (entry{data: program}).isAt(s.homeShim()) {
		return err
	}
	if err := os.MkdirAll(s.home.Bin(), 0o777); err != nil {
		return err
	}
	err = replace(s.homeShim(), func(path string) error {
		if err := writeFile(path, program, 0o777); err != nil {
			return err
		}
		// With the same date, the next change need not read both files.
		return os.Chtimes(path, time.Time{}, original.ModTime())
	})
	// A newer shim must not stand in the way of an uninstall.
	if isFull(err) && exists(s.homeShim()) {
		s.options.Say("warning: the disk is full, so the home keeps its older %s\n\t"+
			"once there is room, run: rocmup verify --repair", shimName)
		return nil
	}
	return err
}

// linkProgram lets the shim, which hands some pins to rocmup, find one in a
// home that install.sh did not set up. As a link, it follows a package's upgrades.
// It is a copy where the home's other users could not follow the link.
func (s *Store) linkProgram() error {
	program := filepath.Join(filepath.Dir(s.options.Shim), programName)
	if _, err := os.Stat(s.homeProgram()); err == nil || !exists(s.options.Shim) || program == s.homeProgram() ||
		!exists(program) {
		return nil
	}
	if !s.home.NeedsCopyOf(program) {
		return replace(s.homeProgram(), entry{link: program}.create)
	}
	data, err := os.ReadFile(program)
	if err != nil {
		return err
	}
	return replace(s.homeProgram(), func(path string) error { return writeFile(path, data, 0o777) })
}
