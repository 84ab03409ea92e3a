package store

import (
	"errors"
	"os"
	"time"

	"rocmup/home"
)

// bringIntoForce renames a link over the state link, which is the one step that changes a home.
func (s *Store) bringIntoForce(link string, state home.State) error {
	outgoing, hadOne := s.linkedGeneration(home.StateLink)
	before, _ := s.home.ReadGeneration(home.StateLink, home.Outline) // One that is lost has no trees.
	staying := treesOf(state)
	for id := range treesOf(before) {
		if !staying[id] {
			_ = os.Chtimes(s.home.Tree(id), time.Time{}, time.Now()) // gc waits from this date. The tree may be gone.
		}
	}
	if err := os.Rename(link, s.path(home.StateLink)); err != nil {
		return err
	}
	if hadOne && outgoing != state.Parent {
		s.warn(s.rescueStrays(outgoing))
	}
	s.follow(state)
	return nil
}

// follow updates what lies outside the generation in force, and goes by it. Each change does so, also one that changes
// nothing, so what a kill has left undone is done then.
func (s *Store) follow(state home.State) {
	s.warn(errors.Join(s.rescueStrays(state.Parent), s.renewModules(state), s.claimSharedCache()))
}

func (s *Store) warn(err error) {
	if err != nil {
		s.options.Say("warning: %v", err)
	}
}
