package store

import (
	"context"

	"rocmup/home"
	"rocmup/internal/fault"
	"rocmup/rocm"
)

// Use makes a toolchain the default: the home's, or this user's own where they
// cannot write the home. One named rocm.System selects none. It returns
// the states before and after.
//
// The caller checks and tests the toolchain without the lock, since a test may
// run rocmup. So Use refuses if the name has come to mean other files since.
func (s *Store) Use(ctx context.Context, t rocm.Toolchain) (before, after home.State, err error) {
	if err := s.home.CheckExecutable(); err != nil && t.Tree != "" {
		return before, after, err
	}
	if s.home.IsReadOnly() {
		return s.useForUser(ctx, t)
	}
	if t.Name == rocm.System && !exists(s.path(generationsDir)) {
		return home.Empty(), home.Empty(), nil
	}
	change, err := s.beginBrief(ctx, "use "+t.Name)
	if err != nil {
		return before, after, err
	}
	defer change.Close()
	before = change.State()
	if err := checkUnchanged(before, t); err != nil {
		return before, after, err
	}
	change.SetDefault(t.Name)
	err = change.Commit()
	return before, change.State(), err
}

func checkUnchanged(state home.State, checked rocm.Toolchain) error {
	if checked.Name == rocm.System {
		return nil
	}
	switch t, installed := state.Named(checked.Name); {
	case !installed:
		return errJustUninstalled("use", checked.Name)
	case t.Tree != checked.Tree || t.LinkedDir != checked.LinkedDir:
		return fault.Errorf("cannot use %q: another rocmup changed it while it was being checked", t.Name).
			Next("run: rocmup use %s", t.Name)
	}
	return nil
}

func errJustUninstalled(verb, name string) error {
	return fault.Errorf("cannot %s %q: it has just been uninstalled", verb, name).Next("run: rocmup list")
}
