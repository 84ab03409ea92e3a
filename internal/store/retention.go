package store

import (
	"maps"
	"path/filepath"
	"slices"

	"rocmup/internal/home"
	"rocmup/internal/host"
)

// keptGenerations bounds the history that costs no tree. It is more than
// anyone rolls back through, and a generation takes a few blocks.
const keptGenerations = 50

// Retention says what a collection keeps beside the generation in force.
type Retention struct {
	// Rollbacks is how many rollbacks in a row must stay possible.
	Rollbacks uint
	// EmptyCache gives up the packages from which kept trees could be repaired.
	EmptyCache bool
	// Machine shows the running processes, whose trees are spared.
	Machine *host.Machine
}

// lineage returns a generation and those that so many rollbacks would reach.
func lineage(from home.State, generations []home.State, rollbacks uint) []home.State {
	line := []home.State{from}
	for _, state := range slices.Backward(generations) {
		last := line[len(line)-1]
		if uint(len(line)) <= rollbacks && state.Generation == last.Parent && state.Generation < last.Generation {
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
