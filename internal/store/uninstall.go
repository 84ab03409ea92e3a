package store

import (
	"context"

	"rocmup/internal/home"
	"rocmup/internal/toolchain"
)

// Uninstalled is the outcome of an uninstall.
type Uninstalled struct {
	Toolchain  toolchain.Toolchain
	WasDefault bool
	// Garbage is what Collect would now remove. It is nil if that cannot be told.
	Garbage *Garbage
}

// Uninstall takes the toolchain that request selects out of the state. Its files stay until Collect.
func (s *Store) Uninstall(ctx context.Context, request string) (Uninstalled, error) {
	// A request that misses must not make a home, nor wait for a lock.
	before, err := s.home.Load()
	if err != nil {
		return Uninstalled{}, err
	}
	earlier, isRepeat := s.beforeCutShortUninstall(before, request)
	if isRepeat {
		before = earlier
	}
	t, err := before.FindInstalled(request)
	if err != nil {
		return Uninstalled{}, err
	}
	change, err := s.Begin(ctx, uninstalling(t))
	if err != nil {
		return Uninstalled{}, err
	}
	defer change.Close()
	if !isRepeat {
		before = change.State()
		if !before.Has(t.Name) {
			return Uninstalled{}, errJustUninstalled("uninstall", t.Name)
		}
	}
	change.Remove(t.Name)
	if err := change.Commit(); err != nil {
		return Uninstalled{}, err
	}
	done := Uninstalled{Toolchain: t, WasDefault: before.Default == t.Name}
	if garbage, err := s.FindGarbage(ctx, Retention{}); err == nil {
		done.Garbage = &garbage
	} else if ctx.Err() == nil {
		s.options.Say("warning: cannot tell what gc would free: %v", err)
	}
	return done, nil
}

func uninstalling(t toolchain.Toolchain) string { return "uninstall " + t.Name }

// beforeCutShortUninstall returns the earlier state if this same request was
// killed after its commit. Run again, `uninstall 6` must not take another 6.x.
func (s *Store) beforeCutShortUninstall(inForce home.State, request string) (home.State, bool) {
	if !s.wasCutShort(inForce.Description) {
		return home.State{}, false
	}
	earlier, err := s.readGeneration(inForce.Parent)
	if err != nil {
		return home.State{}, false
	}
	t, err := earlier.Find(request)
	return earlier, err == nil && uninstalling(t) == inForce.Description
}
