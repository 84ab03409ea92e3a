package fetch

import (
	"context"
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"

	"rocmup/internal/fault"

	"golang.org/x/sys/unix"
)

// Scratch makes an empty directory beside the downloads, where there is more room than /tmp may have. The caller
// removes it, and Prune does after a kill.
func (c *Client) Scratch(ctx context.Context) (dir string, err error) {
	if err := c.join(ctx); err != nil {
		return "", err
	}
	for _, cache := range c.caches {
		dir = cache.path(scratch, rand.Text())
		if err = os.MkdirAll(dir, 0o777); !isReadOnly(err) {
			break
		}
	}
	if err != nil {
		return "", fault.Errorf("cannot make a temporary directory: %w", err).Then(c.advise(err, false))
	}
	return dir, nil
}

// privateCache names a cache of this client alone, inside the first one that may be written.
func (c *Client) privateCache() cache {
	outer := c.caches[0]
	if isReadOnly(unix.Access(string(outer), unix.W_OK)) {
		outer = c.caches[len(c.caches)-1]
	}
	return cache(outer.path(scratch, rand.Text()))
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
