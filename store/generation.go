package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"rocmup/home"
)

func parseGeneration(name string) (int, bool) {
	number, err := strconv.Atoi(name)
	return number, err == nil && number >= 0 && strconv.Itoa(number) == name
}

// linkedGeneration returns the generation that a link at the top of the home names.
func (s *Store) linkedGeneration(link string) (int, bool) {
	target, _ := os.Readlink(s.path(link)) // No link names no generation.
	return parseGeneration(filepath.Base(target))
}

// generationNumbers lists, in order, the generations that have been in force.
func (s *Store) generationNumbers() []int {
	names := entryNames(s.path(generationsDir))
	pending, isPending := s.linkedGeneration(nextLink)
	var numbers []int
	for _, name := range names {
		if number, ok := parseGeneration(name); ok && (!isPending || number != pending) {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers
}

func (s *Store) lastGeneration() int { return slices.Max(append(s.generationNumbers(), 0)) }

// readGeneration reads a generation from its files, or else from its archive.
func (s *Store) readGeneration(number int, extent home.Extent) (home.State, error) {
	state, err := s.home.ReadGeneration(home.GenerationPath(number), extent)
	if (errors.Is(err, fs.ErrNotExist) || errors.Is(err, home.ErrDamaged)) && exists(s.archivePath(number)) {
		state, err = s.readArchive(number, extent)
	}
	state.Generation = number
	return state, err
}

// generations reads, in order, the outlines of those that are whole.
func (s *Store) generations() ([]home.State, error) {
	var states []home.State
	for _, number := range s.generationNumbers() {
		switch state, err := s.readGeneration(number, home.Outline); {
		case err == nil:
			states = append(states, state)
		case !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, home.ErrDamaged):
			return nil, err
		}
	}
	return states, nil
}

// removeGeneration removes the state first: without it, the rest is not a
// generation that a rollback could find half gone.
func (s *Store) removeGeneration(number int) error {
	if err := s.rescueStrays(number); err != nil {
		return err
	}
	dir := s.path(home.GenerationPath(number))
	for _, name := range []string{archiveName, home.StateName} {
		if err := os.Remove(filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return removeAll(dir)
}

// publish writes state as a new generation, with the staged trees that it
// needs, and brings it into force.
func (s *Store) publish(state home.State, trees []string) error {
	files, err := s.contentsNow(state)
	if err != nil {
		return err
	}
	generation := home.GenerationPath(state.Generation)
	if err := os.Symlink(generation, s.path(nextLink)); err != nil {
		return err
	}
	if err := files.write(staged(s.path(generation))); err != nil {
		return err
	}
	// Flush before the renames: a power cut may otherwise keep the new names and lose the contents.
	if len(trees) > 0 {
		slow := time.AfterFunc(time.Second, func() { s.options.Say("waiting for the disk to take the new files") })
		err := flushFileSystem(s.path(home.TreesDir))
		slow.Stop()
		if err != nil {
			return err
		}
	}
	// The generation goes first. It tells a later sweep which trees came with it.
	if err := finish(s.path(generation)); err != nil {
		return err
	}
	for _, id := range trees {
		if err := finish(s.home.Tree(id)); err != nil {
			return err
		}
	}
	return s.bringIntoForce(s.path(nextLink), state)
}

// finish gives a staged directory its name, for good.
func finish(path string) error {
	if err := os.Rename(staged(path), path); err != nil {
		return err
	}
	return flushDir(filepath.Dir(path))
}

// setUp makes what every generation relies on, where the home lacks it.
func (s *Store) setUp(state home.State) error {
	if err := s.copyShim(); err != nil {
		return err
	}
	if err := s.placeProgram(state); err != nil {
		return err
	}
	if err := os.MkdirAll(s.path(generationsDir), 0o777); err != nil {
		return err
	}
	for _, name := range fixedLinks {
		if !exists(s.path(name)) {
			if err := os.Symlink(filepath.Join(home.StateLink, name), s.path(name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// refresh brings the files of an existing generation up to date.
func (s *Store) refresh(state home.State) error {
	files, err := s.contentsNow(state)
	if err != nil {
		return err
	}
	if err := s.setUp(state); err != nil {
		return err
	}
	return s.restoreGeneration(state.Generation, files)
}

// flushSwitch follows the rename of the state link, after which nothing can be taken back.
func (s *Store) flushSwitch() error {
	if err := flushDir(s.home.Dir); err != nil {
		return s.explain(fmt.Errorf("the change is in force, but may not survive a power cut: %w", err))
	}
	return nil
}
