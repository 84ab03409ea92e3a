package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

func init() { register(selfCommand) }

func selfCommand(a *cli) *cobra.Command {
	command := &cobra.Command{
		Use:     "self COMMAND",
		GroupID: groupUpkeep,
		Short:   "Set up or remove rocmup itself",
		Long:    "Set up or remove rocmup itself. To upgrade it, run the newer install.sh.",
		Example: `  rocmup self setup
  rocmup self uninstall`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return usageError{fmt.Errorf("%s needs a command: setup or uninstall", command.Name())}
		},
	}
	command.AddCommand(selfSetupCommand(a), selfUninstallCommand(a))
	return command
}
