// Package project reads and writes the files by which a directory asks for a
// toolchain. They can name things, but never a path: entering a cloned
// directory must not run its code.
package project

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"rocmup/internal/fault"
	"rocmup/internal/tomlfile"
	"rocmup/rocm"
	"rocmup/rocm/gpuname"
)

// The files that pin a directory. Where both exist, PinFile wins.
const (
	PinFile     = "rocm-toolchain.toml"
	VersionFile = ".rocm-version"
)

// Pin is what a project asks for.
type Pin struct {
	Path string
	// Version is a toolchain's name, or text that rocm.ParseSpec reads.
	Version   string
	Selection rocm.Selection
}

// HowToInstall is the next step when the pinned toolchain is absent.
func (p Pin) HowToInstall() string {
	if _, err := rocm.ParseName(p.Version); err != nil {
		return "run: rocmup link " + p.Version + " DIR"
	}
	install := "rocmup install"
	// Given a version, install would not read the rest of the pin.
	if isName(p.Version) && p.Selection.Profile == "" && len(p.Selection.With)+len(p.Selection.GPUs) == 0 {
		install += " " + p.Version
	}
	return "run: " + install + "\n\tor, to lock its packages too: rocmup sync"
}

// Candidates lists the files that could pin dir, the one that counts first.
// The way up is the real one, whatever links led to dir.
func Candidates(dir string) []string {
	if real, err := filepath.EvalSymlinks(dir); err == nil {
		dir = real
	}
	var paths []string
	for below := ""; dir != below && dir != ""; below, dir = dir, filepath.Dir(dir) {
		paths = append(paths, filepath.Join(dir, PinFile), filepath.Join(dir, VersionFile))
	}
	return paths
}

// Find returns the nearest pin in the absolute directory dir or above it. Load also reads its lock file.
func Find(dir string) (pin Pin, found bool, err error) {
	for _, path := range Candidates(dir) {
		if info, err := os.Lstat(path); err != nil || info.IsDir() {
			continue
		}
		pin, err = read(path)
		return pin, err == nil, err
	}
	return Pin{}, false, nil
}

func read(path string) (Pin, error) {
	text, err := tomlfile.ReadText(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("cannot read %q: it is a link that leads nowhere", path)
	}
	if err != nil {
		return Pin{}, err
	}
	return parse(path, text)
}

func parse(path, text string) (Pin, error) {
	if filepath.Base(path) == VersionFile {
		return parseVersionFile(path, text)
	}
	var file struct {
		Version    request `toml:"version"`
		Profile    words   `toml:"profile"`
		Components []words `toml:"components"`
		GPUs       []words `toml:"gpus"`
	}
	if err := tomlfile.DecodeText(path, text, &file); err != nil {
		return Pin{}, err
	}
	if file.Version == "" {
		return Pin{}, noVersion(path)
	}
	if len(file.Profile) > 1 {
		return Pin{}, &tomlfile.Error{Path: path, Line: tomlfile.Line(text, "profile"),
			Message: "name one profile, and add the rest as components"}
	}
	return Pin{Path: path, Version: string(file.Version), Selection: rocm.Selection{
		Profile: rocm.Profile(strings.Join(file.Profile, "")),
		With:    flatten[rocm.Component](file.Components),
		GPUs:    flatten[rocm.Target]([]words{gpuname.Resolve(slices.Concat(file.GPUs...))}),
	}}, nil
}

func parseVersionFile(path, text string) (Pin, error) {
	var wanted request
	for i, line := range strings.Split(text, "\n") {
		line, _, _ = strings.Cut(line, "#")
		if line = tomlfile.Unquote(strings.TrimSpace(line)); line == "" {
			continue
		}
		err := errors.New("a second version; this file holds one")
		if wanted == "" {
			err = wanted.UnmarshalText([]byte(line))
		}
		if err != nil {
			return Pin{}, &tomlfile.Error{Path: path, Line: i + 1, Message: fault.Text(err)}
		}
	}
	if wanted == "" {
		return Pin{}, noVersion(path)
	}
	return Pin{Path: path, Version: string(wanted)}, nil
}

func noVersion(path string) error {
	return &tomlfile.Error{Path: path, Line: 1, Message: "no version is named\n\trun: rocmup pin VERSION"}
}

// request is a version, a constraint or a toolchain's name.
type request string

func (r *request) UnmarshalText(typed []byte) error {
	text := strings.TrimSpace(string(typed))
	spec, err := rocm.ParseSpec(text)
	switch {
	case err == nil:
		*r = request(spec.String())
	case strings.Contains(text, "/"):
		return fault.Errorf("%q is a path, and a pin can only name a version or a toolchain", text).
			Next("run: rocmup link NAME DIR, and pin NAME")
	case isName(text):
		*r = request(text)
	default:
		return err
	}
	return nil
}

// words are the names in one value: people also write "rocblas, miopen".
type words []string

func (w *words) UnmarshalText(typed []byte) error {
	*w = strings.FieldsFunc(strings.ToLower(string(typed)), func(r rune) bool { return strings.ContainsRune(",; \t", r) })
	for _, word := range *w {
		// A target may come with its features: gfx90a:xnack-.
		if !isName(strings.ReplaceAll(word, ":", "")) {
			return fmt.Errorf("%q is not a name: it takes letters, digits and . _ + - only", word)
		}
	}
	return nil
}

func flatten[Name ~string](values []words) (names []Name) {
	for _, word := range slices.Concat(values...) {
		if !slices.Contains(names, Name(word)) {
			names = append(names, Name(word))
		}
	}
	return names
}

func isName(text string) bool {
	return text == rocm.System || rocm.CheckName(text) == nil
}
