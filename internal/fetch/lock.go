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

var errNoLocks = errors.New("the file system has no locks")

// lock gives one process a download. Its file is there only while it is held, or after a kill.
type lock struct{ file *os.File }

// waitForLock takes the lock at path, saying once whom it waits for.
func (c *Client) waitForLock(ctx context.Context, path, label string) (lock, error) {
	for polls := 0; ; polls++ {
		held, err := tryLock(path, os.O_CREATE)
		if err == nil {
			host, _ := os.Hostname()
			// Only for the message below, so a full disk need not stop it here.
			_, _ = held.file.WriteAt(fmt.Appendf(nil, "process %d on %s\n", os.Getpid(), host), 0)
		}
		if !errors.Is(err, ErrBusy) {
			return held, err
		}
		if polls == 2 {
			holder := "another process"
			if note, err := os.ReadFile(path); err == nil && len(note) > 0 {
				holder, _, _ = strings.Cut(string(note), "\n")
			}
			c.options.Progress.Say("waiting for %s, which is downloading %s", holder, label)
		}
		if err := sleep(ctx, lockPoll); err != nil {
			return lock{}, err
		}
	}
}

func tryLock(path string, flags int) (lock, error) {
	// NFS grants an exclusive lock only on a file that is open for writing.
	file, err := os.OpenFile(path, os.O_RDWR|syscall.O_NOFOLLOW|flags, 0o666)
	if err != nil {
		return lock{}, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		file.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) || errors.Is(err, syscall.EINTR) {
			return lock{}, ErrBusy
		}
		// ENOSYS, ENOLCK and EOPNOTSUPP all occur on cluster file systems.
		return lock{}, errNoLocks
	}
	// The last holder may have removed the file between our open and our lock.
	opened, openedErr := file.Stat()
	named, namedErr := os.Stat(path)
	if openedErr != nil || namedErr != nil || !os.SameFile(opened, named) {
		file.Close()
		return lock{}, ErrBusy
	}
	return lock{file}, nil
}

func (l lock) release() {
	os.Remove(l.file.Name())
	l.file.Close()
}
