package wheels

import (
	"embed"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"rocmup/machine/python"
)

//go:embed scripts
var scripts embed.FS

// script returns one of the embedded scripts, with the environment's paths in it.
func (d Destination) script(name string) string {
	text, _ := scripts.ReadFile("scripts/" + name) // The names are literals, which the tests run.
	// A URL has no character that any of the shells treats specially between single quotes, but for these two.
	guard := strings.NewReplacer("'", "%27", "!", "%21").Replace(d.GuardURL())
	return strings.ReplaceAll(string(text), "@GUARD@", guard)
}

const (
	blockStart = "# rocmup: begin"
	blockEnd   = "# rocmup: end"
	// liftInShell goes at the start of the function deactivate.
	liftInShell = "    ! command -v _rocmup_lift >/dev/null 2>&1 || _rocmup_lift # rocmup"
)

var (
	earlierBlock       = regexp.MustCompile(`(?s)\n` + blockStart + `.*` + blockEnd + `\n`)
	deactivateFunction = regexp.MustCompile(`(?m)^deactivate *\(\) *\{ *$`)
)

// attachToShells has the scripts that activate the environment set the variables of the guard, and unset them again.
func (d Destination) attachToShells() (err error) {
	if d.read().Kind == python.Conda {
		hook := func(path string) string { return filepath.Join(d.Dir, "etc", "conda", path) }
		return errors.Join(
			replaceFile(hook("activate.d/rocmup.sh"), d.script("activate.sh")),
			replaceFile(hook("deactivate.d/rocmup.sh"), strings.TrimSpace(liftInShell)+"\n"),
			replaceFile(hook("activate.d/rocmup.fish"), d.script("activate.fish")))
	}
	for name, script := range map[string]string{"activate": "activate.sh", "activate.fish": "activate.fish",
		"activate.csh": "activate.csh"} {
		path := filepath.Join(d.Dir, "bin", name)
		content, readErr := os.ReadFile(path)
		if errors.Is(readErr, os.ErrNotExist) {
			continue
		}
		if readErr != nil {
			return readErr
		}
		text := earlierBlock.ReplaceAllLiteralString(string(content), "")
		if name == "activate" && !strings.Contains(text, liftInShell) {
			text = deactivateFunction.ReplaceAllString(text, "$0\n"+liftInShell)
		}
		err = errors.Join(err, replaceFile(path, text+"\n"+blockStart+"\n"+d.script(script)+blockEnd+"\n"))
	}
	return err
}
