package tree

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"
)

// Share replaces the files that other trees have too with hard links to theirs, and returns the bytes that it saved.
// Call it after the last change to a file. A file that cannot be linked stays as it is.
//
// Two paths of this tree never come to be one file: a compiler would take them for one header, and ld.so for one library.
func (b *Builder) Share(ctx context.Context, otherDirs []string) (saved int64, _ error) {
	s := sharing{Builder: b, wanted: map[string][]*entry{}, taken: map[uint64]bool{}}
	for _, name := range b.sortedPaths() {
		if e := b.entries[name]; e.Kind == kindFile && e.Size > 0 && !e.reused && !isRecord(name) {
			s.wanted[e.SHA256] = append(s.wanted[e.SHA256], e)
			s.possible += e.Size
		}
	}
	for _, dir := range otherDirs {
		if len(s.wanted) == 0 {
			break
		}
		// A file at the same path is taken first, so that equal files of one tree pair off with those of the other.
		theirs := s.candidatesIn(dir)
		for _, samePath := range []bool{true, false} {
			for _, other := range theirs {
				if err := s.offer(ctx, filepath.Join(dir, string(other.Path)), other, samePath); err != nil {
					return s.saved, err
				}
			}
		}
	}
	return s.saved, nil
}

type sharing struct {
	*Builder
	// wanted holds, by hash, the files that are still this tree's alone.
	wanted map[string][]*entry
	// taken holds the inodes that this tree has been given.
	taken map[uint64]bool
	// possible is the size of all files that were wanted.
	saved, possible int64
	buffers         [2][64 << 10]byte
}

// candidatesIn lists the files of a tree that have a wanted hash. It decodes only their lines of the inventory.
func (s *sharing) candidatesIn(dir string) (found []*entry) {
	file, err := os.Open(filepath.Join(dir, inventoryFile))
	if err != nil {
		return nil
	}
	defer file.Close()
	// Adding a small package must not read every large inventory.
	if info, err := file.Stat(); err != nil || info.Size() > max(s.possible, 1<<20) {
		return nil
	}
	lines := bufio.NewScanner(file)
	for lines.Buffer(make([]byte, 1<<20), 1<<26); lines.Scan(); {
		_, rest, _ := bytes.Cut(lines.Bytes(), []byte(`"sha256":"`))
		hash, _, _ := bytes.Cut(rest, []byte(`"`))
		if len(s.wanted[string(hash)]) == 0 {
			continue
		}
		if e := new(entry); json.Unmarshal(lines.Bytes(), e) == nil {
			found = append(found, e)
		}
	}
	return found
}

// offer links one of the wanted files to the other tree's, if they are the same.
func (s *sharing) offer(ctx context.Context, otherPath string, other *entry, samePath bool) error {
	ours := s.wanted[other.SHA256]
	i := slices.IndexFunc(ours, func(e *entry) bool {
		return e.Executable == other.Executable && (!samePath || e.Path == other.Path)
	})
	if reused := s.entries[string(other.Path)]; i < 0 || reused != nil && reused.reused {
		return nil
	}
	ourPath := filepath.Join(s.root.Name(), string(ours[i].Path))
	inode, same := s.compare(ctx, ourPath, otherPath)
	temporary := filepath.Join(filepath.Dir(ourPath), ".rocmup-shared")
	if !same || os.Link(otherPath, temporary) != nil {
		return ctx.Err()
	}
	s.taken[inode], s.saved = true, s.saved+other.Size
	if s.wanted[other.SHA256] = slices.Delete(ours, i, i+1); len(ours) == 1 {
		delete(s.wanted, other.SHA256)
	}
	return os.Rename(temporary, ourPath)
}

// compare reads both files, since the other tree's may be damaged.
func (s *sharing) compare(ctx context.Context, ourPath, otherPath string) (otherInode uint64, same bool) {
	ourInfo, ourErr := os.Lstat(ourPath)
	otherInfo, otherErr := os.Lstat(otherPath)
	if ourErr != nil || otherErr != nil || ourInfo.Mode() != otherInfo.Mode() || ourInfo.Size() != otherInfo.Size() {
		return 0, false
	}
	otherInode = otherInfo.Sys().(*syscall.Stat_t).Ino
	// Python's compiled files are valid only beside a source of the same date.
	if s.taken[otherInode] || path.Ext(ourPath) == ".py" && !ourInfo.ModTime().Equal(otherInfo.ModTime()) {
		return 0, false
	}
	return otherInode, s.sameBytes(ctx, ourPath, otherPath, ourInfo.Size())
}

// sameBytes is false for a file that cannot be read.
func (s *sharing) sameBytes(ctx context.Context, ourPath, otherPath string, size int64) bool {
	ours, err := os.Open(ourPath)
	if err != nil {
		return false
	}
	defer ours.Close()
	other, err := os.Open(otherPath)
	if err != nil {
		return false
	}
	defer other.Close()
	for size > 0 {
		length := min(size, int64(len(s.buffers[0])))
		a, b := s.buffers[0][:length], s.buffers[1][:length]
		_, ourErr := io.ReadFull(ours, a)
		_, otherErr := io.ReadFull(other, b)
		if ourErr != nil || otherErr != nil || ctx.Err() != nil || !bytes.Equal(a, b) {
			return false
		}
		size -= length
	}
	return true
}
