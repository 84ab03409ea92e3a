package fetch

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"rocmup/internal/filelock"
)

const lockSuffix = ".lock"

// partial is an unfinished download that this process alone may write.
type partial struct {
	cache cache
	path  string
	// lock is nil where the file system has no locks. The file's name is then private, and no later run can resume it.
	lock *os.File
}

// claim opens the partial file of a download in the first cache that may be written.
func (c *Client) claim(ctx context.Context, key, label string) (p *partial, err error) {
	for _, cache := range c.caches {
		if p, err = c.claimIn(ctx, cache, key, label); !isReadOnly(err) {
			break
		}
	}
	return p, err
}

func (c *Client) claimIn(ctx context.Context, cache cache, key, label string) (*partial, error) {
	for _, kind := range []kind{partials, files} {
		if err := os.MkdirAll(cache.path(kind, ""), 0o777); err != nil {
			return nil, err
		}
	}
	p := &partial{cache: cache, path: cache.path(partials, key)}
	err := c.await(ctx, func() error { return p.tryLock(c) }, func() string {
		holder := "another process"
		if note, err := os.ReadFile(p.path + lockSuffix); err == nil && len(note) > 0 {
			holder, _, _ = strings.Cut(string(note), "\n")
		}
		return holder + ", which is downloading " + label
	})
	if err != nil {
		return nil, err
	}
	file, err := p.open()
	if err != nil {
		p.unlock()
		return nil, err
	}
	file.Close()
	return p, nil
}

func (p *partial) open() (*os.File, error) {
	return os.OpenFile(p.path, os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW, 0o666)
}

func (p *partial) size() int64 {
	info, err := os.Stat(p.path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// start returns enough of the file to tell its type.
func (p *partial) start() []byte {
	file, err := p.open()
	if err != nil {
		return nil
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 512))
	return start
}

// commit moves the finished file into the cache.
func (p *partial) commit(sum string) (string, error) {
	file, err := p.open()
	if err != nil {
		return "", err
	}
	if err := cmp.Or(file.Sync(), file.Close()); err != nil {
		return "", err
	}
	path := p.cache.path(files, sum)
	return path, os.Rename(p.path, path)
}

// release ends the claim. What was downloaded stays for the next run if keep is set.
func (p *partial) release(keep bool) {
	if !keep || p.lock == nil || p.size() == 0 {
		os.Remove(p.path)
	}
	p.unlock()
}

func (p *partial) tryLock(c *Client) error {
	file, locked, err := c.tryLock(p.path + lockSuffix)
	if err != nil {
		return err
	}
	if p.lock = file; !locked {
		p.unlock()
		p.path += "." + rand.Text()
		return nil
	}
	host, _ := os.Hostname()
	// Only waiters read it, so a full disk does not matter.
	_, _ = fmt.Fprintf(file, "process %d on %s\n", os.Getpid(), host)
	return nil
}

func (p *partial) unlock() {
	if p.lock != nil {
		os.Remove(p.lock.Name())
		p.lock.Close()
		p.lock = nil
	}
}

// await repeats try while a lock is busy, and says once whom it waits for.
func (c *Client) await(ctx context.Context, try func() error, whom func() string) error {
	return filelock.Wait(ctx, try, func(tries int) {
		if tries == 6 {
			c.options.Progress.Say("waiting for %s", whom())
		}
	})
}
