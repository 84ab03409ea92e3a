package rocm

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// VersionFile is where AMD's trees say which release they are.
const VersionFile = ".info/version"

// Witness is the file by which a linked directory shows that it is still the release that was linked.
type Witness struct {
	// Path is relative to the directory. A package manager's record has the version in its name.
	Path string `json:"path"`
	// Text is the start of the file, and ends in a line feed unless that was absent.
	Text    string  `json:"text,omitempty"`
	Version Version `json:"version,omitzero"`
}

// NewWitness notes what a file of dir says while dir is of some release.
func NewWitness(dir, path string, release Version) *Witness {
	return &Witness{path, startOf(filepath.Join(dir, path)), release}
}

func startOf(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 100)) // What cannot be read says nothing.
	return strings.ToValidUTF8(strings.TrimSpace(string(start)), "") + "\n"
}

// AsItIsNow looks at a linked directory, which its owner may have upgraded in place. Its version is then zero, unless
// it says what it has become.
func (t Toolchain) AsItIsNow() Toolchain {
	// An earlier rocmup kept no witness. In conda's prefixes, which mix releases, the version file proves nothing.
	if t.Witness == nil && exists(filepath.Join(t.LinkedDir, "conda-meta")) {
		return t
	}
	witness := cmp.Or(t.Witness, &Witness{Path: VersionFile, Version: t.Version})
	text := startOf(filepath.Join(t.LinkedDir, witness.Path))
	if t.Version = witness.Version; text != witness.Text && exists(t.LinkedDir) {
		t.Version, _ = ParseVersion(strings.TrimSpace(text)) // A record that has gone gives none.
	}
	if t.Version != witness.Version {
		t.Witness = witness
	}
	return t
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// WasUpgraded reports whether a linked directory is no longer the release that was linked.
func (t Toolchain) WasUpgraded() bool { return t.Witness != nil && t.Witness.Version != t.Version }
