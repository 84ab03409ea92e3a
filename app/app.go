package app

import (
	"context"
	"errors"
	"slices"

	"rocmup/doctor"
	"rocmup/home"
	"rocmup/home/project"
	"rocmup/installers"
	"rocmup/internal/fault"
	"rocmup/machine/host"
	"rocmup/manifest"
	"rocmup/rocm"
	"rocmup/shims"
	"rocmup/store"
)

// Workflow is a home, and the means to work on it.
type Workflow struct {
	shims.Installed
	Store *store.Store
	// Manifest and Installer are called only when needed, so that an unreadable config.toml blocks as little as possible.
	Manifest  func() (*manifest.Manifest, error)
	Installer func() (*installers.Installer, error)
	Say       func(format string, args ...any)
}

// Use makes a toolchain the default, if the doctor (unless forced) and the test (unless nil) pass it.
func (s Workflow) Use(ctx context.Context, name string, force bool,
	test func(rocm.Toolchain) error) (before, after home.State, _ error) {
	t, err := s.Find(name)
	if err != nil {
		return before, after, err
	}
	if err := s.checkSwitch(t, force); err != nil {
		return before, after, err
	}
	if test != nil {
		if err := test(t); err != nil {
			return before, after, fault.Errorf("cannot use %q: the test failed under it (%w), so the default is still %s",
				t.Name, err, s.State.Default).
				Next("to look into it, run: rocmup run %s -- sh", t.Name)
		}
	}
	return s.Store.Use(ctx, t)
}

func (s Workflow) checkSwitch(to rocm.Toolchain, force bool) error {
	if to.Name == rocm.System {
		return nil
	}
	known, err := s.Manifest()
	if err != nil {
		return err
	}
	present, _ := s.State.Named(s.State.Default)
	blocking, notes := doctor.CheckSwitch(host.Local(), known, present, to)
	for _, finding := range slices.Concat(notes, blocking) {
		s.Say("%s", finding)
	}
	if len(blocking) == 0 || force {
		return nil
	}
	return fault.Errorf("cannot use %q: %s", to.Name, blocking[0].Summary).
		Next("the default is still %s; to switch all the same, run: rocmup use %s --force", s.State.Default, to.Name)
}

// CheckPin refuses a pin that nothing could ever satisfy, and reports whether its toolchain is installed.
func (s Workflow) CheckPin(pin project.Pin) (installed bool, _ error) {
	known, err := s.Manifest()
	if err != nil {
		return false, err
	}
	if _, err := known.Expand(pin.Selection); err != nil {
		return false, err
	}
	_, absent := s.Find(pin.Version)
	name, err := rocm.ParseName(pin.Version)
	if err != nil || !errors.Is(absent, home.ErrNotInstalled) {
		return absent == nil, absent
	}
	_, err = known.Matching(name.Spec)
	return false, err
}

// EnsureIntact returns nil if a toolchain was found intact, or is intact after the repair that it may do.
func (s Workflow) EnsureIntact(ctx context.Context, found store.Condition, repair bool) error {
	t := found.Toolchain
	switch {
	case found.IsIntact() && found.Outdated && repair:
		if err := s.repair(ctx, t); err != nil {
			s.Say("warning: %s works as before, but could not be brought up to date: %v", t.Name, err)
		} else {
			s.Say("Brought the layout of %s up to date.", t.Name)
		}
		return ctx.Err()
	case found.IsIntact():
		if found.Outdated {
			s.Say("%s was set up by an earlier rocmup, or in another place.\n"+
				"\tto bring it up to date, run: rocmup verify %[1]s --repair", t.Name)
		}
		return nil
	case t.LinkedDir != "":
		return fault.Errorf("%s is damaged, and rocmup never writes to a linked directory", t.Name).
			Next("restore %s, or run: rocmup uninstall %s", t.LinkedDir, t.Name)
	case !repair && len(found.ShadowingLibraries) > 0:
		return fault.Errorf("%s hides libraries that the host has gained", t.Name).
			Next("run: rocmup verify %s --repair", t.Name)
	case !repair:
		return fault.Errorf("%s is damaged", t.Name).Next("run: rocmup verify %s --repair", t.Name)
	}
	if err := s.repair(ctx, t); err != nil {
		return err
	}
	if len(found.Extra) > 0 {
		s.Say("The extra files are not in the repaired %s. Until gc, they are still in %s.", t.Name, s.Home.Tree(t.Tree))
	}
	state, err := s.Home.Load()
	if err == nil {
		t, err = state.Find(t.Name)
	}
	if err == nil {
		found, err = s.Store.Verify(ctx, t)
	}
	if err == nil && !found.IsIntact() {
		err = fault.Errorf("%s is still damaged after its repair", t.Name).Next("run: rocmup doctor %s", t.Name)
	}
	return err
}

// repair makes a toolchain's tree again, or reads a linked directory again.
func (s Workflow) repair(ctx context.Context, t rocm.Toolchain) error {
	installer, err := s.Installer()
	if err != nil {
		return err
	}
	defer installer.Close()
	if t.LinkedDir != "" {
		_, err := installer.Link(ctx, t.Name, t.LinkedDir, t.Version)
		return err
	}
	return installer.Repair(ctx, t.Name)
}
