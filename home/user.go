package home

import (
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
	// Settings replace the home's settings of the toolchains that they name.
	Settings map[string]rocm.Settings `json:"settings,omitempty"`
}

// Over returns the home's state as it applies to the user who made the choice.
func (c Choice) Over(state State) State {
	if state.UserDefault = c.Default; state.Has(c.Default) {
		state.Default = c.Default
	}
	state.Toolchains = slices.Clone(state.Toolchains)
	for i, t := range state.Toolchains {
		// Settings follow an update that the home's owner makes.
		for _, name := range slices.Concat(t.Predecessors, []string{t.Name}) {
			if settings, found := c.Settings[name]; found {
				state.Toolchains[i].Settings = settings
			}
		}
	}
	return state
}

func (o UserHistory) formatNumber() int { return o.Format }

// InForce returns the choice that applies. Its Default is empty if there is none.
func (o UserHistory) InForce() Choice {
	for _, choice := range o.Choices {
		if choice.Generation == o.Generation {
			return choice
		}
	}
	return Choice{}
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
	own, err := decode[UserHistory](path, data)
	if errors.Is(err, ErrDamaged) {
		return UserHistory{}, fault.Wrap(err).Next("delete that file, then run: rocmup use VERSION")
	}
	return own, err
}
