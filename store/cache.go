package store

import (
	"context"

	"rocmup/internal/fetch"
	"rocmup/rocm"
)

// pruneCache removes the downloads from which no kept tree could be repaired, and counts them in garbage.
func (s *Store) pruneCache(ctx context.Context, garbage *Garbage, retention Retention, dryRun bool) error {
	options := fetch.PruneOptions{Keep: s.packagesOf(garbage.keptTrees), DryRun: dryRun}
	if retention.EmptyCache {
		options.Keep = s.packagesOf(nil)
	}
	for _, dir := range s.cacheDirs() {
		pruned, err := fetch.Prune(ctx, dir, options)
		if err != nil {
			return err
		}
		garbage.CacheBytes += pruned.Bytes
		garbage.Bytes += pruned.Bytes
		garbage.CacheBusy = garbage.CacheBusy || pruned.Busy
	}
	return nil
}

// packagesOf returns a test for the hashes of the packages in some trees.
func (s *Store) packagesOf(trees map[string]bool) func(sha256 string) bool {
	hashes := map[string]bool{}
	for id := range trees {
		receipt, err := rocm.ReadReceipt(s.home.Tree(id))
		if err != nil {
			// This tree is about to need a repair, from who knows which packages.
			return func(string) bool { return true }
		}
		for _, p := range receipt.Packages {
			hashes[p.SHA256] = true
		}
	}
	return func(sha256 string) bool { return hashes[sha256] }
}
