package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"rocmup/home"
	"rocmup/rocm"
)

// recordFile, in a tree, describes its toolchain. A lost state is rebuilt from these.
const recordFile = rocm.RecordDir + "/toolchain.json"

type treeRecord struct {
	Format    int            `json:"format"`
	Toolchain rocm.Toolchain `json:"toolchain"`
	written   time.Time
}

func writeRecord(dir string, t rocm.Toolchain) error {
	t.Tree, t.Settings, t.Predecessors = "", nil, nil
	text, err := json.Marshal(treeRecord{Format: home.Format, Toolchain: t})
	if err == nil {
		err = os.MkdirAll(filepath.Join(dir, rocm.RecordDir), 0o755)
	}
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, recordFile), append(text, '\n'), 0o644)
}

func (s *Store) readRecord(id string) (record treeRecord, found bool) {
	path := filepath.Join(s.home.Tree(id), recordFile)
	info, err := os.Stat(path)
	if err != nil {
		return record, false
	}
	text, _ := os.ReadFile(path) // No text does not decode.
	found = json.Unmarshal(text, &record) == nil && record.Format == home.Format
	record.Toolchain.Tree, record.written = id, info.ModTime()
	return record, found
}

// recordOlderTrees gives a record to the trees that the first release made.
func (s *Store) recordOlderTrees(state home.State) {
	for _, t := range state.Toolchains {
		if dir := s.home.Tree(t.Tree); t.Tree != "" && exists(dir) && !exists(filepath.Join(dir, recordFile)) {
			_ = writeRecord(dir, t) // The tree works without one.
		}
	}
}

// Recovery is the outcome of Recover.
type Recovery struct {
	State home.State
	// FromTrees names the toolchains that no generation had, so that their settings are lost.
	FromTrees []string
	// Unknown names the toolchains whose trees do not say what they hold.
	Unknown []string
}

// NeedsRecovery reports whether the state in force is lost or damaged.
func (s *Store) NeedsRecovery() bool {
	_, err := s.home.LoadShared()
	return errors.Is(err, home.ErrStateLost) || errors.Is(err, home.ErrDamaged)
}

// Recover brings the newest whole generation into force, and adds the trees that no generation has.
func (s *Store) Recover(ctx context.Context) (Recovery, error) {
	const description = "verify --repair"
	release, err := s.lockAll(ctx, description)
	if err != nil {
		return Recovery{}, err
	}
	defer release()
	if !s.NeedsRecovery() {
		state, err := s.home.Load()
		return Recovery{State: state}, err
	}
	s.sweep()
	generations, err := s.generations()
	if err != nil {
		return Recovery{}, err
	}
	base, found := home.Empty(), false
	for _, generation := range slices.Backward(generations) {
		if whole, err := s.wholeGeneration(generation.Generation); err == nil {
			base, found = whole, true
			break
		}
	}
	c := &Change{store: s, next: base}
	recovery := c.adoptTrees(treesOf(slices.DeleteFunc(generations, func(g home.State) bool {
		return g.Generation > base.Generation
	})...))
	if found && isSame(base, c.next) {
		err = s.switchTo(base)
	} else if err = s.setUp(); err == nil {
		c.next.WrittenIn, c.next.Step = s.home.Dir, stepAfter(base, c.next, s.lastGeneration()+1, description)
		err = s.publish(c.next, nil)
	}
	if err != nil {
		return Recovery{}, s.explain(fmt.Errorf("cannot rebuild the state: %w", err))
	}
	recovery.State = c.State()
	return recovery, s.flushSwitch()
}

// adoptTrees adds a tree of each toolchain from those that are not known: the fullest, and among equals the newest.
func (c *Change) adoptTrees(known map[string]bool) (recovery Recovery) {
	var records []treeRecord
	for _, id := range c.store.treeIDs() {
		name, _ := toolchainOf(id)
		switch record, found := c.store.readRecord(id); {
		case known[id]:
		case found && record.Toolchain.Name == name:
			records = append(records, record)
		default:
			recovery.Unknown = append(recovery.Unknown, name)
		}
	}
	slices.SortFunc(records, func(a, b treeRecord) int {
		return cmp.Or(cmp.Compare(len(a.Toolchain.Components), len(b.Toolchain.Components)), a.written.Compare(b.written))
	})
	for _, record := range records {
		if !c.next.Has(record.Toolchain.Name) {
			recovery.FromTrees = append(recovery.FromTrees, record.Toolchain.Name)
		}
		c.Put(record.Toolchain)
	}
	if len(recovery.FromTrees) == 1 && len(c.next.Toolchains) == 1 {
		c.SetDefault(recovery.FromTrees[0])
	}
	recovery.Unknown = slices.DeleteFunc(slices.Compact(recovery.Unknown), c.next.Has)
	return recovery
}
