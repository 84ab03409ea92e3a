package main

import (
	"errors"

	"github.com/spf13/cobra"

	"rocmup/internal/progress"
	"rocmup/internal/store"
	"rocmup/internal/toolchain"
)

func init() { register(uninstallCommand) }

func uninstallCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "uninstall VERSION",
		GroupID: groupInstall,
		Short:   "Remove a toolchain",
		Long: `Remove a toolchain. If it was the default, the default becomes "system".

Its files stay until "rocmup gc", so that "rocmup rollback" can bring it back.
A linked directory is only forgotten, and never deleted.`,
		Example: `  rocmup uninstall 6.2
  rocmup uninstall 5.2.3-debian && rocmup gc`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeToolchain,
		RunE: func(command *cobra.Command, args []string) error {
			if args[0] == toolchain.System {
				return errors.New("cannot uninstall \"system\": it stands for whatever ROCm the machine has without rocmup\n\trun: rocmup list")
			}
			s, err := a.store()
			if err != nil {
				return err
			}
			done, err := s.Uninstall(command.Context(), args[0])
			if err != nil {
				return err
			}
			a.sayUninstalled(done)
			return nil
		},
	}
}

func (a *app) sayUninstalled(done store.Uninstalled) {
	a.say("Uninstalled %s.\n\tto bring it back, run: rocmup rollback", done.Toolchain.Name)
	if done.WasDefault {
		a.say("It was the default, which is now %s.", toolchain.System)
	}
	switch {
	case done.Toolchain.LinkedDir != "":
		a.say("%s was only linked, and is untouched.", done.Toolchain.LinkedDir)
	case done.Garbage != nil:
		for _, tree := range done.Garbage.Spared {
			a.say("warning: %s", sparedText(tree))
		}
		a.say("Its files stay until gc, which would free %s.\n\trun: rocmup gc", progress.Bytes(done.Garbage.Bytes))
	}
}
