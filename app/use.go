package app

import (
	"context"
	"slices"

	"rocmup/doctor"
	"rocmup/home"
	"rocmup/internal/fault"
	"rocmup/machine/host"
	"rocmup/rocm"
	"rocmup/store"
)

// Use makes a toolchain the default, if the doctor (unless forced) and the test (unless nil) pass it.
func (s *Session) Use(ctx context.Context, name string, force bool, test func(rocm.Toolchain) error) (store.Transition, error) {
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
	if err != nil {
		return store.Transition{}, err
	}
	// The test runs before the change, since it may run rocmup.
	if test != nil {
		if err := test(t); err != nil {
			return store.Transition{}, fault.Errorf("cannot use %q: the test failed under it (%w), so the default is still %s",
				t.Name, err, in.State.Default).Next("to look into it, run: rocmup run %s -- sh", t.Name)
		}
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
