package store

import (
	"maps"
	"slices"

	"rocmup/home"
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
	// IgnoreProcesses removes trees even if a running process seems to use them.
	IgnoreProcesses bool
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
