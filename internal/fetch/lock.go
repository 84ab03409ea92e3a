package fetch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"
)

const (
	lockSuffix = ".lock"
	lockPoll   = 50 * time.Millisecond
)

var (
	errBusy    = errors.New("another process holds the lock")
	errNoLocks = errors.New("the file system has no locks")
)

// lock gives one process a download. Its file is there only while it is held, or after a kill.
type lock struct{ file *os.File }

func (c *Client) lockDownload(ctx context.Context, path, label string) (held lock, err error) {
	err = c.await(ctx, func() (err error) {
		held, err = c.tryLock(path)
		return err
	}, func() string {
		holder := "another process"
		if note, err := os.ReadFile(path); err == nil && len(note) > 0 {
			holder, _, _ = strings.Cut(string(note), "\n")
		}
		return holder + ", which is downloading " + label
	})
	return held, err
}

// await repeats try while it is busy, and says once whom it waits for.
func (c *Client) await(ctx context.Context, try func() error, whom func() string) error {
	for polls := 0; ; polls++ {
		if err := try(); !errors.Is(err, errBusy) {
			return err
		}
		if polls == 2 {
			c.options.Progress.Say("waiting for %s", whom())
		}
		if err := sleep(ctx, lockPoll); err != nil {
			return err
		}
	}
}

func (c *Client) tryLock(path string) (lock, error) {
	// NFS grants an exclusive lock only on a file that is open for writing.
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW, 0o666)
	if err != nil {
		return lock{}, err
	}
	if err := c.flock.try(file, syscall.LOCK_EX); err != nil {
		file.Close()
		return lock{}, err
	}
	// The last holder may have removed the file between our open and our lock.
	opened, openedErr := file.Stat()
	named, namedErr := os.Stat(path)
	if openedErr != nil || namedErr != nil || !os.SameFile(opened, named) {
		file.Close()
		return lock{}, errBusy
	}
	host, _ := os.Hostname()
	// Only waiters read it, so a full disk need not stop us here.
	_, _ = fmt.Fprintf(file, "process %d on %s\n", os.Getpid(), host)
	return lock{file}, nil
}

// locker is flock(2).
type locker func(fd, how int) error

func (flock locker) try(file *os.File, how int) error {
	switch err := flock(int(file.Fd()), how|syscall.LOCK_NB); {
	case err == nil:
		return nil
	case errors.Is(err, syscall.EWOULDBLOCK), errors.Is(err, syscall.EINTR):
		return errBusy
	default:
		// ENOSYS, ENOLCK and EOPNOTSUPP all occur on cluster file systems.
		return errNoLocks
	}
}

func (l lock) release() {
	os.Remove(l.file.Name())
	l.file.Close()
}
