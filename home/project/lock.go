package project

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"rocmup/internal/fault"
	"rocmup/internal/plain"
	"rocmup/internal/tomlfile"
	"rocmup/rocm"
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
	Pin       string          `toml:"pin"`
	Toolchain string          `toml:"toolchain"`
	Version   rocm.Version    `toml:"version"`
	Source    rocm.Source     `toml:"source"`
	Build     string          `toml:"build"`
	GPUs      []rocm.Target   `toml:"gpus,omitempty"`
	Packages  []LockedPackage `toml:"package"`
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

// StaleLockError says why a lock file cannot be followed, although nothing is wrong with the file.
type StaleLockError struct {
	Reason string
	// Missing says that there is no file.
	Missing bool
}

func (e *StaleLockError) Error() string { return e.Reason }

// ReadLock reads the lock file beside a pin. One that is missing, or is not for this pin, gives a *StaleLockError.
func (p Pin) ReadLock() (lock Lock, _ error) {
	if _, err := os.Lstat(p.LockPath()); errors.Is(err, fs.ErrNotExist) {
		return lock, &StaleLockError{"it does not exist", true}
	}
	err := tomlfile.DecodeFormat(p.LockPath(), lockFormat, &lock)
	unhashed := slices.ContainsFunc(lock.Packages, func(p LockedPackage) bool { return len(p.SHA256) != sha256Digits })
	if err == nil && (lock.Format < 1 || lock.Version.IsZero() || len(lock.Packages) == 0 || unhashed) {
		err = fmt.Errorf("%s is incomplete", p.LockPath())
	}
	if err == nil && !lock.namesItsBuild() {
		err = fmt.Errorf("%s names the toolchain %q, but its version, source and build are another's", p.LockPath(),
			lock.Toolchain)
	}
	if err == nil {
		return lock, p.checkFits(lock)
	}
	if len(fault.Steps(err)) == 0 && !strings.Contains(err.Error(), "\n") {
		err = fault.Wrap(err).Next("restore the lock file, or delete it and run: rocmup sync")
	}
	return lock, err
}

func (l Lock) namesItsBuild() bool {
	return l.Toolchain == rocm.NameOf(l.Version, l.Source, l.Build)
}

func (p Pin) checkFits(lock Lock) error {
	if lock.Pin != p.Request() {
		return &StaleLockError{Reason: fmt.Sprintf("it was written for %q, and %s asks for %q", lock.Pin, p.Path, p.Request())}
	}
	name, err := rocm.ParseName(p.Version)
	if err != nil || !name.Spec.Matches(lock.Version) {
		return &StaleLockError{Reason: fmt.Sprintf("it names %s (ROCm %s), which the pin %q does not select",
			lock.Toolchain, lock.Version, p.Version)}
	}
	return nil
}

// skimLock is ReadLock for shims: it parses the packages only if they look wrong. A stale lock is returned as none.
func (p Pin) skimLock() (lock Lock, text string, err error) {
	text, _ = tomlfile.ReadText(p.LockPath()) // ReadLock says what is wrong.
	head, _, _ := strings.Cut(text, packageTable)
	packages := strings.Count(text, packageTable)
	if packages == 0 || packages != len(hashesIn(text)) || strings.Contains(text, "\n=======") ||
		tomlfile.DecodeText(p.LockPath(), head, &lock) != nil || lock.Format != lockFormat ||
		!lock.namesItsBuild() || p.checkFits(lock) != nil {
		lock, err = p.ReadLock()
	}
	if _, stale := errors.AsType[*StaleLockError](err); stale {
		return Lock{}, "", nil
	}
	lock.Packages = nil
	return lock, text, err
}

// hashesIn lists the quoted SHA-256 sums in a lock file or a receipt.
func hashesIn(text string) (hashes []string) {
	for quoted := range strings.SplitSeq(text, `"`) {
		if len(quoted) == sha256Digits && strings.Trim(quoted, "0123456789abcdef") == "" {
			hashes = append(hashes, quoted)
		}
	}
	return hashes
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
	old, _ := p.ReadLock() // A stale one is returned too.
	if err := replaceFile(p.LockPath(), text.Bytes(), old.Format == lockFormat); err != nil {
		return fault.Errorf("cannot write the lock file: %w", err).
			Next("make %s writable, then run: rocmup sync", filepath.Dir(p.Path))
	}
	return nil
}
