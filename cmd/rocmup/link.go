package main

import (
	"github.com/spf13/cobra"

	"rocmup/internal/version"
)

func init() { register(linkCommand) }

func linkCommand(a *app) *cobra.Command {
	var versionFlag string
	command := &cobra.Command{
		Use:     "link NAME DIR",
		GroupID: groupInstall,
		Short:   "Adopt a ROCm that is already on this machine",
		Long: `Make DIR a toolchain called NAME: a tree under /opt, a source build or a conda
prefix. rocmup never writes to it or deletes it; "rocmup uninstall NAME" only
forgets it. Link it again after it has gained commands.

Its version is read from the tree where that says, else given with --version.`,
		Example: `  rocmup link vendor /opt/rocm-6.2.4
  rocmup link nightly ~/build/rocm --version 7.2`,
		Args: cobra.ExactArgs(2),
		RunE: func(command *cobra.Command, args []string) (err error) {
			var release version.Version
			if versionFlag != "" {
				if release, err = version.Parse(versionFlag); err != nil {
					return usageError{err}
				}
			}
			in, err := a.installer(networkFlags{})
			if err != nil {
				return err
			}
			defer in.Close()
			outcome, err := in.Link(command.Context(), args[0], args[1], release)
			if err != nil {
				return err
			}
			if outcome.Toolchain.Version.IsZero() {
				a.say("warning: the tree does not say which ROCm it is, so the doctor cannot judge it against GPUs\n\tto say it, link it again with --version")
			}
			return a.reportOutcome("Linked", outcome)
		},
	}
	command.Flags().StringVar(&versionFlag, "version", "", "say that the tree is ROCm `V`")
	a.jsonFlag(command)
	return command
}
