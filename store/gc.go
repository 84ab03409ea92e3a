package store

import (
	"context"
	"maps"
	"os"
	"slices"

	"rocmup/home"
	"rocmup/internal/fault"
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

// Garbage is what a collection removes, and what it spares.
type Garbage struct {
	Trees       []UnusedTree `json:"trees"`
	Generations []int        `json:"generations"`
	Spared      []SparedTree `json:"spared"`
	// UnfinishedBytes is the space of what killed commands had staged.
	UnfinishedBytes int64 `json:"unfinished_bytes"`
	CacheBytes      int64 `json:"cache_bytes"`
	// CacheBusy is set when another process is using the cache, which is then left alone.
	CacheBusy bool `json:"cache_busy"`
	// Bytes is all the space that is freed.
	Bytes int64 `json:"bytes"`

	keptTrees map[string]bool
	// prefixes have lingered for processes that have ended.
	prefixes []string
}

// UnusedTree is a tree that nothing needs.
type UnusedTree struct {
	Toolchain string `json:"name"`
	Dir       string `json:"path"`
	Bytes     int64  `json:"bytes"`
}

// SparedTree is a tree that only a running process keeps.
type SparedTree struct {
	Toolchain string `json:"name"`
	Dir       string `json:"path"`
	PID       int    `json:"pid"`
	Command   string `json:"command"`
}

// FindGarbage returns what Collect would remove now. It takes no lock and writes nothing.
func (s *Store) FindGarbage(ctx context.Context, retention Retention) (Garbage, error) {
	if err := s.checkUnoccupied(); err != nil {
		return Garbage{}, err
	}
	var unfinished []string
	if !isLocked(s.path(lockFile)) && !isLocked(s.path(treesLockFile)) {
		unfinished = s.unfinished()
	}
	garbage, err := s.findInHome(retention, unfinished)
	if err != nil {
		return Garbage{}, err
	}
	err = s.pruneCache(ctx, &garbage, retention, true)
	return garbage, err
}

// Collect removes the garbage. It needs no free space.
func (s *Store) Collect(ctx context.Context, retention Retention) (Garbage, error) {
	var garbage Garbage
	if exists(s.home.Dir) {
		release, err := s.lockAll(ctx, "gc")
		if err != nil {
			return Garbage{}, err
		}
		defer release()
		if garbage, err = s.findInHome(retention, s.unfinished()); err != nil {
			return Garbage{}, err
		}
		s.sweep()
		s.sweepTrees()
		if err := s.remove(ctx, garbage); err != nil {
			return Garbage{}, fault.Errorf("cannot remove all the garbage: %w", s.explain(err)).
				Next("then run again: rocmup gc")
		}
	}
	if err := s.pruneCache(ctx, &garbage, retention, false); err != nil {
		return Garbage{}, s.explain(err)
	}
	if len(garbage.keptTrees) > 0 {
		s.fillReserve()
	}
	return garbage, nil
}

func (s *Store) findInHome(retention Retention, unfinished []string) (Garbage, error) {
	inForce, err := s.home.Load()
	if err != nil {
		return Garbage{}, err
	}
	generations, err := s.generations()
	if err != nil {
		return Garbage{}, err
	}
	promised := lineage(inForce, generations, retention.Rollbacks)
	garbage := Garbage{keptTrees: treesOf(promised...)}
	space := tally{}
	for _, path := range unfinished {
		garbage.UnfinishedBytes += space.add(path)
	}
	garbage.Bytes = garbage.UnfinishedBytes
	users := s.treeUsers(inForce)
	if retention.IgnoreProcesses {
		clear(users)
	}
	for _, id := range s.treeIDs() {
		name, _ := toolchainOf(id)
		dir := s.home.Tree(id)
		switch user, isUsed := users[id]; {
		case garbage.keptTrees[id]:
		case isUsed:
			garbage.Spared = append(garbage.Spared, SparedTree{Toolchain: name, Dir: dir, PID: user.PID, Command: user.Command})
			garbage.keptTrees[id] = true
		default:
			tree := UnusedTree{Toolchain: name, Dir: dir, Bytes: space.add(dir)}
			garbage.Trees = append(garbage.Trees, tree)
			garbage.Bytes += tree.Bytes
		}
	}
	for name, id := range s.prefixesBeyond(inForce) {
		if _, isUsed := users[id]; !isUsed {
			garbage.prefixes = append(garbage.prefixes, s.home.Prefix(name))
		}
	}
	staying := slices.Concat(promised, costingNothing(generations, garbage.keptTrees))
	for _, number := range s.generationNumbers() {
		if !slices.ContainsFunc(staying, func(state home.State) bool { return state.Generation == number }) {
			garbage.Generations = append(garbage.Generations, number)
			garbage.Bytes += space.add(s.path(home.GenerationPath(number)))
		}
	}
	return garbage, nil
}

func (s *Store) remove(ctx context.Context, garbage Garbage) error {
	for _, prefix := range garbage.prefixes {
		if err := os.Remove(prefix); err != nil {
			return err
		}
	}
	// The generations go before the trees, and for good, so that none is left with half of one.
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
	return s.forward(garbage)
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
