package home

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"rocmup/internal/toolchain"
	"rocmup/internal/version"
)

// Format is the number of the state's format.
const Format = 1

// State is one generation: which toolchains exist, and which is the default.
type State struct {
	Format     int                   `json:"format"`
	Toolchains []toolchain.Toolchain `json:"toolchains"`
	// Default is a toolchain's name, or toolchain.System.
	Default string `json:"default"`
}

// Load reads the state in force. A home that does not exist yet is empty.
func (h Home) Load() (State, error) {
	state := State{Format: Format, Default: toolchain.System}
	data, err := os.ReadFile(h.StateFile())
	if errors.Is(err, fs.ErrNotExist) {
		return state, nil
	}
	if err != nil {
		return State{}, err
	}
	if err := json.Unmarshal(data, &state); err != nil {
		return State{}, fmt.Errorf("%s is damaged: %w", h.StateFile(), err)
	}
	for i := range state.Toolchains {
		t := &state.Toolchains[i]
		t.Prefix = h.Prefix(t.Name)
		if t.Layout.OpenCL != "" {
			t.OpenCLVendors = h.OpenCLVendors(t.Name)
		}
	}
	return state, nil
}

// Named returns the toolchain with exactly this name.
func (s State) Named(name string) (toolchain.Toolchain, bool) {
	i := slices.IndexFunc(s.Toolchains, func(t toolchain.Toolchain) bool { return t.Name == name })
	if i < 0 {
		return toolchain.Toolchain{}, false
	}
	return s.Toolchains[i], true
}

// ErrNotInstalled is wrapped by Find's error when nothing matches.
var ErrNotInstalled = errors.New("not installed")

// Find returns the toolchain that a name or a version selects.
func (s State) Find(request string) (toolchain.Toolchain, error) {
	if t, ok := s.Named(request); ok {
		return t, nil
	}
	var newest toolchain.Toolchain
	if spec, err := version.ParseSpec(request); err == nil {
		for _, t := range s.Toolchains {
			if spec.Matches(t.Version) && t.Version.Compare(newest.Version) > 0 {
				newest = t
			}
		}
	}
	if newest.Name == "" {
		return newest, fmt.Errorf("ROCm %s is %w", request, ErrNotInstalled)
	}
	return newest, nil
}
