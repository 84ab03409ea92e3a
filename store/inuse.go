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

// prefixesBeyond maps each prefix that rocmup has made, and that is not a toolchain of state, to the text of its link.
func (s *Store) prefixesBeyond(state home.State) map[string]string {
	links := map[string]string{}
	for _, name := range entryNames(s.path(home.ToolchainsDir)) {
		if !state.Has(name) {
			links[name], _ = os.Readlink(s.home.Prefix(name)) // What is no link is a stray.
		}
	}
	if inForce, ok := s.linkedGeneration(home.StateLink); ok && len(links) > 0 {
		strays := s.strayEntries(inForce)
		maps.DeleteFunc(links, func(name, link string) bool {
			return link == "" || isStaged(name) || slices.Contains(strays, filepath.Join(home.ToolchainsDir, name))
		})
	}
	return links
}

// lingeringPrefixes are those that outlast their toolchain, with its ICD files, because a job may be using it. ROCm loads
// libraries and kernels late, and by way of the prefix. In a shared home, they all stay until gc.
func (s *Store) lingeringPrefixes(state home.State) contents {
	beyond := s.prefixesBeyond(state)
	if len(beyond) == 0 {
		return nil
	}
	if !s.isShared() {
		users := s.users()
		maps.DeleteFunc(beyond, func(name, link string) bool { return !isPrefixUsed(users, name, link) })
	}
	files := contents{}
	inForce, _ := s.linkedGeneration(home.StateLink)
	strays := s.strayEntries(inForce)
	for name, link := range beyond {
		files[filepath.Join(home.ToolchainsDir, name)] = entry{link: link}
		vendors := filepath.Join(home.OpenCLDir, name)
		for _, icd := range entryNames(s.path(vendors)) {
			path := filepath.Join(vendors, icd)
			if data, err := os.ReadFile(s.path(path)); err == nil && !slices.Contains(strays, path) {
				files[vendors], files[path] = entry{}, entry{data: data}
			}
		}
	}
	return files
}

func isPrefixUsed(users map[string]host.Process, name, link string) bool {
	_, byName := users[name]
	_, byTree := users[filepath.Base(link)]
	return byName || byTree
}
