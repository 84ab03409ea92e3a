package store

import (
	"context"
	"maps"
	"strings"

	"rocmup/home"
	"rocmup/rocm"
)

// Set keeps some variables with a toolchain and removes others: in the home, or for this user alone where they cannot
// write the home.
func (s *Store) Set(ctx context.Context, name string, set rocm.Settings, unset []string) (changed bool, _ error) {
	description := "set " + strings.Join(set.Names(), " ")
	if len(set) == 0 {
		description = "unset " + strings.Join(unset, " ")
	}
	edited := func(state home.State) (rocm.Toolchain, error) {
		t, installed := state.Named(name)
		if !installed {
			return t, errJustUninstalled("change the variables of", name)
		}
		for _, variable := range set.Names() {
			if err := t.CheckSetting(variable, set[variable]); err != nil {
				return t, err
			}
		}
		settings := t.Settings.With(set, unset)
		changed, t.Settings = !maps.Equal(settings, t.Settings), settings
		return t, nil
	}
	if s.home.IsReadOnly() {
		_, _, err := s.choose(ctx, description, func(choice *home.Choice, state home.State) error {
			t, err := edited(state)
			if changed {
				choice.Settings[name] = t.Settings
			}
			return err
		})
		return changed && err == nil, err
	}
	change, err := s.beginBrief(ctx, description)
	if err != nil {
		return false, err
	}
	defer change.Close()
	t, err := edited(change.next)
	if err != nil {
		return false, err
	}
	change.put(t)
	err = change.Commit()
	return changed && err == nil, err
}
