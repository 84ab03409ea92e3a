package main

import (
	"os"

	"github.com/spf13/cobra"

	"rocmup/shims/startup"
)

func selfSetupCommand(a *cli) *cobra.Command {
	var noModifyPath bool
	command := &cobra.Command{
		Use:   "setup",
		Short: "Make new shells find rocmup and follow its toolchains",
		Long: `Add one line to the start-up file of $SHELL, unless it is there. That line sets
PATH, follows pins, and completes rocmup's commands in bash, zsh and fish. It
prints the command that sets up a shell that is already open.

install.sh runs this. Run it yourself after installing rocmup from a .deb or an
.rpm, or to use a home that someone else keeps.`,
		Example: `  rocmup self setup
  SHELL=fish rocmup self setup`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			h, err := a.Home()
			if err != nil {
				return err
			}
			program, err := os.Executable()
			if err == nil {
				err = startup.WriteScripts(h, program, func(shell string) string {
					return completionScript(command.Root(), shell)
				})
			}
			if err != nil {
				return err
			}
			shell := startup.Detect(h, a.Getenv)
			if noModifyPath || len(shell.Files) == 0 {
				shell.Files = nil
				a.Say("No start-up file was changed. To set up new shells, add this to yours: %s", shell.Command())
			}
			for _, path := range shell.Files {
				switch changed, err := shell.Add(path); {
				case err != nil:
					a.Say("warning: cannot edit a start-up file: %v\n\tadd this to it yourself: %s", err, shell.Command())
				case changed:
					a.Say("Added rocmup's line to %s.", path)
				default:
					a.Say("%s has rocmup's line already.", path)
				}
			}
			a.print("%s", shell.Command())
			return nil
		},
	}
	command.Flags().BoolVar(&noModifyPath, "no-modify-path", false, "leave start-up files alone")
	return command
}
