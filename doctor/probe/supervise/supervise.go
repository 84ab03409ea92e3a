// Package supervise runs a program that may crash or hang, and leaves no process of it behind.
package supervise

import (
	"context"
	"errors"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"

	"rocmup/machine/host"
)

const (
	// maxOutput keeps a program that prints without end from filling memory.
	maxOutput = 64 << 10
	// grace is how long a killed program may take to go. One stuck in the driver never does.
	grace = time.Second
	// maxSweeps bounds the race with a program that keeps forking.
	maxSweeps = 20
)

// Command is a program to run.
type Command struct {
	Path      string
	Args, Env []string
	// Dir is made for these runs alone. It is also their TMPDIR, by which their children are known.
	Dir     string
	Timeout time.Duration
}

// Outcome is how a program ended.
type Outcome struct {
	// Output is the start of both streams.
	Output string
	Hung   bool
	// Signal is what killed it, or a child of its script. Else Status is its exit status.
	Signal syscall.Signal
	Status int
}

// Run fails only if the program cannot be started, or if ctx ends.
func Run(ctx context.Context, c Command) (Outcome, error) {
	var output headWriter
	command := exec.Command(c.Path, c.Args...)
	command.Dir, command.Stdout, command.Stderr = c.Dir, &output, &output
	command.Env = slices.Concat(c.Env, []string{"TMPDIR=" + c.Dir})
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	// A child that keeps the streams open is not waited for.
	command.WaitDelay = grace / 5
	if err := command.Start(); err != nil {
		return Outcome{}, err
	}
	ended := make(chan error, 1)
	go func() { ended <- command.Wait() }()
	select {
	case err := <-ended:
		sweep(command.Process.Pid, c.Dir)
		return outcomeOf(err, output.String()), nil
	case <-ctx.Done():
	case <-time.After(c.Timeout):
	}
	sweep(command.Process.Pid, c.Dir)
	select {
	case <-ended:
	case <-time.After(grace):
	}
	return Outcome{Hung: true, Output: output.String()}, ctx.Err()
}

// sweep kills a process group, and then the children that have left it.
func sweep(group int, dir string) {
	_ = syscall.Kill(-group, syscall.SIGKILL) // The group may be empty by now.
	for range maxSweeps {
		strays := host.Local().ProcessesWith("TMPDIR=" + dir)
		if len(strays) == 0 {
			return
		}
		for _, pid := range strays {
			_ = syscall.Kill(pid, syscall.SIGKILL) // It may have ended since.
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func outcomeOf(err error, output string) Outcome {
	const shellSignalBase, lastSignal = 128, 31
	outcome := Outcome{Output: output}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		outcome.Status = exit.ExitCode()
		if status := exit.Sys().(syscall.WaitStatus); status.Signaled() {
			outcome.Signal = status.Signal()
		} else if signal := outcome.Status - shellSignalBase; signal > 0 && signal <= lastSignal {
			outcome.Signal = syscall.Signal(signal)
		}
	}
	return outcome
}

// headWriter keeps the start of what is written to it.
type headWriter struct {
	mutex sync.Mutex
	head  []byte
}

func (w *headWriter) Write(data []byte) (int, error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.head = append(w.head, data[:min(len(data), maxOutput-len(w.head))]...)
	return len(data), nil
}

func (w *headWriter) String() string {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return string(w.head)
}
