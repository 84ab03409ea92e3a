package app

import (
	"context"
	"os/exec"
	"os/signal"

	"rocmup/app/runpath"
	"rocmup/internal/fault"
	"rocmup/rocm"
	"rocmup/shims"
	"rocmup/shims/optrocm"
)

// CommandUnder prepares argv to run under a toolchain, on the session's streams.
func (s *Session) CommandUnder(ctx context.Context, t rocm.Toolchain, argv []string) (*exec.Cmd, error) {
	found, err := s.findCommand(t, argv)
	if err != nil {
		return nil, err
	}
	command := exec.CommandContext(ctx, found.Path, found.Args[1:]...)
	command.Env = found.Env
	command.Stdin, command.Stdout, command.Stderr = s.Stdin, s.Stdout, s.Stderr
	return command, nil
}

// Run replaces this process with argv under a toolchain. With optROCm, the command runs in a child that sees the
// toolchain at /opt/rocm, and Run returns its status.
func (s *Session) Run(t rocm.Toolchain, argv []string, optROCm bool) (status int, err error) {
	// A signal that was ignored when rocmup started, as under nohup, stays so for the command.
	signal.Reset()
	if optROCm && t.Name != rocm.System {
		if !optrocm.IsInside(s.Getenv) {
			if status, err = optrocm.Restart(s.Environ); err != nil {
				return 0, fault.Wrap(err).Next("without --opt-rocm, the command finds ROCm through ROCM_PATH")
			}
			return status, nil
		}
		if s.Environ, err = optrocm.Mount(t.Prefix, s.Environ); err != nil {
			return 0, err
		}
	}
	found, err := s.findCommand(t, argv)
	if err != nil {
		return 0, err
	}
	return 0, found.Exec()
}

func (s *Session) findCommand(t rocm.Toolchain, argv []string) (shims.Command, error) {
	in, err := s.Installed()
	if err != nil {
		return shims.Command{}, err
	}
	found, err := in.Command(s.Environ, t, argv)
	if err != nil {
		return found, err
	}
	if library, other := runpath.FromOtherToolchain(in.Home, t, found.Path, found.Env); library != "" {
		s.Say("warning: %s has no %s, so %s takes that of %s, which built it\n\tto try %[1]s, build the program with it",
			t.Name, library, found.Path, other)
	}
	return found, nil
}
