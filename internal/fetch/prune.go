package fetch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"rocmup/internal/checksum"
	"rocmup/internal/filelock"
)

// Documents are kept for offline runs. Only a large one, which is an unsigned index, ever goes.
const (
	largeDocument    = 1 << 20
	largeDocumentAge = 30 * 24 * time.Hour
)

// PruneOptions say what Prune spares.
type PruneOptions struct {
	// Keep tells whether a file is still wanted.
	Keep   func(sha256 string) bool
	DryRun bool
}

// Pruned is what Prune removed, or would remove.
type Pruned struct {
	Files int
	Bytes int64
	// Busy means that another process is using the cache, which was therefore left alone.
	Busy bool
}

// Prune removes unfinished downloads and unwanted files from a cache. The last
// index of each repository stays. It writes nothing, so it needs no free space.
func Prune(ctx context.Context, cacheDir string, options PruneOptions) (Pruned, error) {
	pruned, err := cacheIn(cacheDir).prune(ctx, options)
	if err != nil {
		err = fmt.Errorf("cannot clean the cache %q: %w", cacheDir, err)
	}
	return pruned, err
}

func (c cache) prune(ctx context.Context, options PruneOptions) (pruned Pruned, err error) {
	users, err := os.OpenFile(c.usersLock(), os.O_RDWR, 0)
	if isReadOnly(err) {
		return pruned, nil // The cache belongs to another user.
	} else if err == nil {
		defer users.Close()
		if errors.Is(filelock.Try(users, filelock.Exclusive), filelock.ErrBusy) {
			return Pruned{Busy: true}, nil
		}
	}
	indexes := map[string]bool{}
	sweeps := []struct {
		kind kind
		keep func(path string, info fs.FileInfo) bool
	}{
		{documents, func(path string, info fs.FileInfo) bool {
			if info.Size() > largeDocument {
				return time.Since(info.ModTime()) < largeDocumentAge
			}
			text, _ := os.ReadFile(path)
			for _, sum := range checksum.AllIn(text) {
				indexes[sum] = true
			}
			return true
		}},
		{files, func(_ string, info fs.FileInfo) bool { return indexes[info.Name()] || options.Keep(info.Name()) }},
		{partials, func(string, fs.FileInfo) bool { return false }},
	}
	for _, sweep := range sweeps {
		dir := c.path(sweep.kind, "")
		entries, err := os.ReadDir(dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return pruned, err
		}
		for _, entry := range entries {
			path := filepath.Join(dir, entry.Name())
			info, err := entry.Info()
			if err != nil || !info.Mode().IsRegular() || sweep.keep(path, info) {
				continue
			}
			if err = ctx.Err(); err == nil && !options.DryRun {
				err = os.Remove(path)
			}
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return pruned, err
			}
			pruned.Files++
			pruned.Bytes += info.Size()
		}
	}
	err = c.pruneScratch(&pruned, options.DryRun)
	return pruned, err
}

// pruneScratch removes the directories that killed processes have left.
func (c cache) pruneScratch(pruned *Pruned, dryRun bool) error {
	dir := c.path(scratch, "")
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil // What cannot be read is not counted.
		}
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			pruned.Files++
			pruned.Bytes += info.Size()
		}
		return nil
	})
	if dryRun {
		return nil
	}
	return os.RemoveAll(dir)
}
