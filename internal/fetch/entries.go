package fetch

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// ErrBusy means that a process is downloading the entry right now.
var ErrBusy = errors.New("another process is downloading it")

// Entry is one file of the cache.
type Entry struct {
	Kind Kind
	Path string
	// SHA256 is set for Files.
	SHA256 string
	Size   int64
	// Used is when it was last written or handed out.
	Used time.Time
}

// Entries lists what rocmup has put into a cache directory, and nothing else that lies there.
func Entries(cacheDir string) ([]Entry, error) {
	var entries []Entry
	for _, kind := range []Kind{Files, Partials, Documents, Notes} {
		dir := cacheIn(cacheDir).path(kind, "")
		names, err := os.ReadDir(dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, name := range names {
			info, err := name.Info()
			if err != nil || !info.Mode().IsRegular() {
				continue // Another process has finished with it.
			}
			entry := Entry{Kind: kind, Path: filepath.Join(dir, name.Name()), Size: info.Size(), Used: info.ModTime()}
			if kind == Files {
				entry.SHA256 = name.Name()
			}
			entries = append(entries, entry)
		}
	}
	return entries, nil
}

// Remove drops the entry, or returns ErrBusy. It needs no free space.
func (e Entry) Remove() error {
	if e.Kind == Partials {
		key, _, _ := strings.Cut(filepath.Base(e.Path), ".")
		held, err := tryLock(filepath.Join(filepath.Dir(e.Path), key+lockSuffix), 0)
		if errors.Is(err, ErrBusy) {
			return err
		} else if err == nil {
			defer held.release()
		}
	}
	if err := os.Remove(e.Path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
