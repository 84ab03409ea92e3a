package store

import (
	"maps"
	"os"
	"path/filepath"
	"slices"

	"rocmup/home"
	"rocmup/internal/set"
	"rocmup/machine/host"
	"rocmup/rocm"
)

// users maps each tree's id and toolchain's name that is in use to one process that uses it.
func (s *Store) users() map[string]host.Process {
	// The kernel shows a process's files by their real paths; its variables hold the home as it was spelled.
	dirs := []string{realPath(s.path(home.TreesDir))}
	for _, name := range []string{home.TreesDir, home.ToolchainsDir} {
		dirs = append(dirs, s.path(name), filepath.Join(realPath(s.home.Dir), name))
	}
	users := map[string]host.Process{}
	for _, process := range slices.Backward(s.options.Machine.ProcessesUsing(set.Union(dirs)...)) {
		for _, path := range process.Uses {
			users[filepath.Base(path)] = process
		}
	}
	return users
}

// treeUsers maps the id of each tree that is in use to one process that uses it.
func (s *Store) treeUsers(state home.State) map[string]host.Process {
	all, users := s.users(), map[string]host.Process{}
	for _, id := range s.treeIDs() {
		name, _ := toolchainOf(id)
		if process, isUsed := all[id]; isUsed {
			users[id] = process
		} else if process, isUsed := all[name]; isUsed && !state.Has(name) {
			// A prefix leads to the toolchain's present tree, if it still has one.
			users[id] = process
		}
	}
	return users
}

// warnOfFilesTakenAway names a running job whose toolchain has just lost packages or kernels.
func (s *Store) warnOfFilesTakenAway(before, after home.State) {
	for _, t := range after.Toolchains {
		old, _ := before.Named(t.Name)
		if old.Tree == "" || old.Tree == t.Tree || !s.lacksPartOf(t.Tree, old.Tree) {
			continue
		}
		users := s.users()
		process, isUsed := users[old.Tree]
		if !isUsed {
			process, isUsed = users[t.Name]
		}
		if isUsed {
			s.options.Say("warning: process %d (%s) is using %s, which now has fewer files; it fails if it opens one of them\n"+
				"\tto give them back, run: rocmup rollback %d", process.PID, process.Command, t.Name, before.Generation)
		}
	}
}

func (s *Store) lacksPartOf(id, otherID string) bool {
	// A tree without a receipt counts as empty.
	receipt, _ := rocm.ReadReceipt(s.home.Tree(id))
	other, _ := rocm.ReadReceipt(s.home.Tree(otherID))
	names := func(r rocm.Receipt) []string { return slices.Collect(maps.Keys(rocm.ByName(r.Packages))) }
	return len(set.Without(names(other), names(receipt)))+len(set.Without(receipt.OmittedGPUs, other.OmittedGPUs)) > 0
}

// prefixesBeyond maps each prefix that exists now, and is not a toolchain of state, to its tree.
func (s *Store) prefixesBeyond(state home.State) map[string]string {
	trees := map[string]string{}
	for _, name := range entryNames(s.path(home.ToolchainsDir)) {
		link, _ := os.Readlink(s.home.Prefix(name)) // What is no link has no tree.
		if id := filepath.Base(link); !state.Has(name) && link == treeLink(id) {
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
			links[filepath.Join(home.ToolchainsDir, name)] = entry{link: treeLink(id)}
		}
	}
	return links
}
