package main

import (
	"errors"

	"golang.org/x/term"

	"rocmup/shims"
)

// startStatus reports a command that did not start, with the status that a shell would give.
func (a *cli) startStatus(err error) error {
	if failure, ok := errors.AsType[*shims.StartError](err); ok {
		a.Say("rocmup: %v", failure)
		return exitStatus(failure.Status)
	}
	return err
}

func isTerminal(stream any) bool {
	file, ok := stream.(interface{ Fd() uintptr })
	return ok && term.IsTerminal(int(file.Fd()))
}
