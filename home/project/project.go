package project

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"rocmup/home"
	"rocmup/internal/fault"
	"rocmup/internal/set"
	"rocmup/rocm"
)

// Project is a pin with its lock file. It alone decides what the two mean.
type Project struct {
	Pin
	// Lock is zero unless the lock file was written for the pin as it is now. It has no Packages.
	Lock Lock
	// lockText is the whole lock file.
	lockText string
}

// NotInstalledError says that a project's toolchain is absent, or is not the one that its lock file describes.
type NotInstalledError struct {
	// Wanted is a toolchain's name or a version.
	Wanted string
	// Summary is one line, and Next says what mends it.
	Summary, Next string
	// Locked says that a lock file asks for it, and not the pin alone.
	Locked bool
}

func (e *NotInstalledError) Error() string { return e.Summary + "\n\t" + e.Next }
func (e *NotInstalledError) Unwrap() error { return home.ErrNotInstalled }

// Load reads the nearest pin in the absolute directory dir or above it, and its lock file.
func Load(dir string) (p Project, found bool, err error) {
	if p.Pin, found, err = Find(dir); found {
		p.Lock, p.lockText, err = p.skimLock()
	}
	return p, found, err
}

// IsLocked reports whether a lock file narrows the pin.
func (p Project) IsLocked() bool { return p.Lock.Toolchain != "" }

// Toolchain returns the installed toolchain that the project asks for, set to build for the project's GPUs. A lock
// file outranks a newer patch that also fits the pin.
func (p Project) Toolchain(h home.Home, state home.State) (t rocm.Toolchain, err error) {
	switch {
	case p.Version == rocm.System:
		return rocm.Toolchain{Name: rocm.System}, nil
	case p.IsLocked():
		t, err = p.lockedToolchain(h, state)
	default:
		if t, err = state.Find(p.Version); errors.Is(err, home.ErrNotInstalled) {
			err = &NotInstalledError{
				Wanted: p.Version, Summary: p.Path + " asks for ROCm " + p.Version + ", which is not installed",
				Next: p.HowToInstall(),
			}
		} else if err != nil {
			err = fmt.Errorf("%s: %w", p.Path, err)
		}
	}
	if err != nil {
		return rocm.Toolchain{}, err
	}
	return t.BuildingFor(p.buildTargets()), nil
}

func (p Project) lockedToolchain(h home.Home, state home.State) (rocm.Toolchain, error) {
	t, installed := state.Named(p.Lock.Toolchain)
	var fault string
	switch {
	case !installed:
		fault = "which is not installed"
	case t.Build != p.Lock.Build:
		fault = "as built for " + p.Lock.Build + ", and the installed one is " + cmp.Or(t.LinkedDir, "built for "+t.Build)
	case !p.isUnpackedIn(h.Tree(t.Tree)):
		fault = "with packages that the installed one does not have"
	default:
		return t, nil
	}
	return t, &NotInstalledError{
		Wanted: p.Lock.Toolchain, Summary: p.LockPath() + " asks for ROCm " + p.Lock.Toolchain + ", " + fault,
		Next: "run: rocmup sync", Locked: true,
	}
}

// isUnpackedIn reports whether a tree's receipt has every locked hash. Shims call it, so neither file is parsed.
func (p Project) isUnpackedIn(tree string) bool {
	receipt, err := os.ReadFile(filepath.Join(tree, rocm.ReceiptFile))
	// A tree without a receipt is for `rocmup verify` to report.
	return err != nil || len(set.Without(hashesIn(p.lockText), hashesIn(string(receipt)))) == 0
}

// buildTargets are the pin's GPUs. Only a lock file can say what `auto` came to.
func (p Project) buildTargets() (targets []rocm.Target) {
	gpus := p.Selection.GPUs
	if p.IsLocked() && len(gpus) > 0 {
		gpus = p.Lock.GPUs
	}
	for _, gpu := range gpus {
		if processor, _, _ := strings.Cut(string(gpu), ":"); strings.HasPrefix(processor, "gfx") {
			targets = append(targets, rocm.Target(processor))
		}
	}
	return set.Union(targets)
}

// Needs returns what a toolchain must have for the pin. Its GPUs are build targets only in the project, so the
// toolchain is asked for their kernels alone; without GPUs, for the kernels of all.
func (p Pin) Needs() rocm.Selection {
	needs := rocm.Selection{Profile: p.Selection.Profile, With: p.Selection.With, Kernels: p.Selection.GPUs}
	if len(needs.Kernels) == 0 {
		needs.Kernels = []rocm.Target{rocm.AllGPUs}
	}
	return needs
}

// Install lays the flags of an install without a version over the project, and returns what to install.
func (p Project) Install(from string, flags rocm.Selection) (version, source string, _ rocm.Selection) {
	needs := p.Needs()
	needs.Profile, needs.With = cmp.Or(flags.Profile, needs.Profile), slices.Concat(needs.With, flags.With)
	if needs.GPUs = flags.GPUs; len(flags.GPUs) > 0 {
		needs.Kernels = p.Selection.GPUs
	}
	if p.IsLocked() && from == "" {
		return p.Lock.Version.String(), p.Lock.Build, needs
	}
	return p.Version, from, needs
}

// ErrUnmanaged is wrapped by the error for a pin of `system` or of a linked directory.
var ErrUnmanaged = errors.New("whose packages rocmup does not know")

// CheckInstallable fails unless the pin names a release.
func (p Pin) CheckInstallable(state home.State) error {
	if t, _ := state.Named(p.Version); p.Version == rocm.System || t.Source == rocm.Linked {
		return fmt.Errorf("%s pins %s, %w", p.Path, p.Version, ErrUnmanaged)
	}
	if _, err := rocm.ParseName(p.Version); err != nil {
		return fault.Errorf("%s pins %s, which is no release and no linked directory", p.Path, p.Version).
			Then(p.HowToInstall())
	}
	return nil
}
