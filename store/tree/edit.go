package tree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"syscall"

	"rocmup/internal/checksum"
	"rocmup/internal/fault"
)

// Item is a file or a link of a tree.
type Item struct {
	Path       string
	IsLink     bool
	Executable bool
	Size       int64
}

// Items lists the files and links, sorted by path. Call it after all packages are in.
func (b *Builder) Items() []Item {
	items := make([]Item, 0, len(b.entries))
	for _, at := range b.sortedPaths() {
		if e := b.entries[at]; e.Kind != kindDir && !isRecord(at) {
			items = append(items, Item{Path: at, IsLink: e.Kind == kindLink, Executable: e.Executable, Size: e.Size})
		}
	}
	return items
}

// Resolve follows the links in a path, and reports whether it leads to something.
func (b *Builder) Resolve(name string) (resolved string, exists bool) {
	resolved, err := b.links.resolve(path.Clean(name))
	return resolved, err == nil && (resolved == "." || b.entries[resolved] != nil)
}

// IsExecutable reports whether a path with no links in it is an executable file.
func (b *Builder) IsExecutable(name string) bool {
	return b.entries[name] != nil && b.entries[name].Executable
}

// Edit changes a file, which stays its package's. A later tree may reuse the result, so an edit must do nothing to a
// file that has had it. Different files may be edited concurrently.
func (b *Builder) Edit(ctx context.Context, name string, edit func(*os.File) error) error {
	if err := b.edit(ctx, b.entries[name], edit); err != nil {
		return fault.Errorf("cannot change %q in the toolchain: %w", name, err).Then(advise(err))
	}
	return nil
}

func (b *Builder) edit(ctx context.Context, e *entry, edit func(*os.File) error) (err error) {
	name := string(e.Path)
	if err := b.unshare(ctx, e); err != nil {
		return err
	}
	file, err := b.root.OpenFile(name, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	before, err := file.Stat()
	if err != nil {
		return err
	}
	if err := edit(file); err != nil {
		return err
	}
	e.Unedited = cmp.Or(e.Unedited, e.SHA256)
	if e.SHA256, e.Size, err = checksum.Copy(ctx, io.Discard, io.NewSectionReader(file, 0, 1<<62)); err != nil {
		return err
	}
	// A newer date would make a build directory compile everything again after each repair.
	return b.root.Chtimes(name, before.ModTime(), before.ModTime())
}

// unshare replaces a file that has other hard links with a copy.
func (b *Builder) unshare(ctx context.Context, e *entry) error {
	shared, err := b.root.Open(string(e.Path))
	if err != nil {
		return err
	}
	defer shared.Close()
	info, err := shared.Stat()
	if e.shared = false; err != nil || info.Sys().(*syscall.Stat_t).Nlink == 1 && info.Mode()&0o200 != 0 {
		return err
	}
	if err := b.root.Remove(string(e.Path)); err != nil {
		return err
	}
	return writeNew(ctx, b.root, string(e.Path), &e.content, shared, info.ModTime())
}

// Move renames a file or a link, which stays its package's. A link gets the given destination, a path from the tree's
// root. A later tree reuses either as it was unpacked.
func (b *Builder) Move(from, to, destination string) error {
	old := b.entries[from]
	err := b.put(to, func(at string, c *content) error {
		if *c = old.content; c.Kind == kindFile {
			return b.root.Rename(from, at)
		}
		c.Destination, b.links[at] = rawName(destination), destination
		return errors.Join(b.root.Remove(from), b.root.Symlink(relative(at, destination), at))
	})
	if err != nil {
		return err
	}
	b.entries[to].Packages = old.Packages
	b.entries[to].Unpacked = cmp.Or(old.Unpacked, &origin{Path: old.Path, Destination: old.Destination})
	b.vacated[from] = true
	delete(b.entries, from)
	delete(b.links, from)
	return nil
}

// Remove takes a file or a link out of the prefix.
func (b *Builder) Remove(name string) error {
	if err := b.remove(name); err != nil {
		return fmt.Errorf("cannot remove %q from the toolchain: %w", name, err)
	}
	return nil
}

func (b *Builder) remove(at string) error {
	old := b.entries[at]
	if old == nil {
		return nil
	}
	if old.Kind == kindDir {
		return errors.New("it is a directory")
	}
	if len(old.Packages) > 0 {
		return b.Move(at, path.Join(originalsDir, at), string(old.Destination))
	}
	delete(b.links, at)
	delete(b.entries, at)
	return b.root.Remove(at)
}

// KeepOriginal makes a later tree start from a file as it is now, and not from what edits make of it.
func (b *Builder) KeepOriginal(ctx context.Context, name string) error {
	return b.put(name, func(at string, c *content) error {
		original := b.entries[path.Join(originalsDir, at)]
		if original == nil {
			return errors.New("it is no file of a package")
		}
		*c = original.content
		c.Date, c.shared = 0, false
		return copyFile(ctx, filepath.Join(b.root.Name(), string(original.Path)), filepath.Join(b.root.Name(), at), c.mode())
	})
}
