package project

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
	"github.com/google/renameio/v2"

	"rocmup/internal/plain"
	"rocmup/internal/tomlfile"
	"rocmup/internal/toolchain"
	"rocmup/internal/version"
)

const (
	// LockFile lies beside the pin.
	LockFile     = "rocm-toolchain.lock"
	lockFormat   = 1
	sha256Digits = 64
	lockHeader   = "# Written by `rocmup sync`. Commit it; `rocmup sync --locked` installs these very packages.\n"
	// packageTable begins the part that shims have no need to parse.
	packageTable = "[[package]]"
)

// Lock records the ROCm packages that a pin came to. It holds no URL: each
// package must be found again in a signed index.
type Lock struct {
	Format int `toml:"format"`
	// Pin is what was asked for, so that a lock that is out of date is noticed.
	Pin       string             `toml:"pin"`
	Toolchain string             `toml:"toolchain"`
	Version   version.Version    `toml:"version"`
	Source    toolchain.Source   `toml:"source"`
	Build     string             `toml:"build"`
	GPUs      []toolchain.Target `toml:"gpus,omitempty"`
	Packages  []LockedPackage    `toml:"package"`
}

// LockedPackage names one file.
type LockedPackage struct {
	Name    string `toml:"name"`
	Version string `toml:"version"`
	SHA256  string `toml:"sha256"`
}

// LockPath is where the pin's lock file is, or would be.
func (p Pin) LockPath() string { return filepath.Join(filepath.Dir(p.Path), LockFile) }

// Request spells what the pin asks for in one way, however its file does.
func (p Pin) Request() string {
	words := []string{p.Version}
	flag := func(name string, values ...string) {
		slices.Sort(values)
		if value := strings.Join(slices.Compact(values), ","); value != "" {
			words = append(words, name, value)
		}
	}
	flag("--profile", string(p.Selection.Profile))
	flag("--with", plain.Strings(p.Selection.With)...)
	flag("--gpu", plain.Strings(p.Selection.GPUs)...)
	return strings.Join(words, " ")
}

// ReadLock reads the lock file beside a pin.
func (p Pin) ReadLock() (lock Lock, found bool, err error) {
	err = tomlfile.DecodeFormat(p.LockPath(), lockFormat, &lock)
	if errors.Is(err, fs.ErrNotExist) {
		return Lock{}, false, nil
	}
	unhashed := slices.ContainsFunc(lock.Packages, func(p LockedPackage) bool { return len(p.SHA256) != sha256Digits })
	if err == nil && (lock.Format < 1 || lock.Version.IsZero() || len(lock.Packages) == 0 || unhashed) {
		err = fmt.Errorf("%s is incomplete\n\trestore it, or delete it and run: rocmup sync", p.LockPath())
	}
	return lock, true, err
}

// LockedToolchain is the name in the pin's lock file. It is empty unless that
// file can be read and was written for the pin as it is now.
func (p Pin) LockedToolchain() string {
	text, err := tomlfile.ReadText(p.LockPath())
	head, _, _ := strings.Cut(text, packageTable)
	var lock Lock
	if err != nil || tomlfile.DecodeText(p.LockPath(), head, &lock) != nil || lock.Format != lockFormat || lock.Pin != p.Request() {
		return ""
	}
	return lock.Toolchain
}

// WriteLock replaces the lock file beside a pin.
func (p Pin) WriteLock(lock Lock) error {
	lock.Format, lock.Pin = lockFormat, p.Request()
	slices.SortFunc(lock.Packages, func(a, b LockedPackage) int { return strings.Compare(a.Name, b.Name) })
	text := bytes.NewBufferString(lockHeader)
	encoder := toml.NewEncoder(text)
	encoder.Indent = ""
	if err := encoder.Encode(lock); err != nil {
		return err
	}
	if err := renameio.WriteFile(p.LockPath(), text.Bytes(), 0o644); err != nil {
		return fmt.Errorf("cannot write the lock file: %w\n\tmake %s writable, then run: rocmup sync", err, filepath.Dir(p.Path))
	}
	return nil
}
