package app

import (
	"context"
	"fmt"
	"slices"

	"rocmup/doctor"
	"rocmup/home"
	"rocmup/internal/fault"
	"rocmup/internal/plain"
	"rocmup/machine/host"
	"rocmup/rocm"
	"rocmup/store"
)

// Use makes a toolchain the default, if the doctor (unless forced) and the test, a shell command (unless empty), pass it.
func (s *Session) Use(ctx context.Context, name string, force bool, test string) (store.Transition, error) {
	in, err := s.Installed()
	if err != nil {
		return store.Transition{}, err
	}
	t, err := in.Find(name)
	if err == nil && t.Tree != "" {
		err = in.Home.CheckExecutable()
	}
	if err == nil && t.Name != rocm.System {
		err = s.checkSwitch(in.State, t, force)
	}
	// The test runs before the change, since it may run rocmup.
	if err == nil && test != "" {
		err = s.checkTest(ctx, in.State, t, test)
	}
	if err != nil {
		return store.Transition{}, err
	}
	return s.change(ctx, "use "+t.Name, func(change *store.Change) error {
		switch now, _ := change.State().Named(t.Name); {
		case !change.State().Has(t.Name):
			return fault.Errorf("cannot use %q: it has just been uninstalled", t.Name).Next("run: rocmup list")
		case now.Tree != t.Tree || now.LinkedDir != t.LinkedDir:
			return fault.Errorf("cannot use %q: another rocmup changed it while it was being checked", t.Name).
				Next("run: rocmup use %s", t.Name)
		}
		change.SetDefault(t.Name)
		return nil
	})
}

func (s *Session) checkTest(ctx context.Context, state home.State, t rocm.Toolchain, test string) error {
	s.Say("testing under %s: %s", t.Name, test)
	tested, err := s.Test(ctx, t, []string{"/bin/sh", "-c", test}, s.Stdout)
	watch := "to look into it, run: " + plain.Command("rocmup", "doctor", t.Name, "--", "sh", "-c", test)
	switch {
	case err != nil:
		return fmt.Errorf("cannot use %q, so the default is still %s: %w", t.Name, state.Default, err)
	case tested.Unfair != nil:
		return fault.Errorf("cannot use %q: the test did not run on it, because %w; the default is still %s",
			t.Name, tested.Unfair, state.Default).
			Next("let the test build its programs anew, or add what is missing with: rocmup install %s --with COMPONENT", t.Name).
			Then(watch)
	case tested.Failed():
		return fault.Errorf("cannot use %q: the test failed under it (it %s), so the default is still %s",
			t.Name, tested.End, state.Default).Then(watch)
	}
	return nil
}

func (s *Session) checkSwitch(state home.State, to rocm.Toolchain, force bool) error {
	_, known, err := s.Settings()
	if err != nil {
		return err
	}
	present, _ := state.Named(state.Default)
	blocking, notes := doctor.CheckSwitch(host.Local(), known, present, to)
	for _, finding := range slices.Concat(notes, blocking) {
		s.Say("%s", finding)
	}
	if len(blocking) == 0 || force {
		return nil
	}
	return fault.Errorf("cannot use %q: %s", to.Name, blocking[0].Summary).
		Next("the default is still %s; to switch all the same, run: rocmup use %s --force", state.Default, to.Name)
}
