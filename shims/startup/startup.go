// Package startup makes new shells find rocmup: it writes a script for each
// syntax into the home, and one line that reads it into the user's start-up file.
package startup

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"rocmup/home"
	"rocmup/internal/fault"
)

// A syntax's templates take paths unquoted: home.CheckDir has passed them.
type syntax struct{ file, script, line, source string }

var (
	posix = syntax{
		file: "env",
		script: "export ROCMUP_HOME=\"${ROCMUP_HOME:-%s}\"\neval \"$(%s env --startup --shell sh)\"\n" + `case $- in *i*)
	if [ -n "${BASH_VERSION-}" ]; then . %[1]s/completion.bash
	elif [ -n "${ZSH_VERSION-}" ] && command -v compdef >/dev/null; then . %[1]s/completion.zsh
	fi
esac
`,
		line:   "if [ -f %s ]; then . %[1]s; fi",
		source: ".",
	}
	fish = syntax{
		file: "env.fish",
		script: "set -q ROCMUP_HOME; or set -gx ROCMUP_HOME %s\n%s env --startup --shell fish | source\n" +
			"if status is-interactive; source %[1]s/completion.fish; end\n",
		line:   "if test -f %s; source %[1]s; end",
		source: "source",
	}
	csh = syntax{
		file:   "env.csh",
		script: "if ( ! $?ROCMUP_HOME ) setenv ROCMUP_HOME %s\neval \"`%s env --startup --shell csh`\"\n",
		line:   "if ( -f %s ) source %[1]s",
		source: "source",
	}
	syntaxes = []syntax{posix, fish, csh}
)

// Scripts lists the files that WriteScripts makes, relative to the home.
func Scripts() (names []string) {
	for _, s := range syntaxes {
		names = append(names, s.file)
	}
	for _, shell := range CompletedShells {
		names = append(names, completionFile(shell))
	}
	return names
}

// CompletedShells are the shells that get a completion script.
var CompletedShells = []string{"bash", "zsh", "fish"}

func completionFile(shell string) string { return "completion." + shell }

// WriteScripts writes the scripts that set a shell up with the rocmup at program, and those that completion gives.
func WriteScripts(h home.Home, program string, completion func(shell string) string) error {
	if err := h.CheckOwner(); err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(h.Dir, posix.file)); h.IsReadOnly() {
		if err != nil {
			return fault.Errorf("cannot set up a shell: %s has no start-up scripts, and you cannot write it", h.Dir).
				Next("ask its owner to run: rocmup self setup --no-modify-path")
		}
		return nil
	}
	copied := filepath.Join(h.Bin(), "rocmup")
	if _, err := os.Stat(copied); err == nil && h.NeedsCopyOf(program) {
		program = copied
	}
	if home.CheckDir(program) != nil {
		return fault.Errorf("cannot name %q in a start-up file: its path has white space or shell characters", program).
			Next("run: ./install.sh")
	}
	err := os.MkdirAll(h.Dir, 0o777)
	write := func(name, text string) {
		if err == nil {
			// Like the rest of the home, they are for whoever may enter it.
			err = renameio.WriteFile(filepath.Join(h.Dir, name), []byte(text), 0o644, renameio.WithTempDir(h.Dir),
				renameio.IgnoreUmask())
		}
	}
	for _, shell := range CompletedShells {
		write(completionFile(shell), completion(shell))
	}
	for _, s := range syntaxes {
		write(s.file, "# Written by rocmup self setup. Edits will be lost.\n"+fmt.Sprintf(s.script, h.Dir, program))
	}
	if err != nil {
		return fmt.Errorf("cannot write the start-up scripts: %w", err)
	}
	return nil
}

// Shell is the user's shell, as $SHELL names it.
type Shell struct {
	// Files are those that it reads on starting.
	Files  []string
	syntax syntax
	script string
}

// Detect finds the user's shell.
func Detect(h home.Home, getenv func(string) string) Shell {
	at := locate(getenv)
	shell := Shell{Files: []string{at.profile}, syntax: posix}
	switch filepath.Base(getenv("SHELL")) {
	case "bash":
		// Bash alone has no file that both login shells and other shells read.
		shell.Files = []string{at.bashrc, firstExisting(at.bashProfile, at.bashLogin, at.profile)}
	case "zsh":
		shell.Files = []string{at.zshrc}
	case "fish":
		shell = Shell{Files: []string{at.fish}, syntax: fish}
	case "tcsh":
		shell = Shell{Files: []string{firstExisting(at.tcshrc, at.cshrc)}, syntax: csh}
	case "csh":
		shell = Shell{Files: []string{at.cshrc}, syntax: csh}
	}
	if getenv("HOME") == "" {
		shell.Files = nil
	}
	shell.script = filepath.Join(h.Dir, shell.syntax.file)
	return shell
}

// Command is what sets up a shell that is already running.
func (s Shell) Command() string { return s.syntax.source + " " + s.script }

type locations struct{ profile, bashrc, bashProfile, bashLogin, zshrc, fish, tcshrc, cshrc string }

func locate(getenv func(string) string) locations {
	under := func(name string) string { return filepath.Join(getenv("HOME"), name) }
	return locations{
		profile:     under(".profile"),
		bashrc:      under(".bashrc"),
		bashProfile: under(".bash_profile"),
		bashLogin:   under(".bash_login"),
		zshrc:       filepath.Join(cmp.Or(getenv("ZDOTDIR"), getenv("HOME")), ".zshrc"),
		fish:        filepath.Join(cmp.Or(getenv("XDG_CONFIG_HOME"), under(".config")), "fish", "config.fish"),
		tcshrc:      under(".tcshrc"),
		cshrc:       under(".cshrc"),
	}
}

// firstExisting is the file that a shell reads of several, or else the last.
func firstExisting(paths ...string) string {
	for _, path := range paths {
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return paths[len(paths)-1]
}

// The line ends in one of these. The second lets Remove delete a file that Add made.
const (
	mark        = " # set up by rocmup"
	markNewFile = mark + ", which made this file"
)

// Add puts the shell's line into a start-up file, in place of another home's.
func (s Shell) Add(path string) (changed bool, err error) {
	line := fmt.Sprintf(s.syntax.line, s.script)
	lines, err := readLines(path)
	switch at := slices.IndexFunc(lines, isOurs); {
	case errors.Is(err, fs.ErrNotExist):
		lines = []string{line + markNewFile + "\n"}
	case err != nil:
		return false, err
	case at >= 0 && strings.Contains(lines[at], line):
		return false, nil
	case at >= 0:
		_, ending, _ := strings.Cut(lines[at], mark)
		lines[at] = line + mark + ending
	case len(lines) > 0 && !strings.HasSuffix(lines[len(lines)-1], "\n"):
		lines = append(lines, "\n"+line+mark+"\n")
	default:
		lines = append(lines, line+mark+"\n")
	}
	return true, writeLines(path, lines)
}

// Remove takes this home's line out of every shell's start-up files, and
// returns those that had it.
func Remove(h home.Home, getenv func(string) string) (changed []string, err error) {
	at := locate(getenv)
	for _, path := range []string{at.profile, at.bashrc, at.bashProfile, at.bashLogin, at.zshrc, at.fish, at.tcshrc, at.cshrc} {
		lines, _ := readLines(path) // No shell has read a file that cannot be read.
		kept := slices.DeleteFunc(slices.Clone(lines), func(line string) bool {
			return isOurs(line) && strings.Contains(line, " "+filepath.Join(h.Dir, posix.file))
		})
		var failure error
		switch {
		case len(kept) == len(lines):
			continue
		case len(kept) == 0 && strings.Contains(lines[0], markNewFile):
			failure = os.Remove(path)
		default:
			failure = writeLines(path, kept)
		}
		if err = errors.Join(err, failure); failure == nil {
			changed = append(changed, path)
		}
	}
	return changed, err
}

func isOurs(line string) bool { return strings.Contains(line, mark) }

func readLines(path string) ([]string, error) {
	text, err := os.ReadFile(path)
	return slices.Collect(strings.Lines(string(text))), err
}

// writeLines replaces a file whole, so that a full disk cannot cut it short. A
// link, as dotfile managers make, stays a link.
func writeLines(path string, lines []string) error {
	if real, err := filepath.EvalSymlinks(path); err == nil {
		path = real
	}
	// A rename would get past a file that its owner has made read-only.
	probe, err := os.OpenFile(path, os.O_WRONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		err = os.MkdirAll(filepath.Dir(path), 0o777)
	} else if err == nil {
		err = probe.Close()
	}
	if err != nil {
		return err
	}
	return renameio.WriteFile(path, []byte(strings.Join(lines, "")), 0o666, renameio.WithTempDir(filepath.Dir(path)))
}
