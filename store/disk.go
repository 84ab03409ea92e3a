package store

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func isWithin(top, path string) bool { return path == top || strings.HasPrefix(path, top+"/") }

// entryNames lists a directory. One that cannot be read has no entries.
func entryNames(dir string) []string {
	entries, _ := os.ReadDir(dir)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names
}

// staged is the name under which path is made before it is renamed into place.
func staged(path string) string {
	return filepath.Join(filepath.Dir(path), stagePrefix+filepath.Base(path))
}

func isStaged(name string) bool { return strings.HasPrefix(name, stagePrefix) }

// writeFile makes a new file and flushes it. The user's umask applies to mode.
func writeFile(path string, data []byte, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil {
		err = file.Sync()
	}
	// NFS and quotas may report a failed write only now.
	if closeErr := file.Close(); err == nil {
		err = closeErr
	}
	return err
}

// replace puts what create makes at path in one step, and flushes the directory.
func replace(path string, create func(path string) error) error {
	temporary := staged(path)
	if exists(temporary) {
		if err := os.Remove(temporary); err != nil {
			return err
		}
	}
	err := create(temporary)
	if err == nil {
		err = os.Rename(temporary, path)
	}
	if err != nil {
		_ = os.Remove(temporary) // Else the next attempt removes it.
		return err
	}
	return flushDir(filepath.Dir(path))
}

// flushDir makes a directory's entries survive a power cut.
func flushDir(dir string) error {
	return flush(dir, "fsync", unix.Fsync)
}

// flushFileSystem flushes all that was written to dir's file system. For a
// tree's thousands of files, this one call is far faster than one each.
func flushFileSystem(dir string) error {
	return flush(dir, "syncfs", unix.Syncfs)
}

func flush(dir, operation string, call func(fd int) error) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer file.Close()
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = call(int(file.Fd()))
	}
	// Some network and FUSE file systems cannot flush a directory, and need not.
	if err == nil || errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return &fs.PathError{Op: operation, Path: dir, Err: err}
}

// removeAll also removes directories that someone has made read-only. It follows no link.
func removeAll(path string) error {
	err := os.RemoveAll(path)
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	openUp(path)
	return os.RemoveAll(path)
}

// openUp lets the owner into every directory under a path.
func openUp(path string) {
	_ = filepath.WalkDir(path, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // The next step reports what still resists.
		}
		return nil
	})
}

// removeIfEmpty never removes a link, as os.Remove would.
func removeIfEmpty(dir string) { _ = unix.Rmdir(dir) }

// removeAllUntil is removeAll for a large tree, which returns as soon as ctx ends.
func removeAllUntil(ctx context.Context, dir string) error {
	removed := make(chan error, 1)
	go func() { removed <- removeAll(dir) }()
	select {
	case err := <-removed:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
