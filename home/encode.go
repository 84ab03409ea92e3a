package home

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"rocmup/internal/set"
)

// A state file is JSON with each toolchain on a line of its own, so that a reader can skip the layouts that it does
// not need. Any other arrangement of the same JSON is read too, only more slowly.
const (
	listOpening = `,"toolchains":[`
	listClosing = "]}"
	layoutKey   = `,"layout":`
)

// VariableNames are the variables that the layouts of a state's toolchains set.
type VariableNames struct {
	// Lists are search paths, and Paths each hold one path.
	Lists []string `json:"lists,omitempty"`
	Paths []string `json:"paths,omitempty"`
}

// LayoutVariables returns the variables in which any of the toolchains puts its paths.
func (s State) LayoutVariables() (names VariableNames) {
	if s.outlined != nil {
		return *s.outlined
	}
	for _, t := range s.Toolchains {
		names.Lists = set.Union(names.Lists, slices.Collect(maps.Keys(t.Layout.SearchPaths)))
		names.Paths = set.Union(names.Paths, slices.Collect(maps.Keys(t.Layout.PathVariables)))
	}
	return names
}

// Encode returns the contents of the state's file.
func (s State) Encode() ([]byte, error) {
	header := struct {
		State
		Variables VariableNames `json:"variables"`
	}{s, s.LayoutVariables()}
	header.Toolchains = nil
	text, err := json.Marshal(header)
	if err != nil {
		return nil, err
	}
	text = append(bytes.TrimSuffix(text, []byte("}")), listOpening...)
	for i, t := range s.Toolchains {
		line, err := json.Marshal(t)
		if err != nil {
			return nil, err
		}
		if i > 0 {
			text = append(text, ',')
		}
		text = append(append(text, '\n'), line...)
	}
	return append(text, "\n"+listClosing+"\n"...), nil
}
