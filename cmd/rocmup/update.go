package main

import (
	"errors"

	"github.com/spf13/cobra"

	"rocmup/internal/toolchain"
)

func init() { register(updateCommand) }

func updateCommand(a *app) *cobra.Command {
	var network networkFlags
	command := &cobra.Command{
		Use:     "update [VERSION]",
		GroupID: groupInstall,
		Short:   "Install the newest patch of a toolchain's series",
		Long: `Install the newest patch of a toolchain's series, from the same source and with
the same components and GPUs. If the toolchain was the default, the new patch is
now. The old one stays installed, and "rocmup rollback" undoes it all.

With no VERSION it updates the toolchain that applies here. Where there is no
newer patch, it takes the packages that the source has rebuilt since.`,
		Example: `  rocmup update
  rocmup update 6.2`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeToolchain,
		RunE: func(command *cobra.Command, args []string) error {
			old, err := a.toolchainToUpdate(args)
			if err != nil {
				return err
			}
			in, err := a.installer(network)
			if err != nil {
				return err
			}
			defer in.Close()
			outcome, err := in.Update(command.Context(), old.Name)
			if err != nil {
				return err
			}
			if !outcome.Changed && outcome.Toolchain.Name == old.Name && !a.json {
				a.say("%s is up to date.", old.Name)
				return nil
			}
			return a.reportOutcome("Updated "+old.Name+" to", outcome)
		},
	}
	network.add(command)
	a.jsonFlag(command)
	return command
}

func (a *app) toolchainToUpdate(args []string) (toolchain.Toolchain, error) {
	if len(args) > 0 {
		_, state, err := a.state()
		if err != nil {
			return toolchain.Toolchain{}, err
		}
		return state.Find(args[0])
	}
	choice, err := a.selected()
	if err == nil && choice.Toolchain.Name == toolchain.System {
		err = errors.New("no toolchain applies here, so there is none to update\n\tname one from: rocmup list")
	}
	return choice.Toolchain, err
}
