package wheels

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"rocmup/internal/set"
)

// redirections are the variables that would send packages to another place, or fetch another build of them.
var redirections = []string{"PIP_USER", "PIP_TARGET", "PIP_PREFIX", "PIP_ROOT", "PIP_PYTHON", "PYTHONPATH", "UV_TORCH_BACKEND"}

// stopTime is how long a tool may clean up after Ctrl-C. It leaves time to say what state the environment is in.
const stopTime = 300 * time.Millisecond

func (in Installation) command(ctx context.Context, argv []string) *exec.Cmd {
	command := exec.CommandContext(ctx, argv[0], argv[1:]...)
	command.Env = in.Environ
	command.Cancel = func() error { return command.Process.Signal(os.Interrupt) }
	command.WaitDelay = stopTime
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return command
}

func (in Installation) run(ctx context.Context, argv []string, variables ...string) error {
	command := in.command(ctx, argv)
	command.Env = append(in.toolEnviron(), variables...)
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, in.Output, in.Output
	if err := command.Run(); ctx.Err() == nil {
		return err
	}
	return errors.New("it was interrupted")
}

// toolEnviron is the user's variables without the redirections, and without the guard of another, active environment.
func (in Installation) toolEnviron() (environ []string) {
	guard := strings.TrimPrefix(in.GuardFile(), in.Dir)
	for _, entry := range in.Environ {
		name, value, _ := strings.Cut(entry, "=")
		if name == "UV_CONSTRAINT" || name == "PIP_CONSTRAINT" {
			own := set.Filter(strings.Fields(value), func(file string) bool { return !strings.HasSuffix(file, guard) })
			if len(own) > 0 {
				environ = append(environ, name+"="+strings.Join(own, " "))
			}
		} else if !slices.Contains(redirections, name) {
			environ = append(environ, entry)
		}
	}
	return environ
}
