package main

import (
	"context"
	"errors"
	"os"
	"os/exec"

	"golang.org/x/term"

	"rocmup/rocm"
	"rocmup/shims"
)

func (a *cli) installed() (shims.Installed, error) {
	h, state, err := a.state()
	return shims.Installed{Home: h, State: state}, err
}

// selected returns the toolchain that applies in the working directory.
func (a *cli) selected() (shims.Choice, error) {
	in, err := a.installed()
	if err != nil {
		return shims.Choice{}, err
	}
	return in.Select(workingDir(), a.getenv)
}

// workingDir is empty in a directory that has been deleted, which has no pin.
func workingDir() string {
	dir, _ := os.Getwd()
	return dir
}

// commandUnder prepares argv to run under a toolchain, on this process's streams.
func (a *cli) commandUnder(ctx context.Context, t rocm.Toolchain, argv []string) (*exec.Cmd, error) {
	in, err := a.installed()
	if err != nil {
		return nil, err
	}
	found, err := in.Command(a.environ, t, argv)
	if err != nil {
		return nil, err
	}
	a.warnOfOtherToolchains(in.Home, t, found.Path, found.Env)
	command := exec.CommandContext(ctx, found.Path, found.Args[1:]...)
	command.Env = found.Env
	command.Stdin, command.Stdout, command.Stderr = a.stdin, a.stdout.file, a.stderr
	return command, nil
}

// startStatus reports a command that did not start, with the status that a shell would give.
func (a *cli) startStatus(err error) error {
	if failure, ok := errors.AsType[*shims.StartError](err); ok {
		a.say("rocmup: %v", failure)
		return exitStatus(failure.Status)
	}
	return err
}

func isTerminal(stream any) bool {
	file, ok := stream.(interface{ Fd() uintptr })
	return ok && term.IsTerminal(int(file.Fd()))
}
