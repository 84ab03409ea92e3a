package tree

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"rocmup/internal/fault"
	"rocmup/internal/set"
)

// Reuse adds a package from the older tree in fromDir, by hard links. It adds
// nothing and reports false unless all of the package is there and intact.
// Whether the package's version and Place are the same is for the caller to know.
func (b *Builder) Reuse(ctx context.Context, fromDir string, inventory Inventory, pkg string) (ok bool, err error) {
	record := inventory.packages[pkg]
	if record == nil || !record.Whole {
		return false, nil
	}
	// Directories and links are made anew, so only files need to be intact.
	var files []*entry
	for _, e := range inventory.owned[pkg] {
		if e.Kind == kindFile {
			files = append(files, e)
		}
	}
	var trusted time.Time
	if b.TrustDates {
		trusted = inventory.written
	}
	if damaged, err := changed(ctx, fromDir, files, trusted); err != nil || len(damaged) > 0 {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.edited = set.Union(b.edited, damaged)
		return false, err
	}
	err = b.enrol(pkg, record.Replaces)
	for _, e := range inventory.owned[pkg] {
		if err == nil {
			err = b.reuseEntry(ctx, fromDir, e, pkg)
		}
	}
	if err != nil {
		return false, fault.Errorf("cannot reuse %q: %w", pkg, err).Then(advise(err))
	}
	return true, nil
}

func (b *Builder) reuseEntry(ctx context.Context, fromDir string, e *entry, pkg string) error {
	c := &claim{pkg: pkg, path: string(e.Path), content: e.content}
	if e.Unpacked != nil {
		c.path, c.Destination = string(e.Unpacked.Path), e.Unpacked.Destination
	}
	if err := b.add(c); err != nil || c.Kind != kindFile {
		return err
	}
	old := filepath.Join(fromDir, string(e.Path))
	if os.Link(old, filepath.Join(b.root.Name(), c.at)) == nil {
		c.reused = true
		return ctx.Err()
	}
	return b.copyFile(ctx, old, c.at, &c.content)
}

// copyFile is for file systems that have no hard links, or none between directories.
func (b *Builder) copyFile(ctx context.Context, old, name string, c *content) error {
	file, err := os.Open(old)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return writeNew(ctx, b.root, name, c, file, info.ModTime())
}
