package tree

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// Whoever patches hipcc patches its launcher, and rocmup writes that anew with each library that is added. So a tree keeps
// the texts that stand in place of packages' files, and the user's edits are merged into the next ones.

const standInsFile = recordsDir + "/stand-ins.json"

// noteStandIn keeps a text that rocmup has written, if a package's file has made way for it.
func (b *Builder) noteStandIn(at string, text []byte) {
	if b.vacated[at] && len(text) <= smallFile {
		b.standIns[at] = string(text)
	}
}

func (b *Builder) writeStandIns() error {
	if len(b.standIns) == 0 {
		return nil
	}
	text, err := json.Marshal(b.standIns)
	if err != nil {
		return err
	}
	return b.root.WriteFile(standInsFile, text, 0o644)
}

// mergedEdits returns the user's version of a stand-in, with what rocmup has changed in it from one tree to the next. It
// is false if both have changed the same lines.
func mergedEdits(oldDir, newDir, name string) (merged string, ok bool) {
	var before, after map[string]string
	for dir, texts := range map[string]*map[string]string{oldDir: &before, newDir: &after} {
		text, _ := os.ReadFile(filepath.Join(dir, standInsFile)) // An earlier rocmup kept none.
		_ = json.Unmarshal(text, texts)
	}
	base, next := before[name], after[name]
	theirs, err := os.ReadFile(filepath.Join(oldDir, name))
	if err != nil || base == "" || next == "" {
		return "", false
	}
	users, taken := udiff.Lines(base, string(theirs)), 0
	for _, edit := range users {
		taken += edit.End - edit.Start
	}
	// A script of their own owes nothing to rocmup's.
	if taken > len(base)*3/4 || strings.ContainsRune(string(theirs), 0) {
		return string(theirs), true
	}
	edits, ok := udiff.Merge(users, udiff.Lines(base, next))
	merged, err = udiff.Apply(base, edits)
	return merged, ok && err == nil
}
