package testkit

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/creack/pty"

	"rocmup/testkit/tracer"
)

// Command prepares a program to run in the world. "rocmup" is the one in Bin.
func (w *World) Command(program string, args ...string) *exec.Cmd {
	if program == "rocmup" {
		program = filepath.Join(w.Bin, program)
	}
	argv, credential := append([]string{program}, args...), w.credential
	if credential != nil && (w.Root != nil || w.Devices != nil) {
		// The wrappers mount, so root is dropped inside them.
		argv, credential = AsNobody(argv...), nil
	}
	for _, wrap := range []Wrapper{w.Root, w.Devices} {
		if wrap != nil {
			argv = wrap(argv...)
		}
	}
	command := exec.Command(argv[0], argv[1:]...)
	command.Dir = w.WorkDir
	command.SysProcAttr = &syscall.SysProcAttr{Credential: credential}
	for name, value := range w.Env {
		command.Env = append(command.Env, name+"="+value)
	}
	return command
}

// Run runs a prepared command to its end.
func (w *World) Run(command *exec.Cmd) Result {
	w.T.Helper()
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		w.T.Fatalf("cannot run %s: %v", command, err)
	}
	return Result{t: w.T, command: command.String(), Stdout: stdout.String(), Stderr: stderr.String(),
		Status: command.ProcessState.ExitCode()}
}

// Exec runs a program in the world.
func (w *World) Exec(program string, args ...string) Result {
	w.T.Helper()
	return w.Run(w.Command(program, args...))
}

// Rocmup runs rocmup.
func (w *World) Rocmup(args ...string) Result {
	w.T.Helper()
	return w.Exec("rocmup", args...)
}

// Sh runs a script in sh, stopping at its first failure.
func (w *World) Sh(script string) Result {
	w.T.Helper()
	return w.Exec("/bin/sh", "-ec", script)
}

// Line runs rocmup with a command line that is split at white space.
func (w *World) Line(line string) Result {
	w.T.Helper()
	return w.Rocmup(strings.Fields(line)...)
}

// Do runs rocmup command lines in turn. Each must succeed.
func (w *World) Do(lines ...string) {
	w.T.Helper()
	for _, line := range lines {
		w.Line(line).OK()
	}
}

// InstallRuntimes installs the runtime profile of each version, which takes the fewest steps.
func (w *World) InstallRuntimes(versions ...string) {
	w.T.Helper()
	for _, version := range versions {
		w.Rocmup("install", version, "--profile", "runtime").OK()
	}
}

// NoGarbageCollection is for tests that run rocmup thousands of times on tiny releases. It saves CPU time.
func NoGarbageCollection(w *World) { w.Env["GOGC"] = "off" }

// LineInLittleMemory is Line with at most 400 MB of memory, on two cores.
func (w *World) LineInLittleMemory(line string) Result {
	w.T.Helper()
	NeedTools(w.T, "prlimit")
	return w.Sh("GOMAXPROCS=2 exec prlimit --data=400000000 rocmup " + line)
}

// StartWithDefaultSignals starts a command that SIGINT and SIGHUP can reach, even if the tests ignore them, as they do
// under nohup or in a shell's background job. A child inherits an ignored signal, but not a handler.
func StartWithDefaultSignals(command *exec.Cmd) error {
	handled := make(chan os.Signal, 1)
	signal.Notify(handled, syscall.SIGINT, syscall.SIGHUP)
	defer signal.Stop(handled)
	return command.Start()
}

// AtOnce runs rocmup command lines at the same time, and returns their results in the same order.
func (w *World) AtOnce(lines ...string) []Result {
	results := make([]Result, len(lines))
	var group sync.WaitGroup
	for i, line := range lines {
		group.Go(func() { results[i] = w.Line(line) })
	}
	group.Wait()
	return results
}

// Trace runs a rocmup command line, and lets judge decide the fate of each system call under Dir.
func (w *World) Trace(line string, judge func(tracer.Call) tracer.Verdict) tracer.Trace {
	w.T.Helper()
	trace, err := tracer.Run(w.Command("rocmup", strings.Fields(line)...), func(call tracer.Call) tracer.Verdict {
		if !call.IsUnder(w.Dir) {
			return tracer.Verdict{}
		}
		return judge(call)
	})
	w.Must(err)
	return trace
}

// TypeInto types lines into a program on a wide, dumb terminal, and returns the screen when the program has ended.
func (w *World) TypeInto(command *exec.Cmd, lines ...string) string {
	w.T.Helper()
	command.Env = append(command.Env, "TERM=dumb")
	return w.OnTerminal(command, 500, strings.Join(lines, "\n")+"\n")
}

// OnTerminal runs a program on a terminal of the given width, and returns all that appeared on it.
func (w *World) OnTerminal(command *exec.Cmd, columns uint16, input string) string {
	w.T.Helper()
	terminal, err := pty.StartWithSize(command, &pty.Winsize{Rows: 50, Cols: columns})
	w.Must(err)
	defer terminal.Close()
	defer time.AfterFunc(2*time.Minute, func() { _ = command.Process.Kill() }).Stop()
	_, err = io.WriteString(terminal, input)
	w.Must(err)
	screen, _ := io.ReadAll(terminal) // A terminal ends with EIO.
	if _ = command.Wait(); !command.ProcessState.Exited() {
		w.T.Fatalf("%s did not end:\n%s", command, screen)
	}
	return string(screen)
}
