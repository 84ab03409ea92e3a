package main

import (
	"github.com/spf13/cobra"
)

// release is set by the release build.
var release = "0.1.0"

// The groups of the help page.
const (
	groupInstall = "install"
	groupSwitch  = "switch"
	groupInspect = "inspect"
	groupProject = "project"
	groupUpkeep  = "upkeep"
)

// commands is filled by each command's file, through register.
var commands []func(*cli) *cobra.Command

func register(command func(*cli) *cobra.Command) { commands = append(commands, command) }

func newRoot(a *cli) *cobra.Command {
	root := &cobra.Command{
		Use:   "rocmup",
		Short: "Install, switch and diagnose ROCm releases without root",
		Long: `rocmup installs ROCm releases side by side in a directory of your own,
checks one before it switches to it, and rolls any change back.`,
		Example: `  rocmup install 6.4
  rocmup doctor
  rocmup use 6.4
  rocmup rollback`,
		Version:       release,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(a.Stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.Stderr)
	root.AddGroup(
		&cobra.Group{ID: groupInstall, Title: "Install:"},
		&cobra.Group{ID: groupSwitch, Title: "Switch:"},
		&cobra.Group{ID: groupInspect, Title: "Inspect:"},
		&cobra.Group{ID: groupProject, Title: "Projects and clusters:"},
		&cobra.Group{ID: groupUpkeep, Title: "Upkeep:"},
	)
	for _, command := range commands {
		root.AddCommand(command(a))
	}
	root.InitDefaultHelpCmd()
	markStart(a, root)
	addUsageChecks(root)
	return root
}

// markStart notes when a command's body begins. Cobra gives its own errors no
// type, so that is how wrong usage is told from failure.
func markStart(a *cli, command *cobra.Command) {
	if body := command.RunE; body != nil {
		command.RunE = func(command *cobra.Command, args []string) error {
			a.started = true
			return body(command, args)
		}
	}
	for _, child := range command.Commands() {
		markStart(a, child)
	}
}
