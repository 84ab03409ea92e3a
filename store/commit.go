package store

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"rocmup/home"
	"rocmup/rocm"
)

// Commit brings the change into force, for good. If it changes nothing, no
// generation is made, and only the files of the one in force are brought up to date.
func (c *Change) Commit() error {
	if err := c.next.Check(); err != nil {
		return c.failed(err)
	}
	if err := c.catchUp(); err != nil {
		return c.failed(err)
	}
	trees, err := c.newTrees()
	switch {
	case err != nil:
		return c.failed(err)
	case !isSame(c.base, c.next):
		return c.commitAfter(c.base, trees)
	case exists(c.store.path(home.StateLink)):
		return c.failed(c.store.refresh(c.base))
	}
	return nil
}

// commitAfter makes the generation, with the staged trees that it needs. A rollback from it returns to parent.
func (c *Change) commitAfter(parent home.State, trees []string) (err error) {
	s := c.store
	c.next.WrittenIn = s.home.Dir
	c.next.Step = stepAfter(parent, c.next, s.lastGeneration()+1, c.description)
	if len(trees) > 0 {
		err = c.publish(trees)
	} else {
		err = s.withReserve(func() error { return c.publish(nil) })
	}
	if err != nil {
		return c.failed(err)
	}
	before := c.base
	c.base = c.next
	if err := s.flushSwitch(); err != nil {
		return err
	}
	s.warnOfFilesTakenAway(before, c.next)
	s.fillReserve()
	s.archiveGenerations(c.next)
	s.recordOlderTrees(c.next)
	return nil
}

func stepAfter(parent, state home.State, number int, description string) home.Step {
	return home.Step{
		Generation: number, Parent: parent.Generation, Time: now(), Description: description,
		Changes: strings.Join(Differences(parent, state), "; "),
	}
}

func (c *Change) publish(trees []string) error {
	s := c.store
	if err := s.setUp(); err != nil {
		return err
	}
	for _, t := range c.next.Toolchains {
		if slices.Contains(trees, t.Tree) {
			if err := writeRecord(staged(s.home.Tree(t.Tree)), t); err != nil {
				return err
			}
		}
	}
	// The first change needs something to be rolled back to.
	if !exists(s.path(home.StateLink)) {
		empty := home.Empty()
		empty.Step = home.Step{Time: now(), Description: "(nothing installed)"}
		if err := s.removeGeneration(0); err != nil {
			return err
		}
		if err := s.publish(empty, nil); err != nil {
			return err
		}
		if err := flushDir(s.home.Dir); err != nil {
			return err
		}
	}
	return s.publish(c.next, trees)
}

// flushSwitch follows the rename of the state link, after which nothing can be taken back.
func (s *Store) flushSwitch() error {
	if err := flushDir(s.home.Dir); err != nil {
		return s.explain(fmt.Errorf("the change is in force, but may not survive a power cut: %w", err))
	}
	return nil
}

// newTrees lists the staged trees that the new state needs.
func (c *Change) newTrees() ([]string, error) {
	var trees []string
	old := treesOf(c.base)
	for id := range treesOf(c.next) {
		switch tree := c.store.home.Tree(id); {
		case exists(staged(tree)):
			trees = append(trees, id)
		case !old[id] && !exists(tree):
			return nil, fmt.Errorf("the tree %s does not exist", tree)
		}
	}
	return trees, nil
}

func (c *Change) failed(err error) error {
	if err == nil {
		return nil
	}
	return c.store.explain(fmt.Errorf("cannot %s, so nothing was changed: %w", c.description, err))
}

// isSame compares what two states store, where nil and empty are alike.
func isSame(a, b home.State) bool {
	return a.Default == b.Default && slices.EqualFunc(a.Toolchains, b.Toolchains, isSameToolchain)
}

func isSameToolchain(a, b rocm.Toolchain) bool {
	first, firstErr := json.Marshal(a)
	second, secondErr := json.Marshal(b)
	return firstErr == nil && secondErr == nil && bytes.Equal(first, second)
}

func now() time.Time { return time.Now().UTC().Truncate(time.Second) }

// catchUp takes the lock on the state, and moves the change on top of what others have committed since it began.
func (c *Change) catchUp() (err error) {
	if c.stateLock != nil {
		return nil
	}
	if c.stateLock, err = c.store.enter(c.ctx, c.description); err != nil {
		return err
	}
	latest, err := c.store.home.Load()
	if err != nil {
		return err
	}
	base, wanted := c.base, c.next
	c.base, c.next = latest, latest
	for _, t := range base.Toolchains {
		if !wanted.Has(t.Name) {
			c.Remove(t.Name)
		}
	}
	for _, t := range wanted.Toolchains {
		if old, _ := base.Named(t.Name); !isSameToolchain(old, t) {
			if present, found := latest.Named(t.Name); found && maps.Equal(old.Settings, t.Settings) {
				t.Settings = present.Settings
			}
			c.put(t)
		}
	}
	// A default that the user has chosen meanwhile stays.
	if latest.Default == base.Default && c.next.Has(wanted.Default) {
		c.SetDefault(wanted.Default)
	}
	return nil
}

// Merge makes the changes since a generation one step, which a single rollback undoes.
func (s *Store) Merge(ctx context.Context, since int, description string) error {
	if s.home.IsReadOnly() || !exists(s.path(home.StateLink)) {
		return nil
	}
	c, err := s.beginBrief(ctx, description)
	if err != nil {
		return err
	}
	defer c.Close()
	if c.base.Generation == since || c.base.Parent == since {
		return nil
	}
	parent, err := s.readGeneration(since)
	if err != nil {
		return err
	}
	return c.commitAfter(parent, nil)
}
