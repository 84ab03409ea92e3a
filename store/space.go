package store

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"rocmup/internal/fault"

	"golang.org/x/sys/unix"
)

// reserveSize is enough for the generation of a home with dozens of toolchains.
const reserveSize = 512 << 10

// FreeSpace returns the bytes that a user may still write on the file system
// of dir, which need not exist yet. It knows nothing of quotas.
func FreeSpace(dir string) (int64, error) {
	var stat unix.Statfs_t
	err := unix.Statfs(dir, &stat)
	if errors.Is(err, fs.ErrNotExist) && dir != filepath.Dir(dir) {
		return FreeSpace(filepath.Dir(dir))
	}
	if err != nil {
		return 0, fmt.Errorf("cannot find the free space of %q: %w", dir, err)
	}
	// A tmpfs without a size, and some FUSE file systems, report no blocks at all.
	if stat.Blocks == 0 {
		return 1<<63 - 1, nil
	}
	return int64(stat.Bavail) * stat.Frsize, nil
}

// SameFileSystem reports whether two directories, which need not exist yet, share their free space.
func SameFileSystem(a, b string) bool { return deviceOf(a) == deviceOf(b) }

func deviceOf(dir string) uint64 {
	var stat unix.Stat_t
	if unix.Stat(dir, &stat) != nil && dir != filepath.Dir(dir) {
		return deviceOf(filepath.Dir(dir))
	}
	return stat.Dev
}

func isFull(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }

// explain adds the next step to the error of a write, where one is known.
func (s *Store) explain(err error) error {
	switch {
	case isFull(err):
		return fault.Wrap(err).Next("free some space, or run: rocmup gc")
	case errors.Is(err, fs.ErrPermission):
		return fault.Wrap(err).Then(s.howToReclaim())
	}
	return err
}

// withReserve runs a small write. If the disk is full, it gives up the reserve
// and tries again: the way to free space is to uninstall, which has to write.
func (s *Store) withReserve(write func() error) error {
	err := write()
	if isFull(err) && os.Remove(s.path(reserveFile)) == nil {
		s.sweep()
		err = write()
	}
	return err
}

// fillReserve sets space aside, as far as there is any.
func (s *Store) fillReserve() {
	if info, err := os.Stat(s.path(reserveFile)); err == nil && info.Size() == reserveSize {
		return
	}
	// Zeros would take no room on a file system that compresses.
	filler := make([]byte, reserveSize)
	rand.Read(filler)
	_ = os.WriteFile(s.path(reserveFile), filler, 0o666) // A short reserve is better than none.
}
