// Package filelock locks files between processes, for the home and the cache. It uses fcntl's open file description
// locks, which an NFS server shares with its clients. A lock ends when its file is closed or its process dies.
package filelock

import (
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// poll is the time between tries. A blocking lock could not be cancelled.
const poll = 20 * time.Millisecond

var (
	// ErrBusy means that another process holds the lock.
	ErrBusy = errors.New("another process holds the lock")
	// ErrUnsupported means that the file system has no locks, as on some clusters.
	ErrUnsupported = errors.New("the file system has no locks")
)

// Mode says whom a lock excludes.
type Mode int16

const (
	// Shared excludes only an Exclusive lock. The file must be open for reading.
	Shared Mode = unix.F_RDLCK
	// Exclusive excludes every other lock. The file must be open for writing.
	Exclusive Mode = unix.F_WRLCK
)

// Try locks an open file without waiting.
func Try(file *os.File, mode Mode) error {
	switch err := unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: int16(mode)}); {
	case errors.Is(err, unix.EAGAIN), errors.Is(err, unix.EACCES), errors.Is(err, unix.EINTR):
		return ErrBusy
	case errors.Is(err, errors.ErrUnsupported), errors.Is(err, unix.ENOLCK), errors.Is(err, unix.EINVAL):
		return ErrUnsupported
	default:
		return err
	}
}

// TryPath creates or opens the file at path and locks it exclusively. Where the file system has no locks, it returns
// the open file and false.
func TryPath(path string) (file *os.File, locked bool, err error) {
	if file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW, 0o666); err != nil {
		return nil, false, err
	}
	if err = Try(file, Exclusive); errors.Is(err, ErrUnsupported) {
		return file, false, nil
	}
	// The last holder may have removed the file between our open and our lock.
	opened, openedErr := file.Stat()
	named, namedErr := os.Stat(path)
	if err == nil && (openedErr != nil || namedErr != nil || !os.SameFile(opened, named)) {
		err = ErrBusy
	}
	if err != nil {
		file.Close()
		return nil, false, err
	}
	return file, true, nil
}

// IsLocked reports whether some process has a lock on the file at path. It writes nothing.
func IsLocked(path string) (bool, error) {
	file, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	probe := unix.Flock_t{Type: unix.F_WRLCK}
	if unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, &probe) != nil {
		return false, ErrUnsupported
	}
	return probe.Type != unix.F_UNLCK, nil
}

// Wait repeats try while it returns ErrBusy. After each such try it calls busy with the number of tries so far.
func Wait(ctx context.Context, try func() error, busy func(tries int)) error {
	for tries := 1; ; tries++ {
		if err := try(); !errors.Is(err, ErrBusy) {
			return err
		}
		busy(tries)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(poll):
		}
	}
}
