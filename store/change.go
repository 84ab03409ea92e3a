package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"rocmup/home"
	"rocmup/internal/set"
	"rocmup/rocm"
)

// discardPatience is how long an interrupted change spends on removing its
// trees. Ctrl-C must be quick, and the next change removes the rest.
const discardPatience = 400 * time.Millisecond

// Change is a new generation in the making. Nobody sees any of it before Commit. The caller must Close it.
type Change struct {
	store *Store
	ctx   context.Context
	// stateLock is nil while trees are being made, and treesLock is nil in a change that makes none.
	stateLock, treesLock *lock
	description          string
	base, next           home.State
}

// Begin starts a change that may make trees. It waits for other such changes, but use, set, uninstall and rollback do
// not wait for it. The description is the command less "rocmup", as the history and those who wait will show it.
func (s *Store) Begin(ctx context.Context, description string) (*Change, error) {
	if err := errors.Join(s.checkShim(), s.home.CheckExecutable()); err != nil {
		return nil, err
	}
	treesLock, err := s.lock(ctx, treesLockFile, description)
	if err != nil {
		return nil, err
	}
	c, err := s.beginBrief(ctx, description)
	if err != nil {
		treesLock.release()
		return nil, err
	}
	c.stateLock.release()
	c.stateLock, c.treesLock = nil, treesLock
	s.sweepTrees()
	return c, nil
}

// beginBrief starts a change that makes no tree. It holds the lock on the state throughout.
func (s *Store) beginBrief(ctx context.Context, description string) (*Change, error) {
	if err := s.checkShim(); err != nil {
		return nil, err
	}
	held, err := s.enter(ctx, description)
	if err != nil {
		return nil, err
	}
	base, err := s.home.Load()
	if err != nil {
		held.release()
		return nil, err
	}
	return &Change{store: s, ctx: ctx, stateLock: held, description: description, base: base, next: base}, nil
}

// State is the state as changed so far. A new tree is at its Prefix only after Commit.
func (c *Change) State() home.State { return c.store.home.WithPaths(c.next) }

// Describe replaces the description, once more is known than at Begin.
func (c *Change) Describe(description string) { c.description = description }

// Stage makes an empty directory for a new tree of the named toolchain. Commit
// keeps it if a toolchain has id as its Tree.
func (c *Change) Stage(name string) (id, dir string, err error) {
	if err := rocm.CheckName(name); err != nil {
		return "", "", err
	}
	id = newTreeID(name)
	dir = staged(c.store.home.Tree(id))
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return "", "", c.store.explain(fmt.Errorf("cannot make room for %s: %w", name, err))
	}
	return id, dir, nil
}

// Put adds a toolchain, or replaces the one of that name and keeps its settings.
func (c *Change) Put(t rocm.Toolchain) {
	old, _ := c.next.Named(t.Name)
	t.Settings, t.Predecessors = old.Settings, old.Predecessors
	c.put(t)
}

// Succeed passes on to a toolchain what the one that it updates had: the default, and settings that it lacks.
func (c *Change) Succeed(oldName, newName string) {
	old, _ := c.next.Named(oldName)
	t, installed := c.next.Named(newName)
	if !installed || oldName == newName {
		return
	}
	if c.next.Default == oldName {
		c.next.Default = newName
	}
	if !slices.Contains(t.Predecessors, oldName) {
		t.Settings = old.Settings.With(t.Settings, nil)
		t.Predecessors = slices.Concat(t.Predecessors, set.Without(old.Predecessors, t.Predecessors), []string{oldName})
		c.put(t)
	}
}

func (c *Change) put(t rocm.Toolchain) {
	c.next.Toolchains = append(c.without(t.Name), t)
	slices.SortFunc(c.next.Toolchains, func(a, b rocm.Toolchain) int {
		return cmp.Or(a.Version.Compare(b.Version), cmp.Compare(a.Name, b.Name))
	})
}

// Remove takes a toolchain out. If it was the default, the system is now.
func (c *Change) Remove(name string) {
	c.next.Toolchains = c.without(name)
	if c.next.Default == name {
		c.next.Default = rocm.System
	}
}

func (c *Change) without(name string) []rocm.Toolchain {
	return slices.DeleteFunc(slices.Clone(c.next.Toolchains), func(t rocm.Toolchain) bool { return t.Name == name })
}

// SetDefault takes a toolchain's name, or rocm.System.
func (c *Change) SetDefault(name string) { c.next.Default = name }

// Close discards what was not committed, and releases the locks. It does nothing the second time.
func (c *Change) Close() {
	stateLock, treesLock := c.stateLock, c.treesLock
	c.stateLock, c.treesLock = nil, nil
	closed := make(chan struct{})
	go func() {
		if stateLock != nil {
			c.store.sweep()
			stateLock.release()
		}
		if treesLock != nil {
			c.store.sweepTrees()
			treesLock.release()
		}
		close(closed)
	}()
	select {
	case <-closed:
	case <-c.ctx.Done():
		select {
		case <-closed:
		case <-time.After(discardPatience):
		}
	}
}
