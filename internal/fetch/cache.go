package fetch

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"rocmup/internal/checksum"
	"rocmup/internal/fault"
	"rocmup/internal/filelock"
)

// cache is the directory of one format of the cache. Another format gets
// another directory, so versions of rocmup can share $ROCMUP_CACHE.
type cache string

func cacheIn(dir string) cache { return cache(filepath.Join(dir, "v1")) }

// kind is what an entry of the cache holds, and the name of its directory.
type kind string

const (
	// files are packages and indexes, named by their SHA-256.
	files kind = "sha256"
	// partials are unfinished downloads, with their locks.
	partials kind = "partial"
	// documents are the last accepted InRelease, key and the like of each URL.
	documents kind = "documents"
	// notes tell which file a URL gave, or that it had none.
	notes kind = "notes"
	// scratch holds directories that last as long as the process which made them.
	scratch kind = "scratch"
)

func (c cache) path(kind kind, name string) string {
	return filepath.Join(string(c), string(kind), name)
}

// urlKey names what is kept about a URL. A new password does not change it.
func urlKey(rawURL string) string { return checksum.Of([]byte(withoutUser(rawURL))) }

// find returns the path of a cached file whose contents are still right.
func (c *Client) find(ctx context.Context, f File) (string, bool) {
	want := c.expectedSum(f)
	if !checksum.Valid(want) {
		return "", false
	}
	for _, cache := range c.caches {
		path := cache.path(files, want)
		if sum, err := checksum.File(ctx, path); err == nil && sum == want {
			return path, true
		}
	}
	return "", false
}

// expectedSum is the file's pinned hash, else the one that its URL gave before.
func (c *Client) expectedSum(f File) string {
	if f.SHA256 != "" {
		return f.SHA256
	}
	sum, _ := c.recall(notes, c.unpinnedKey(f))
	return string(sum)
}

// unpinnedKey follows the mirrors: with no hash, a mirror's file must not pass for the origin's.
func (c *Client) unpinnedKey(f File) string { return urlKey(c.Rewrite(f.URL)) }

// recall reads a small entry, the newest where both caches have it.
func (c *Client) recall(kind kind, name string) (data []byte, found bool) {
	var newest time.Time
	for _, cache := range c.caches {
		path := cache.path(kind, name)
		if info, err := os.Stat(path); err == nil && info.Size() <= maxDocument && info.ModTime().After(newest) {
			if content, err := os.ReadFile(path); err == nil {
				data, found, newest = content, true, info.ModTime()
			}
		}
	}
	return data, found
}

// remember writes a small entry to the first cache that may be written.
func (c *Client) remember(kind kind, name string, data []byte) (err error) {
	for _, cache := range c.caches {
		path := cache.path(kind, name)
		if old, readErr := os.ReadFile(path); readErr == nil && string(old) == string(data) {
			touch(path)
			return nil
		}
		if err = os.MkdirAll(filepath.Dir(path), 0o777); err == nil {
			err = renameio.WriteFile(path, data, 0o666, renameio.WithTempDir(filepath.Dir(path)))
		}
		if !isReadOnly(err) {
			break
		}
	}
	return err
}

// touch marks an entry as current. That may fail in a read-only cache, which does no harm.
func touch(path string) { _ = os.Chtimes(path, time.Time{}, time.Now()) }

func isReadOnly(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS)
}

// noteAbsence records a missing file, so that an offline run also treats it as missing.
func (c *Client) noteAbsence(origin string, err error) error {
	name := urlKey(origin) + ".absent"
	if errors.Is(err, ErrNotFound) {
		_ = c.remember(notes, name, nil) // The caller has an error to report already.
	} else if _, absent := c.recall(notes, name); absent && errors.Is(err, ErrOffline) {
		return &failure{cause: "rocmup is offline, and the server did not have it when last asked",
			kind: errors.Join(ErrNotFound, ErrOffline)}
	}
	return err
}

func (c cache) usersLock() string { return filepath.Join(string(c), "users"+lockSuffix) }

// join keeps Prune away from the caches until Close or the end of the process,
// since a path that Get has handed out may be opened at any time.
func (c *Client) join(ctx context.Context) error {
	c.joining.Lock()
	defer c.joining.Unlock()
	for c.joined < len(c.caches) {
		cache := c.caches[c.joined]
		if c.joined == 0 {
			_ = os.MkdirAll(string(cache), 0o777) // A download will report it.
		}
		// A cache that cannot be locked is used all the same.
		if users, err := os.OpenFile(cache.usersLock(), os.O_RDONLY|os.O_CREATE, 0o666); err == nil {
			c.held = append(c.held, users)
			err := c.await(ctx, func() error { return filelock.Try(users, filelock.Shared) },
				func() string { return "rocmup gc, which is cleaning " + filepath.Dir(string(cache)) })
			if err != nil && ctx.Err() != nil {
				return err
			}
		}
		c.joined++
	}
	return nil
}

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
		return "", c.withAdvice(fault.Errorf("cannot make a temporary directory: %w", err), false)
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
