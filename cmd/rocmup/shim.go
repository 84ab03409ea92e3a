package main

import (
	"os/signal"

	"github.com/spf13/cobra"

	"rocmup/shims"
)

func init() { register(shimCommand) }

// shimCommand is where rocmup-shim turns for a pin that is a constraint.
func shimCommand(a *cli) *cobra.Command {
	return &cobra.Command{
		Use:                "shim COMMAND...",
		Short:              "Run a command as its shim would",
		Hidden:             true,
		DisableFlagParsing: true,
		Args:               cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			signal.Reset()
			return a.startStatus(shims.Exec(args, a.Environ))
		},
	}
}
