package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"rocmup/home"
	"rocmup/internal/plain"
	"rocmup/internal/set"
)

// cacheFormat matches the directory that each format of the cache has to itself.
var cacheFormat = regexp.MustCompile(`^v[0-9]+$`)

// Erase removes what rocmup has made in the home, with the given paths in it, and then the home if that leaves it empty.
// It returns what is left. The user's files are set aside, and a linked directory is never touched.
func (s *Store) Erase(ctx context.Context, more ...string) (left []string, err error) {
	if !exists(s.home.Dir) {
		return nil, nil
	}
	release, err := s.lockAll(ctx, "self uninstall")
	if err != nil {
		return nil, err
	}
	defer release()
	for i, relative := range more {
		more[i] = s.path(relative)
	}
	// The programs go last, so that an interrupted removal can be run again.
	files := slices.Concat(more, s.cacheEntries(), []string{s.path(reserveFile), s.homeShim(), s.homeProgram()})
	if err := s.checkRemovable(append([]string{s.path(generationsDir), s.path(home.TreesDir)}, files...)); err != nil {
		return nil, err
	}
	s.sweep()
	s.sweepTrees()
	if err := s.eraseToolchains(ctx); err != nil {
		return nil, s.explain(fmt.Errorf("cannot remove all of the home: %w", err))
	}
	for _, path := range slices.Concat(s.rootFiles(), files) {
		if err := removeAll(path); err != nil {
			return nil, s.explain(fmt.Errorf("cannot remove %q: %w", path, err))
		}
	}
	// Each of these stays if it holds anything else.
	for _, dir := range []string{generationsDir, home.TreesDir, home.CacheDir + "/" + rootsDir, home.CacheDir, rootsDir} {
		removeIfEmpty(s.path(dir))
	}
	removeIfEmpty(s.home.Bin())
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

func (s *Store) eraseToolchains(ctx context.Context) error {
	generations, _ := s.generations() // Without them, a tree that has lost its records stays.
	trees := s.ownTreeIDs(generations)
	s.warn(s.renewModules(home.Empty()))
	// The state goes first, so that no shim runs a toolchain that is half gone.
	for _, name := range slices.Concat([]string{home.StateLink}, fixedLinks) {
		if s.isFixedLink(name) {
			if err := os.Remove(s.path(name)); err != nil {
				return err
			}
		}
	}
	for _, number := range s.generationNumbers() {
		if err := s.removeGeneration(number); err != nil {
			return err
		}
	}
	var all []string
	for _, id := range trees {
		aside, err := s.removeTree(ctx, s.home.Tree(id), nil)
		if all = set.Union(all, aside); err != nil {
			return err
		}
	}
	if len(all) > 0 {
		s.options.Say("Your own files are set aside: %s.", plain.FirstFew(all))
	}
	return s.forward(Garbage{})
}

// cacheEntries lists the home's own cache, unless another home uses that too.
func (s *Store) cacheEntries() (paths []string) {
	cache := s.path(home.CacheDir)
	if !s.isOwnCache(cache) {
		return nil
	}
	if others := s.otherHomesIn(realPath(cache)); len(others) > 0 {
		s.options.Say("The cache stays for %s.", plain.Join(slices.Sorted(maps.Keys(others))))
		return nil
	}
	for _, name := range set.Filter(entryNames(cache), cacheFormat.MatchString) {
		paths = append(paths, filepath.Join(cache, name))
	}
	for _, gone := range rootsIn(cache, homeRoot) {
		paths = append(paths, gone.file)
	}
	return paths
}

// rootFiles lists the files of the home's roots, and its own in a shared cache.
func (s *Store) rootFiles() (paths []string) {
	for _, r := range slices.Concat(rootsIn(s.home.Dir, projectRoot), rootsIn(s.home.Dir, modulesRoot)) {
		paths = append(paths, r.file)
	}
	for _, cache := range s.cacheDirs() {
		paths = append(paths, rootFile(cache, homeRoot, realPath(s.home.Dir)))
	}
	return set.Filter(paths, exists)
}
