package tree

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"rocmup/internal/checksum"
)

// Differences are the paths, sorted, at which a tree departs from its inventory.
type Differences struct {
	Changed []string `json:"changed"`
	Missing []string `json:"missing"`
	Extra   []string `json:"extra"`
}

// None reports whether the tree is as it was made.
func (d Differences) None() bool { return len(d.Changed)+len(d.Missing)+len(d.Extra) == 0 }

// Verify compares the tree in dir with its inventory, reading every file.
func Verify(ctx context.Context, dir string) (Differences, error) {
	inventory, err := ReadInventory(dir)
	if err != nil {
		return Differences{}, err
	}
	found, err := list(dir)
	if err != nil {
		return Differences{}, err
	}
	d, present := inventory.compare(found)
	d.Changed, err = changed(ctx, dir, present, time.Time{})
	return d, err
}

// compare finds what is missing and what is extra, given the paths that exist. It also returns the other entries.
func (i Inventory) compare(found map[string]bool) (d Differences, present []*entry) {
	for _, e := range i.entries {
		if name := string(e.Path); found[name] {
			present = append(present, e)
			delete(found, name)
		} else {
			d.Missing = append(d.Missing, name)
		}
	}
	for name := range found {
		if !isRecord(name) && !isPythonCache(name) {
			d.Extra = append(d.Extra, name)
		}
	}
	slices.Sort(d.Extra)
	return d, present
}

// list finds every path under dir, following no link.
func list(dir string) (map[string]bool, error) {
	found := map[string]bool{}
	// The slash makes the walk enter a dir that is itself a link.
	top := filepath.Clean(dir) + "/"
	return found, filepath.WalkDir(top, func(name string, _ fs.DirEntry, err error) error {
		if name == top {
			return err
		}
		// What an unreadable directory holds counts as missing.
		found[strings.TrimPrefix(name, top)] = true
		return nil
	})
}

// isPythonCache knows what Python leaves beside a tool such as rocm-smi when it runs.
func isPythonCache(name string) bool {
	return path.Base(name) == "__pycache__" || path.Base(path.Dir(name)) == "__pycache__" && strings.HasSuffix(name, ".pyc")
}

// changed returns the paths of the entries that are not as recorded. It reads no file that is dated up to trusted.
func changed(ctx context.Context, dir string, entries []*entry, trusted time.Time) ([]string, error) {
	intact := make([]bool, len(entries))
	inParallel(len(entries), func(i int) {
		intact[i] = ctx.Err() == nil && entries[i].matches(ctx, filepath.Join(dir, string(entries[i].Path)), trusted)
	})
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var names []string
	for i, e := range entries {
		if !intact[i] {
			names = append(names, string(e.Path))
		}
	}
	return names, nil
}

// inParallel calls do for each number below n, on every core.
func inParallel(n int, do func(i int)) {
	var next atomic.Int64
	var group sync.WaitGroup
	for range min(n, runtime.GOMAXPROCS(0)) {
		group.Go(func() {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				do(i)
			}
		})
	}
	group.Wait()
}

func (e *entry) matches(ctx context.Context, name string, trusted time.Time) bool {
	info, err := os.Lstat(name)
	switch {
	case err != nil:
		return false
	case e.Kind == kindDir:
		return info.IsDir()
	case e.Kind == kindLink:
		text, err := os.Readlink(name)
		return err == nil && text == cmp.Or(e.HostPath, relative(string(e.Path), string(e.Destination)))
	}
	mode := info.Mode()
	if !mode.IsRegular() || info.Size() != e.Size || (mode&0o100 != 0) != e.Executable ||
		mode&(fs.ModeSetuid|fs.ModeSetgid) != 0 {
		return false
	}
	if !info.ModTime().After(trusted) {
		return true
	}
	sum, err := checksum.File(ctx, name)
	return err == nil && sum == e.SHA256
}
