package store

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"rocmup/home"
)

type inode struct{ device, number uint64 }

// diskFile is a file, link or directory as the disk has it.
type diskFile struct {
	inode
	bytes int64
	// links counts its names. A directory has one.
	links uint64
}

func fileAt(path string) (_ diskFile, exists bool) {
	info, err := os.Lstat(path)
	if err != nil {
		return diskFile{}, false
	}
	const blockSize = 512
	stat := info.Sys().(*syscall.Stat_t)
	file := diskFile{inode{stat.Dev, stat.Ino}, stat.Blocks * blockSize, 1}
	if !info.IsDir() {
		file.links = uint64(stat.Nlink) //nolint:unconvert // Its width differs between architectures.
	}
	return file, true
}

// eachFile visits dir and all that can be read under it.
func eachFile(dir string, visit func(diskFile)) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if file, exists := fileAt(path); exists && err == nil {
			visit(file)
		}
		return nil
	})
}

// tally counts the space that removing directories frees. A file's space is freed with its last hard link, so it
// counts once, and not at all while a tree that stays has it too.
type tally map[inode]uint64

// add returns what removing dir frees, once those added before it are gone.
func (t tally) add(dir string) (freed int64) {
	eachFile(dir, func(file diskFile) {
		if file.links > 1 {
			if t[file.inode]++; t[file.inode] < file.links {
				return
			}
		}
		freed += file.bytes
	})
	return freed
}

// Size is the disk space of a toolchain.
type Size struct {
	// Bytes counts the files that it shares with others too.
	Bytes int64
	// Exclusive counts only those that no other installed toolchain has. Uninstalling it and gc free that.
	Exclusive int64
}

// Usage is the disk space of a home.
type Usage struct {
	// Toolchains has no entry for a linked directory.
	Toolchains map[string]Size
	// Bytes is that of all toolchains, with shared files counted once.
	Bytes, CacheBytes int64
	// Garbage is what Collect would free.
	Garbage int64
}

// Usage measures the toolchains of a state, and the cache. It takes no lock and writes nothing.
func (s *Store) Usage(ctx context.Context, state home.State) (Usage, error) {
	const several = -1
	type use struct{ first, last int }
	uses, sizes := map[inode]use{}, make([]Size, len(state.Toolchains))
	usage := Usage{Toolchains: map[string]Size{}}
	for i, t := range state.Toolchains {
		if t.Tree == "" {
			continue
		}
		eachFile(s.home.Tree(t.Tree), func(file diskFile) {
			u, seen := uses[file.inode]
			switch {
			case !seen:
				u.first = i
				usage.Bytes += file.bytes
				sizes[i].Exclusive += file.bytes
			case u.last == i:
				return
			case u.first != several:
				sizes[u.first].Exclusive -= file.bytes
				u.first = several
			}
			if sizes[i].Bytes += file.bytes; file.links > 1 {
				uses[file.inode] = use{u.first, i}
			}
		})
	}
	for i, t := range state.Toolchains {
		if t.Tree != "" {
			usage.Toolchains[t.Name] = sizes[i]
		}
	}
	for _, dir := range s.cacheDirs() {
		eachFile(dir, func(file diskFile) { usage.CacheBytes += file.bytes })
	}
	garbage, err := s.FindGarbage(ctx, Retention{})
	usage.Garbage = garbage.Bytes
	return usage, err
}

// cacheDirs includes the home's cache, which takes the downloads when a shared one is read-only.
func (s *Store) cacheDirs() []string {
	return slices.Compact([]string{realPath(s.home.Cache), realPath(s.path(home.CacheDir))})
}
