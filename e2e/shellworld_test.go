package e2e

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"rocmup/internal/home"
	"rocmup/internal/store"
	"rocmup/internal/testkit"
	"rocmup/internal/toolchain"
	"rocmup/internal/version"
)

// hostileText must stay text wherever it goes. Run as code, it makes the file "ran".
const hostileText = "a  b'c\"d$HOME$(touch ran)`touch ran`;touch ran;!!\\e\n*[x]{y,z}#&~\té"

// scriptedWorld has the toolchains 2.10.0, which is the default, and 3.1.0. Their
// commands are scripts that say whose they are; only 3.1.0 has rocgdb.
func scriptedWorld(t *testing.T) *testkit.World {
	t.Helper()
	w := testkit.NewWorld(t)
	addScriptedToolchain(w, "2.10.0", "gfx900")
	addScriptedToolchain(w, "3.1.0", "gfx906", "rocgdb")
	return w
}

func addScriptedToolchain(w *testkit.World, name, target string, moreCommands ...string) {
	w.T.Helper()
	dir := filepath.Join(w.Dir, "linked", name)
	commands := map[string]string{}
	for _, command := range append(moreCommands, "hipcc") {
		commands[command] = "bin/" + command
		w.Write(dir+"/bin/"+command, "#!/bin/sh\necho \"${0##*/} of "+name+" in $ROCM_PATH\"\n")
	}
	commands["rocexec"] = "bin/rocexec"
	w.Write(dir+"/bin/rocexec", "#!/bin/sh\nexec \"$@\"\n")
	change, err := store.Open(home.Home{Dir: w.Home}, store.Options{Shim: filepath.Join(w.Bin, "rocmup-shim")}).Begin(w.T.Context(), "link "+name)
	if err != nil {
		w.T.Fatal(err)
	}
	defer change.Close()
	if len(change.State().Toolchains) == 0 {
		change.SetDefault(name)
	}
	change.Put(toolchain.Toolchain{Name: name, Version: version.MustParse(name), Source: toolchain.Linked, LinkedDir: dir, Layout: toolchain.Layout{
		Commands:      commands,
		SearchPaths:   map[string][]string{"PATH": {"bin"}, "LD_LIBRARY_PATH": {"lib"}, "CMAKE_PREFIX_PATH": {"."}},
		PathVariables: map[string]string{"ROCM_PATH": ".", "ROCM_HOME": "."},
		Variables:     map[string]string{"HCC_AMDGPU_TARGET": target},
	}})
	// Commit copies the shim. A fork meanwhile would make running it fail with ETXTBSY.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := change.Commit(); err != nil {
		w.T.Fatal(err)
	}
}

// saidBy is what a scripted hipcc prints under its own toolchain's variables.
func saidBy(w *testkit.World, name string) string {
	return "hipcc of " + name + " in " + w.Home + "/toolchains/" + name + "\n"
}

// A dialect is a real shell, and how its users say things.
type dialect struct {
	name, program string
	// bare starts it without start-up files.
	bare []string
	// eval applies `rocmup env` with the arguments that stand for ARGS.
	eval string
}

var dialects = []dialect{
	{"sh", "dash", nil, `eval "$(rocmup env ARGS)"`},
	{"bash", "bash", []string{"--norc"}, `eval "$(rocmup env ARGS)"`},
	{"zsh", "zsh", []string{"-f"}, `eval "$(rocmup env ARGS)"`},
	{"fish", "fish", []string{"--no-config"}, `rocmup env ARGS | source`},
	{"csh", "tcsh", []string{"-f"}, "eval \"`rocmup env ARGS`\""},
}

func (d dialect) env(args string) string {
	return strings.ReplaceAll(d.eval, "ARGS", args+" --shell "+d.name)
}

func (d dialect) script(w *testkit.World, lines ...string) testkit.Result {
	w.T.Helper()
	return w.Exec(d.program, append(d.bare, w.Write("script", strings.Join(lines, "\n")+"\n"))...)
}

func inEveryShell(t *testing.T, test func(*testing.T, dialect)) {
	t.Parallel()
	for _, d := range dialects {
		t.Run(d.name, func(t *testing.T) {
			t.Parallel()
			testkit.NeedTools(t, d.program)
			test(t, d)
		})
	}
}

// typeInto gives lines to a program on a terminal, and returns the screen when it has ended.
func typeInto(w *testkit.World, command *exec.Cmd, lines ...string) string {
	w.T.Helper()
	command.Env = append(command.Env, "TERM=dumb")
	terminal, err := pty.StartWithSize(command, &pty.Winsize{Rows: 50, Cols: 500})
	if err != nil {
		w.T.Fatal(err)
	}
	defer terminal.Close()
	defer time.AfterFunc(2*time.Minute, func() { _ = command.Process.Kill() }).Stop()
	if _, err := io.WriteString(terminal, strings.Join(lines, "\n")+"\n"); err != nil {
		w.T.Fatal(err)
	}
	screen, _ := io.ReadAll(terminal) // A terminal ends with EIO.
	if _ = command.Wait(); !command.ProcessState.Exited() {
		w.T.Fatalf("%s did not end:\n%s", command, screen)
	}
	return string(screen)
}

// textOf reads a file; a relative path is under the world's $HOME.
func textOf(w *testkit.World, path string) string {
	w.T.Helper()
	if !filepath.IsAbs(path) {
		path = filepath.Join(w.Dir, path)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		w.T.Fatal(err)
	}
	return string(text)
}

// dumpedVariables reads what `env -0` printed, less what shells keep for themselves.
func dumpedVariables(dump string) map[string]string {
	variables := map[string]string{}
	for entry := range strings.SplitSeq(dump, "\x00") {
		if name, value, ok := strings.Cut(entry, "="); ok && name != "_" {
			variables[name] = value
		}
	}
	return variables
}
