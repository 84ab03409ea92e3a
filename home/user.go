package home

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"rocmup/internal/fault"
	"rocmup/rocm"
)

// UserHistory is one user's history of defaults in a home that they cannot write.
type UserHistory struct {
	Format int `json:"format"`
	// Home says whose file this is, for people: its name is only a hash.
	Home string `json:"home"`
	// Generation is the choice in force. In generation 0 the home's default applies.
	Generation int      `json:"generation"`
	Choices    []Choice `json:"choices"`
}

// Choice is one generation of what a user has chosen for themselves.
type Choice struct {
	Step
	// Default is empty while the home's applies.
	Default string `json:"default"`
	// Variables are laid over the home's settings of the toolchains that they name.
	Variables map[string]rocm.Overlays `json:"variables,omitempty"`
	// Replacing is format 1's: it takes the place of a toolchain's settings.
	Replacing map[string]rocm.Settings `json:"settings,omitempty"`
}

// Over returns the home's state as it applies to the user who made the choice.
func (c Choice) Over(state State) State {
	state.UserDefault, state.choice, state.Default = c.Default, c, cmp.Or(c.Default, state.Default)
	state.Toolchains = slices.Clone(state.Toolchains)
	for i, t := range state.Toolchains {
		state.Toolchains[i] = c.over(t)
	}
	return state
}

func (c Choice) over(t rocm.Toolchain) rocm.Toolchain {
	t.Settings = c.OverlaysOf(t).Over(t.Settings, GPUsHere)
	return t
}

// OverlaysOf returns the user's changes to the settings of one of the home's toolchains.
func (c Choice) OverlaysOf(t rocm.Toolchain) (overlays rocm.Overlays) {
	// They follow an update that the home's owner makes.
	for _, name := range slices.Concat(t.Predecessors, []string{t.Name}) {
		if own, found := c.Variables[name]; found {
			overlays = own
		} else if settings, found := c.Replacing[name]; found {
			overlays = rocm.Overlays{rocm.Everywhere: t.Settings.Until(settings)}
		}
	}
	return overlays
}

// InForce returns the choice that applies. Its Default is empty if there is none.
func (o UserHistory) InForce() Choice {
	for _, choice := range o.Choices {
		if choice.Generation == o.Generation {
			return choice
		}
	}
	return Choice{}
}

// CheckDefault fails if the home's owner has uninstalled the user's own default. No other release may take its place.
func (s State) CheckDefault() error {
	if s.UserDefault == "" || s.Has(s.UserDefault) {
		return nil
	}
	return fault.Errorf("your own default, %s, is %w any more", s.UserDefault, ErrNotInstalled).
		Next("run: rocmup list, then rocmup use VERSION").Next("or, to follow the home's default: rocmup rollback 0")
}

// UserFile holds this user's defaults for this home, however its path is
// spelled. It is empty for a user who has no directory for state.
func (h Home) UserFile() string {
	if h.UserState == "" {
		return ""
	}
	dir, err := filepath.EvalSymlinks(h.Dir)
	if err != nil {
		dir = h.Dir
	}
	hash := fnv.New64a()
	hash.Write([]byte(dir))
	return filepath.Join(h.UserState, fmt.Sprintf("default-%016x.json", hash.Sum64()))
}

// LoadUserHistory reads this user's defaults for this home.
func (h Home) LoadUserHistory() (UserHistory, error) {
	path := h.UserFile()
	data, err := os.ReadFile(path)
	// Service accounts and containers often have a $HOME that is not theirs, or no directory.
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR) {
		return UserHistory{Format: Format, Home: h.Dir}, nil
	}
	if err != nil {
		return UserHistory{}, fmt.Errorf("cannot read your own default: %w", err)
	}
	var own UserHistory
	err = json.Unmarshal(data, &own)
	err = judge(path, own.Format, err)
	if errors.Is(err, ErrDamaged) {
		return UserHistory{}, fault.Wrap(err).Next("delete that file, then run: rocmup use VERSION")
	}
	return own, err
}
