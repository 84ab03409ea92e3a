package tree

import (
	"context"
	"path/filepath"
	"slices"

	"rocmup/internal/fault"
)

// Reuse adds a package from an older tree. It adds nothing and reports false unless all of the package is there and
// intact. Whether the package's version and Place are the same is for the caller to know.
func (b *Builder) Reuse(ctx context.Context, old *Survey, pkg string) (ok bool, err error) {
	record := old.packages[pkg]
	// Directories and links are made anew, so only files need to be intact.
	isDamaged := func(e *entry) bool { return e.Kind == kindFile && old.lacks(e) }
	if record == nil || !record.Whole || slices.ContainsFunc(old.owned[pkg], isDamaged) {
		return false, nil
	}
	err = b.enrol(pkg, record.Replaces)
	for _, e := range old.owned[pkg] {
		if err == nil {
			err = b.reuseEntry(ctx, old.Dir, e, pkg)
		}
	}
	if err != nil {
		return false, fault.Errorf("cannot reuse %q: %w", pkg, err).Then(advise(err))
	}
	return true, nil
}

func (b *Builder) reuseEntry(ctx context.Context, fromDir string, e *entry, pkg string) error {
	b.mu.Lock() // Several packages may have one entry.
	c := &claim{pkg: pkg, path: string(e.Path), content: e.content}
	b.mu.Unlock()
	if e.Unpacked != nil {
		c.path, c.Destination = string(e.Unpacked.Path), e.Unpacked.Destination
	}
	if err := b.add(c); err != nil || c.Kind != kindFile {
		return err
	}
	old, ours := filepath.Join(fromDir, string(e.Path)), filepath.Join(b.root.Name(), c.at)
	way := b.sharing.wayFrom(fromDir)
	if way == byHardLink && b.sharing.hardLink(old, ours, e.foundMode) == nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		c.shared, e.shared = true, true
		return ctx.Err()
	}
	c.shared = way == byReflink
	return copyFile(ctx, old, ours, c.mode())
}
