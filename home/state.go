package home

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"rocmup/internal/fault"
	"rocmup/rocm"
)

// Step places a generation in the history.
type Step struct {
	// Generation counts from 0, which is the state before any change.
	Generation int `json:"generation"`
	// Parent was in force when this generation was made. A rollback returns to it.
	Parent      int       `json:"parent"`
	Time        time.Time `json:"time,omitzero"`
	Description string    `json:"description"`
	// Changes says how the generation differs from its parent. The first release did not record it.
	Changes string `json:"changes,omitempty"`
}

// State is one generation: which toolchains exist, and which is the default.
type State struct {
	Format int `json:"format"`
	Step
	// WrittenIn is where the home was when the generation's files were written.
	WrittenIn string `json:"written_in,omitempty"`
	// Default is a toolchain's name, or rocm.System.
	Default    string           `json:"default"`
	Toolchains []rocm.Toolchain `json:"toolchains,omitempty"`

	// UserDefault is what this user chose in a home that they cannot write, if
	// anything. It is also Default, unless the home's owner has uninstalled it.
	UserDefault string `json:"-"`

	// outlined is set in an Outline, whose toolchains have no layouts to read the names from.
	outlined *VariableNames
}

func (s State) formatNumber() int { return s.Format }

// Empty is the state of a home in which nothing has happened.
func Empty() State { return State{Format: Format, Default: rocm.System} }

// Load reads the state in force for this user. A home that does not exist yet is empty.
func (h Home) Load() (State, error) {
	state, err := h.LoadShared()
	if errors.Is(err, ErrDamaged) {
		return State{}, fault.Wrap(err).
			Next("run: rocmup history, then rocmup rollback GENERATION").
			Next("or: rocmup verify --repair")
	}
	if err != nil {
		return State{}, err
	}
	return h.withUserChoice(state)
}

func (h Home) withUserChoice(state State) (State, error) {
	if !h.IsReadOnly() {
		return state, nil
	}
	own, err := h.LoadUserHistory()
	if err != nil {
		return State{}, err
	}
	return own.InForce().Over(state), nil
}

// LoadShared is Load without the user's own default.
func (h Home) LoadShared() (State, error) {
	state, err := h.ReadState(h.StateFile())
	if !errors.Is(err, fs.ErrNotExist) {
		return state, err
	}
	link := filepath.Join(h.Dir, StateLink)
	if _, err := os.Readlink(link); err != nil {
		// The link is made before any tree or later generation, so it is looked for again after them.
		if h.hasContents() && !h.hasStateLink() {
			return State{}, fault.Errorf("%s %w, so no toolchain is in use; copying a home without its links does that",
				link, ErrStateLost).
				Next("run: rocmup verify --repair")
		}
		if !h.hasStateLink() {
			return Empty(), nil
		}
	}
	// Readers take no lock, so the link may have been made or renamed just now.
	if state, err = h.ReadState(h.StateFile()); errors.Is(err, fs.ErrNotExist) {
		return State{}, fmt.Errorf("%s %w: the generation that it leads to is gone", link, ErrDamaged)
	}
	return state, err
}

// ErrStateLost is wrapped by the error for a home that has trees or generations, and no state link.
var ErrStateLost = errors.New("is gone")

func (h Home) hasStateLink() bool {
	_, err := os.Readlink(filepath.Join(h.Dir, StateLink))
	return err == nil
}

// hasContents reports whether a change has ever been committed.
func (h Home) hasContents() bool {
	generations, _ := filepath.Glob(filepath.Join(h.Dir, GenerationsDir, "[1-9]*", StateName+"*"))
	receipts, _ := filepath.Glob(filepath.Join(h.Tree("[^.]*"), rocm.ReceiptFile))
	return len(generations)+len(receipts) > 0
}

// ReadState reads the file that describes one of the home's generations.
func (h Home) ReadState(path string) (State, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return State{}, fmt.Errorf("cannot read the state of rocmup's home: %w", err)
	}
	return h.DecodeState(path, data)
}

// DecodeState is ReadState for a file that has been read.
func (h Home) DecodeState(path string, data []byte) (State, error) {
	state, err := decode[State](path, data)
	if err != nil {
		return State{}, err
	}
	if err := state.Check(); err != nil {
		return State{}, fmt.Errorf("%s %w: %w", path, ErrDamaged, err)
	}
	return h.WithPaths(state), nil
}

// Check reports what makes the state impossible.
func (s State) Check() error {
	for _, t := range s.Toolchains {
		if rocm.CheckName(t.Name) != nil {
			return fmt.Errorf("%q cannot be a toolchain's name", t.Name)
		}
		isUnpacked, isLinked := isFileName(t.Tree) && t.LinkedDir == "", filepath.IsAbs(t.LinkedDir) && t.Tree == ""
		if !isUnpacked && !isLinked {
			return fmt.Errorf("%s needs either a tree or a linked directory", t.Name)
		}
		for command := range t.Layout.Commands {
			if !isFileName(command) {
				return fmt.Errorf("%q cannot be a command of %s", command, t.Name)
			}
		}
	}
	if !s.Has(s.Default) {
		return fmt.Errorf("the default %q is not among the toolchains", s.Default)
	}
	return nil
}

func isFileName(name string) bool {
	return name != "." && filepath.IsLocal(name) && filepath.Base(name) == name
}

// WithPaths returns the state with each toolchain's paths in this home filled in.
func (h Home) WithPaths(state State) State {
	moved := h.HasMoved(state)
	state.Toolchains = slices.Clone(state.Toolchains)
	for i := range state.Toolchains {
		t := &state.Toolchains[i]
		t.Prefix = h.Prefix(t.Name)
		switch {
		case t.Layout.OpenCL == "":
			t.OpenCLVendors = ""
		case moved:
			t.OpenCLVendors = filepath.Join(h.Dir, OpenCLDir, MovedDir, t.Name)
		default:
			t.OpenCLVendors = h.OpenCLVendors(t.Name)
		}
	}
	return state
}

// HasMoved reports whether the state's files were written for another place.
func (h Home) HasMoved(state State) bool {
	if state.WrittenIn == "" || state.WrittenIn == h.Dir {
		return false
	}
	then, thenErr := os.Stat(state.WrittenIn)
	now, nowErr := os.Stat(h.Dir)
	return thenErr != nil || nowErr != nil || !os.SameFile(then, now)
}

// Named returns the toolchain with exactly this name.
func (s State) Named(name string) (rocm.Toolchain, bool) {
	i := slices.IndexFunc(s.Toolchains, func(t rocm.Toolchain) bool { return t.Name == name })
	if i < 0 {
		return rocm.Toolchain{}, false
	}
	return s.Toolchains[i], true
}

// Has reports whether name can be the default: it is a toolchain's, or rocm.System.
func (s State) Has(name string) bool {
	_, installed := s.Named(name)
	return installed || name == rocm.System
}

// Names lists the toolchains' names.
func (s State) Names() []string { return names(s.Toolchains) }

func names(toolchains []rocm.Toolchain) []string {
	all := make([]string, len(toolchains))
	for i, t := range toolchains {
		all[i] = t.Name
	}
	return all
}
