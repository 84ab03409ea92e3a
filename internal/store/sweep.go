package store

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"rocmup/internal/home"
)

// sweep removes what a change that did not commit has left. It needs the lock,
// and may itself be killed at any point.
func (s *Store) sweep() {
	err := s.removePending()
	for _, path := range s.unfinished() {
		err = errors.Join(err, removeAll(path))
	}
	if err != nil {
		s.options.Say("warning: cannot remove what an unfinished change has left: %v", err)
	}
}

// unfinished lists what is staged.
func (s *Store) unfinished() []string {
	paths := []string{staged(s.path(home.StateLink)), staged(s.ownShim()), staged(s.ownProgram())}
	paths = slices.DeleteFunc(paths, func(path string) bool { return !exists(path) })
	for _, dir := range []string{s.path(generationsDir), s.path(home.TreesDir)} {
		for _, name := range entryNames(dir) {
			if isStaged(name) {
				paths = append(paths, filepath.Join(dir, name))
			}
		}
	}
	return paths
}

// removePending removes the generation that was about to come into force, and its new trees.
func (s *Store) removePending() error {
	pending, isPending := s.linkedGeneration(nextLink)
	if !isPending {
		return nil
	}
	// A backup taken during a commit can hold both links.
	if inForce, ok := s.linkedGeneration(home.StateLink); ok && inForce >= pending || s.lastGeneration() > pending {
		return os.Remove(s.path(nextLink))
	}
	if state, err := s.readGeneration(pending); err == nil {
		others, err := s.generations()
		if err != nil {
			return err
		}
		needed := treesOf(others...)
		for id := range treesOf(state) {
			if !needed[id] {
				if err := removeAll(s.home.Tree(id)); err != nil {
					return err
				}
			}
		}
	}
	if err := s.removeGeneration(pending); err != nil {
		return err
	}
	return os.Remove(s.path(nextLink))
}
