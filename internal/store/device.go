package store

import (
	"path/filepath"

	"golang.org/x/sys/unix"
)

// SameFileSystem reports whether two directories, which need not exist yet, share their free space.
func SameFileSystem(a, b string) bool { return deviceOf(a) == deviceOf(b) }

func deviceOf(dir string) uint64 {
	var stat unix.Stat_t
	if unix.Stat(dir, &stat) != nil && dir != filepath.Dir(dir) {
		return deviceOf(filepath.Dir(dir))
	}
	return stat.Dev
}
