package tree

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"rocmup/internal/checksum"
)

const (
	// Files from this size on are few, and most of a tree's bytes.
	earlyWriteback = 1 << 20
	// copyStep is what is copied between two looks at Ctrl-C.
	copyStep = 64 << 20
)

// mode is all that survives of a package's mode: no setuid, and nothing writable by others.
func (c *content) mode() fs.FileMode {
	if c.Executable {
		return 0o755
	}
	return 0o644
}

// writeNew makes a file, and fills in its size and hash.
func writeNew(ctx context.Context, dir *os.Root, name string, c *content, data io.Reader, modified time.Time) error {
	return createFile(dir, name, c, modified, func(file *os.File) (err error) {
		c.SHA256, c.Size, err = checksum.Copy(ctx, file, data)
		return err
	})
}

func createFile(dir *os.Root, name string, c *content, modified time.Time, fill func(*os.File) error) error {
	file, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, c.mode())
	if err != nil {
		return err
	}
	if err = fill(file); err == nil && modified.Unix() > 0 {
		// Python's compiled files are valid only beside a source of the same date.
		when := unix.Timeval{Sec: modified.Unix()}
		_ = unix.Futimes(int(file.Fd()), []unix.Timeval{when, when})
	}
	if err == nil && c.Size >= earlyWriteback {
		// Only a hint: the disk works while we decode, and the store's flush finds little left.
		_ = unix.SyncFileRange(int(file.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE)
	}
	if closeErr := file.Close(); err == nil {
		err = closeErr
	}
	return err
}

// copyFile makes a new file with the contents and the date of another. It is a reflink where the file system has them.
func copyFile(ctx context.Context, from, to string, mode fs.FileMode) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	if unix.IoctlFileClone(int(file.Fd()), int(source.Fd())) != nil {
		for err == nil {
			if _, err = io.CopyN(file, source, copyStep); err == nil {
				err = ctx.Err()
			}
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(to) // The caller reports the first failure.
		return err
	}
	return os.Chtimes(to, time.Time{}, info.ModTime())
}

// stamp changes when a file is written or replaced. It is zero for one that is absent.
type stamp struct {
	inode       uint64
	size, nanos int64
}

func stampOf(path string) stamp {
	var stat syscall.Stat_t
	if syscall.Lstat(path, &stat) != nil {
		return stamp{}
	}
	return stamp{stat.Ino, stat.Size, stat.Mtim.Nano()}
}

// Alike reports whether two paths are files with the same contents, or links with the same text.
func Alike(ctx context.Context, a, b string) bool {
	first, firstErr := os.Lstat(a)
	second, secondErr := os.Lstat(b)
	switch {
	case firstErr != nil || secondErr != nil:
		return false
	case os.SameFile(first, second):
		return true
	case first.Mode().Type() != second.Mode().Type() || first.Size() != second.Size():
		return false
	case !first.Mode().IsRegular():
		text, err := os.Readlink(a)
		other, _ := os.Readlink(b) // No link has an empty text.
		return err == nil && text == other
	}
	return sameBytes(ctx, a, b, first.Size())
}

// sameBytes is false for a file that cannot be read.
func sameBytes(ctx context.Context, a, b string, size int64) bool {
	first, err := os.Open(a)
	if err != nil {
		return false
	}
	defer first.Close()
	second, err := os.Open(b)
	if err != nil {
		return false
	}
	defer second.Close()
	buffers := bufferPairs.Get().(*bufferPair)
	defer bufferPairs.Put(buffers)
	for size > 0 {
		length := min(size, smallFile)
		_, firstErr := io.ReadFull(first, buffers[0][:length])
		_, secondErr := io.ReadFull(second, buffers[1][:length])
		if firstErr != nil || secondErr != nil || ctx.Err() != nil || !bytes.Equal(buffers[0][:length], buffers[1][:length]) {
			return false
		}
		size -= length
	}
	return true
}
