package store

import (
	"os"
	"path/filepath"
	"slices"

	"rocmup/internal/home"
	"rocmup/internal/host"
)

// treeUsers maps the id of each tree that is in use to one process that uses it.
func (s *Store) treeUsers(state home.State) map[string]host.Process {
	// The kernel shows a process's files by their real paths; its variables hold the home as it was spelled.
	dirs := []string{realPath(s.path(home.TreesDir))}
	for _, name := range []string{home.TreesDir, home.ToolchainsDir} {
		dirs = append(dirs, s.path(name), filepath.Join(realPath(s.home.Dir), name))
	}
	slices.Sort(dirs)
	ids := s.treeIDs()
	users := map[string]host.Process{}
	for _, process := range slices.Backward(s.options.Machine.ProcessesUsing(slices.Compact(dirs)...)) {
		for _, path := range process.Uses {
			used := filepath.Base(path)
			for _, id := range ids {
				// A prefix leads to the toolchain's present tree, if it still has one.
				if name, _ := toolchainOf(id); id == used || name == used && !state.Has(name) {
					users[id] = process
				}
			}
		}
	}
	return users
}

// prefixesBeyond maps each prefix that exists now, and is not a toolchain of state, to its tree.
func (s *Store) prefixesBeyond(state home.State) map[string]string {
	trees := map[string]string{}
	for _, name := range entryNames(s.path(home.ToolchainsDir)) {
		target, _ := os.Readlink(s.home.Prefix(name)) // What is no link has no tree.
		if id := filepath.Base(target); !state.Has(name) && target == treeLink(id) {
			trees[name] = id
		}
	}
	return trees
}

// lingeringPrefixes are those that outlast their toolchain because a process
// is using it. ROCm loads libraries and kernels late, and by way of the prefix.
func (s *Store) lingeringPrefixes(state home.State) contents {
	beyond := s.prefixesBeyond(state)
	if len(beyond) == 0 {
		return nil
	}
	users := s.treeUsers(state)
	links := contents{}
	for name, id := range beyond {
		if _, isUsed := users[id]; isUsed {
			links[filepath.Join(home.ToolchainsDir, name)] = entry{target: treeLink(id)}
		}
	}
	return links
}
