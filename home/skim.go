package home

import (
	"bytes"
	"maps"
	"os"
	"strconv"

	"github.com/tidwall/gjson"

	"rocmup/rocm"
)

// Outline is a state whose toolchains have no layout, selection or components. Those are most of a state file, and
// shims and the history must not slow down with each toolchain that is installed.
type Outline struct {
	State
	home Home
	// layouts holds each toolchain's as JSON. It is nil if State is complete.
	layouts map[string][]byte
}

// Skim is Load for shims. It does without encoding/json, which would take a tenth of their time.
func (h Home) Skim() (Outline, error) {
	data, _ := os.ReadFile(h.StateFile()) // Load says what is wrong.
	outline, readable := skim(data)
	var err error
	if outline.home = h; readable {
		outline.State, err = h.withUserChoice(h.WithPaths(outline.State))
	} else {
		outline.State, err = h.Load()
	}
	return outline, err
}

// DecodeOutline is DecodeState for a caller that needs no layout, selection or components.
func (h Home) DecodeOutline(path string, data []byte) (State, error) {
	if outline, readable := skim(data); readable {
		return outline.State, nil
	}
	state, err := h.DecodeState(path, data)
	for i := range state.Toolchains {
		state.Toolchains[i].Layout = rocm.Layout{}
	}
	return state, err
}

// WithLayout gives one of the outline's toolchains what it takes to run a command.
func (o Outline) WithLayout(t rocm.Toolchain) (rocm.Toolchain, error) {
	text, found := o.layouts[t.Name]
	if !found {
		return t, nil
	}
	if !gjson.ValidBytes(text) {
		_, err := o.home.Load() // It names the damage.
		return t, err
	}
	buildTargets := t.Layout.Variables
	t.Layout = skimLayout(gjson.ParseBytes(text))
	maps.Copy(t.Layout.Variables, buildTargets)
	return o.home.WithPaths(State{WrittenIn: o.WrittenIn, Toolchains: []rocm.Toolchain{t}}).Toolchains[0], nil
}

// skim reads what Encode wrote, and nothing else.
func skim(data []byte) (_ Outline, readable bool) {
	lines := bytes.Split(bytes.TrimSuffix(data, []byte("\n")), []byte("\n"))
	header, opens := bytes.CutSuffix(lines[0], []byte(listOpening))
	fields := skimObject(header)
	if !opens || string(lines[len(lines)-1]) != listClosing || fields.Get("format").Raw != strconv.Itoa(Format) {
		return Outline{}, false
	}
	outline := Outline{State: skimHeader(fields), layouts: map[string][]byte{}}
	outline.Toolchains = make([]rocm.Toolchain, 0, len(lines)-2)
	for _, line := range lines[1 : len(lines)-1] {
		head, layout, found := bytes.Cut(line, []byte(layoutKey))
		if !found {
			return Outline{}, false
		}
		t := skimToolchain(skimObject(head))
		outline.Toolchains = append(outline.Toolchains, t)
		outline.layouts[t.Name] = bytes.TrimSuffix(bytes.TrimSuffix(layout, []byte(",")), []byte("}"))
	}
	if outline.Check() != nil {
		return Outline{}, false
	}
	return outline, true
}

// skimObject parses the first fields of an object. The result is empty if they are not valid.
func skimObject(start []byte) gjson.Result {
	if text := string(start) + "}"; gjson.Valid(text) {
		return gjson.Parse(text)
	}
	return gjson.Result{}
}

func skimHeader(fields gjson.Result) State {
	return State{
		Format: Format, WrittenIn: fields.Get("written_in").Str, Default: fields.Get("default").Str,
		Step: Step{
			Generation: int(fields.Get("generation").Int()), Parent: int(fields.Get("parent").Int()),
			Time: fields.Get("time").Time(), Description: fields.Get("description").Str, Changes: fields.Get("changes").Str,
		},
		outlined: &VariableNames{skimList(fields.Get("variables.lists")), skimList(fields.Get("variables.paths"))},
	}
}

func skimToolchain(fields gjson.Result) (t rocm.Toolchain) {
	fields.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "name":
			t.Name = value.Str
		case "version":
			t.Version, _ = rocm.ParseVersion(value.Str) // It stays unknown.
		case "source":
			t.Source = rocm.Source(value.Str)
		case "build":
			t.Build = value.Str
		case "tree":
			t.Tree = value.Str
		case "linked_dir":
			t.LinkedDir = value.Str
		case "settings":
			t.Settings = skimMap(value, skimText)
		case "predecessors":
			t.Predecessors = skimList(value)
		}
		return true
	})
	return t
}

func skimText(value gjson.Result) string { return value.Str }

func skimLayout(layout gjson.Result) rocm.Layout {
	return rocm.Layout{
		Commands:      skimMap(layout.Get("commands"), skimText),
		FallbackPath:  skimList(layout.Get("fallback_path")),
		PathVariables: skimMap(layout.Get("path_variables"), skimText),
		Variables:     skimMap(layout.Get("variables"), skimText),
		OpenCL:        layout.Get("opencl").Str,
		SearchPaths:   skimMap(layout.Get("search_paths"), skimList),
	}
}

func skimList(list gjson.Result) (dirs []string) {
	for _, dir := range list.Array() {
		dirs = append(dirs, dir.Str)
	}
	return dirs
}

func skimMap[T any](object gjson.Result, read func(gjson.Result) T) map[string]T {
	values := map[string]T{}
	object.ForEach(func(key, value gjson.Result) bool {
		values[key.Str] = read(value)
		return true
	})
	return values
}
