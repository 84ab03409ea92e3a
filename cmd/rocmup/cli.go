package main

import (
	"github.com/spf13/cobra"

	"rocmup/app"
)

// cli is the process as a command sees it.
type cli struct {
	*app.Session
	stdout *output

	// started is set once the command line has been accepted.
	started bool
	json    bool
}

func (a *cli) jsonFlag(command *cobra.Command) {
	command.Flags().BoolVar(&a.json, "json", false, "print the result as JSON")
}

func (a *cli) sysrootFlag(command *cobra.Command) {
	command.Flags().StringVar(&a.Sysroot, "sysroot", "", "work for the machine recorded in `DIR`, not this one")
}
