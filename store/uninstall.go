package store

import (
	"context"
	"slices"
	"strings"

	"rocmup/home"
	"rocmup/rocm"
)

// Uninstalled is the outcome of an uninstall.
type Uninstalled struct {
	// Toolchains has the one that each request selected.
	Toolchains []rocm.Toolchain
	Transition
	// Projects holds, by toolchain, the directories of the projects that were using it.
	Projects map[string][]string
	// Garbage is what Collect would now remove. It is nil if that cannot be told.
	Garbage *Garbage
}

// Uninstall takes the toolchains that the requests select out of the state, all or none. Their files stay until Collect.
func (s *Store) Uninstall(ctx context.Context, requests ...string) (done Uninstalled, err error) {
	var earlier home.State
	var isRepeat bool
	done.Transition, err = s.Change(ctx, "uninstall", func(c *Change) (err error) {
		if earlier, isRepeat = s.beforeCutShortUninstall(c.State(), requests); !isRepeat {
			earlier = c.State()
		}
		if done.Toolchains, err = findAll(earlier, requests); err != nil {
			return err
		}
		c.Describe(uninstalling(done.Toolchains))
		for _, t := range done.Toolchains {
			c.RelyOn(t.Name)
			c.Remove(t.Name)
		}
		return nil
	})
	if err != nil {
		return Uninstalled{}, err
	}
	if isRepeat {
		done.Before = earlier
	}
	done.Projects = s.Projects(done.Before)
	if garbage, err := s.estimateGarbage(ctx, Retention{}); err == nil {
		done.Garbage = &garbage
	} else if ctx.Err() == nil {
		s.options.Say("warning: cannot tell what gc would free: %v", err)
	}
	return done, nil
}

func findAll(state home.State, requests []string) ([]rocm.Toolchain, error) {
	toolchains := make([]rocm.Toolchain, len(requests))
	for i, request := range requests {
		var err error
		if toolchains[i], err = state.FindInstalled(request); err != nil {
			return nil, err
		}
	}
	return toolchains, nil
}

func uninstalling(toolchains []rocm.Toolchain) string {
	return "uninstall " + strings.Join(slices.Compact(home.State{Toolchains: toolchains}.Names()), " ")
}

// beforeCutShortUninstall returns the earlier state if these same requests were
// killed after their commit. Run again, `uninstall 6` must not take another 6.x.
func (s *Store) beforeCutShortUninstall(inForce home.State, requests []string) (home.State, bool) {
	if !s.wasCutShort(inForce.Description) {
		return home.State{}, false
	}
	earlier, err := s.readGeneration(inForce.Parent, home.Whole)
	if err != nil {
		return home.State{}, false
	}
	toolchains, err := findAll(earlier, requests)
	return earlier, err == nil && uninstalling(toolchains) == inForce.Description
}
