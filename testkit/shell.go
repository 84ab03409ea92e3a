package testkit

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// HostileText must stay text wherever it goes. Run as code, it makes the file "ran".
const HostileText = "a  b'c\"d$HOME$(touch ran)`touch ran`;touch ran;!!\\e\n*[x]{y,z}#&~\té"

// Shell is a real shell that rocmup supports.
type Shell struct {
	// Name is the value for --shell.
	Name, Program string
	// Bare holds the flags that start it without start-up files.
	Bare []string
	// eval applies the output of `rocmup env ARGS`.
	eval string
}

// The shells.
var (
	Dash = Shell{"sh", "dash", nil, `eval "$(rocmup env ARGS)"`}
	Bash = Shell{"bash", "bash", []string{"--norc"}, `eval "$(rocmup env ARGS)"`}
	Zsh  = Shell{"zsh", "zsh", []string{"-f"}, `eval "$(rocmup env ARGS)"`}
	Fish = Shell{"fish", "fish", []string{"--no-config"}, `rocmup env ARGS | source`}
	Tcsh = Shell{"csh", "tcsh", []string{"-f"}, "eval \"`rocmup env ARGS`\""}
)

// InEveryShell runs a test once for each shell. It marks t as parallel.
func InEveryShell(t *testing.T, test func(*testing.T, Shell)) {
	t.Parallel()
	for _, shell := range []Shell{Dash, Bash, Zsh, Fish, Tcsh} {
		t.Run(shell.Name, func(t *testing.T) {
			t.Parallel()
			NeedTools(t, shell.Program)
			test(t, shell)
		})
	}
}

// Env returns the line that applies `rocmup env` with the arguments.
func (s Shell) Env(args string) string {
	return strings.ReplaceAll(s.eval, "ARGS", args+" --shell "+s.Name)
}

// Script runs lines as a script.
func (s Shell) Script(w *World, lines ...string) Result {
	w.T.Helper()
	script := w.Write("script", strings.Join(lines, "\n")+"\n")
	return w.Exec(s.Program, slices.Concat(s.Bare, []string{script})...)
}

// Interactive prepares the shell for TypeInto.
func (s Shell) Interactive(w *World) *exec.Cmd {
	return w.Command(s.Program, slices.Concat(s.Bare, []string{"-i"})...)
}

// ReadVariables reads a file that `env -0` wrote, without the variable _ that shells keep for themselves.
func (w *World) ReadVariables(path string) map[string]string {
	w.T.Helper()
	variables := map[string]string{}
	for entry := range strings.SplitSeq(w.Read(path), "\x00") {
		if name, value, ok := strings.Cut(entry, "="); ok && name != "_" {
			variables[name] = value
		}
	}
	return variables
}
