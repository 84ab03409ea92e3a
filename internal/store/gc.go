package store

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"rocmup/internal/home"
	"rocmup/internal/host"
)

// keptGenerations bounds the history that costs no tree. It is more than
// anyone rolls back through, and a generation takes a few blocks.
const keptGenerations = 50

// Retention says what to keep beside the generation in force.
type Retention struct {
	// Rollbacks is how many rollbacks in a row must stay possible.
	Rollbacks int
	// Machine shows the running processes, whose trees are spared.
	Machine *host.Machine
}

// Garbage is what a collection removes, and what it keeps.
type Garbage struct {
	Trees       []UnusedTree
	Generations []int
	// Spared are the trees that only a running process keeps.
	Spared []SparedTree
	// KeptTrees are the directories of all trees that stay.
	KeptTrees []string
	// Bytes is the space that Trees and Generations take.
	Bytes int64
}

// UnusedTree is a tree that nothing needs.
type UnusedTree struct {
	Toolchain string `json:"name"`
	Dir       string `json:"path"`
	Bytes     int64  `json:"bytes"`
}

// SparedTree is a tree that a running process uses.
type SparedTree struct {
	Toolchain string `json:"name"`
	Dir       string `json:"path"`
	PID       int    `json:"pid"`
	Command   string `json:"command"`
}

// FindGarbage returns what Collect would remove now. It takes no lock and
// writes nothing, so it leaves out what a running or killed change has staged.
func (s *Store) FindGarbage(retention Retention) (Garbage, error) {
	inForce, err := s.load()
	if err != nil {
		return Garbage{}, err
	}
	if err := s.checkUnoccupied(); err != nil {
		return Garbage{}, err
	}
	generations, err := s.generations()
	if err != nil {
		return Garbage{}, err
	}
	var garbage Garbage
	var space tally
	promised := lineage(inForce, generations, retention.Rollbacks)
	kept := treesOf(promised...)
	users := s.treeUsers(retention.Machine, inForce)
	for _, id := range s.treeIDs() {
		name, _ := toolchainOf(id)
		dir := s.home.Tree(id)
		if user, isUsed := users[id]; isUsed && !kept[id] {
			garbage.Spared = append(garbage.Spared, SparedTree{Toolchain: name, Dir: dir, PID: user.PID, Command: user.Command})
			kept[id] = true
		}
		if kept[id] {
			garbage.KeptTrees = append(garbage.KeptTrees, dir)
			continue
		}
		tree := UnusedTree{Toolchain: name, Dir: dir, Bytes: space.add(dir)}
		garbage.Trees = append(garbage.Trees, tree)
		garbage.Bytes += tree.Bytes
	}
	staying := slices.Concat(promised, costingNothing(generations, kept))
	for _, number := range s.generationNumbers() {
		if !slices.ContainsFunc(staying, func(state home.State) bool { return state.Generation == number }) {
			garbage.Generations = append(garbage.Generations, number)
			garbage.Bytes += space.add(s.path(generationPath(number)))
		}
	}
	return garbage, nil
}

// lineage returns a generation and those that so many rollbacks would reach.
func lineage(from home.State, generations []home.State, rollbacks int) []home.State {
	line := []home.State{from}
	for _, state := range slices.Backward(generations) {
		last := line[len(line)-1]
		if len(line) <= rollbacks && state.Generation == last.Parent && state.Generation < last.Generation {
			line = append(line, state)
		}
	}
	return line
}

// costingNothing returns the newest generations that need only trees which stay anyway.
func costingNothing(generations []home.State, kept map[string]bool) []home.State {
	free := slices.DeleteFunc(slices.Clone(generations), func(state home.State) bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(treesOf(state))), func(id string) bool { return !kept[id] })
	})
	return free[max(0, len(free)-keptGenerations):]
}

// treeUsers maps the id of each tree that is in use to one process that uses it.
func (s *Store) treeUsers(machine *host.Machine, inForce home.State) map[string]host.Process {
	// The kernel shows a process's files by their real paths; its variables hold the home as it was spelled.
	var dirs []string
	for _, name := range []string{home.TreesDir, home.ToolchainsDir} {
		dirs = append(dirs, s.path(name), filepath.Join(realPath(s.home.Dir), name))
	}
	dirs = append(dirs, realPath(s.path(home.TreesDir)))
	slices.Sort(dirs)
	ids := s.treeIDs()
	users := map[string]host.Process{}
	for _, process := range slices.Backward(machine.ProcessesUsing(slices.Compact(dirs)...)) {
		for _, path := range process.Uses {
			used := filepath.Base(path)
			for _, id := range ids {
				// A prefix leads to the toolchain's present tree, if it still has one.
				if name, _ := toolchainOf(id); id == used || name == used && !inForce.Has(name) {
					users[id] = process
				}
			}
		}
	}
	return users
}

// Collect removes the garbage, then calls after while it still holds the lock.
// It needs no free space.
func (s *Store) Collect(ctx context.Context, retention Retention, after func(Garbage) error) error {
	if !exists(s.home.Dir) {
		return after(Garbage{})
	}
	held, err := s.enter(ctx, "gc")
	if err != nil {
		return err
	}
	defer held.release()
	garbage, err := s.FindGarbage(retention)
	if err != nil {
		return err
	}
	if err := s.remove(ctx, garbage); err != nil {
		return fmt.Errorf("cannot remove all the garbage: %w\n\tput that right, then run: rocmup gc", err)
	}
	if err := after(garbage); err != nil {
		return err
	}
	if len(garbage.KeptTrees) > 0 {
		s.fillReserve()
	}
	return nil
}

func (s *Store) remove(ctx context.Context, garbage Garbage) error {
	// The generations go first, and for good, so that none is ever left with half a tree.
	for _, number := range garbage.Generations {
		if err := s.removeGeneration(number); err != nil {
			return err
		}
	}
	if len(garbage.Generations) > 0 {
		if err := flushDir(s.path(generationsDir)); err != nil && !isFull(err) {
			return err
		}
	}
	for _, tree := range garbage.Trees {
		if err := removeAllUntil(ctx, tree.Dir); err != nil {
			return err
		}
	}
	return nil
}
