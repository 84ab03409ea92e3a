package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"rocmup/home"
)

// cacheFormat matches the directory that each format of the cache has to itself.
var cacheFormat = regexp.MustCompile(`^v[0-9]+$`)

// Entries lists what rocmup has made in the home, in the order that Erase
// removes it. Files that others have put among them are not listed.
func (s *Store) Entries() []string {
	var paths []string
	// The state goes first, so that no shim runs a toolchain that is half gone.
	for _, name := range slices.Concat([]string{home.StateLink}, fixedLinks) {
		if s.isFixedLink(name) {
			paths = append(paths, s.path(name))
		}
	}
	if s.checkUnoccupied() == nil {
		for _, number := range s.generationNumbers() {
			paths = append(paths, s.path(home.GenerationPath(number)))
		}
		for _, id := range slices.Concat(s.forwardingIDs(), s.treeIDs()) {
			paths = append(paths, s.home.Tree(id))
		}
		paths = append(paths, s.path(reserveFile))
	}
	for _, name := range entryNames(s.path(home.CacheDir)) {
		// A link leads to a cache that the user has moved, and may share.
		if cacheFormat.MatchString(name) &&
			realPath(s.path(home.CacheDir)) == filepath.Join(realPath(s.home.Dir), home.CacheDir) {
			paths = append(paths, s.path(home.CacheDir, name))
		}
	}
	// The programs go last, so that an interrupted removal can be run again.
	paths = append(paths, s.homeShim(), s.homeProgram())
	return slices.DeleteFunc(paths, func(path string) bool { return !exists(path) })
}

// Erase removes the home's Entries and the given paths in it, then the home if
// that leaves it empty. It returns what is left. A linked directory is never touched.
func (s *Store) Erase(ctx context.Context, more ...string) (left []string, err error) {
	if !exists(s.home.Dir) {
		return nil, nil
	}
	release, err := s.lockAll(ctx, "self uninstall")
	if err != nil {
		return nil, err
	}
	defer release()
	var paths []string
	for _, relative := range more {
		paths = append(paths, s.path(relative))
	}
	paths = slices.Concat(paths, s.Entries())
	if err := s.checkRemovable(paths); err != nil {
		return nil, err
	}
	s.sweep()
	s.sweepTrees()
	for _, path := range paths {
		if err := removeAll(path); err != nil {
			return nil, s.explain(fmt.Errorf("cannot remove %q: %w", path, err))
		}
	}
	// Each of these stays if it holds anything else.
	for _, dir := range []string{s.path(generationsDir), s.path(home.TreesDir), s.path(home.CacheDir), s.home.Bin()} {
		removeIfEmpty(dir)
	}
	if err := errors.Join(os.Remove(s.path(treesLockFile)), os.Remove(s.path(lockFile))); err != nil {
		return nil, err
	}
	// NFS keeps a removed file under another name for as long as it is open.
	release()
	removeIfEmpty(s.home.Dir)
	for _, name := range entryNames(s.home.Dir) {
		left = append(left, s.path(name))
	}
	return left, nil
}
