package main

import (
	"path/filepath"

	"github.com/spf13/cobra"

	"rocmup/machine/host"
	"rocmup/manifest/rocmtree"
	"rocmup/rocm"
)

func init() { register(linkCommand) }

func linkCommand(a *cli) *cobra.Command {
	var versionFlag string
	command := &cobra.Command{
		Use:     "link NAME DIR",
		GroupID: groupInstall,
		Short:   "Adopt a ROCm that is already on this machine",
		Long: `Make DIR a toolchain called NAME: a tree under /opt, a source build, a conda
prefix, or a Python environment with AMD's ROCm wheels. rocmup never writes to it
or deletes it; "rocmup uninstall NAME" only forgets it. Link it again after it
has gained commands.

Its version is read from the tree where that says, else given with --version.`,
		Example: `  rocmup link vendor /opt/rocm-6.2.4
  rocmup link nightly ~/build/rocm --version 7.2`,
		Args: cobra.ExactArgs(2),
		RunE: func(command *cobra.Command, args []string) (err error) {
			var release rocm.Version
			if versionFlag != "" {
				if release, err = rocm.ParseVersion(versionFlag); err != nil {
					return usageError{err}
				}
			}
			in, err := a.installer(networkFlags{})
			if err != nil {
				return err
			}
			defer in.Close()
			outcome, err := in.Link(command.Context(), args[0], a.treeToLink(args[1]), release)
			if err != nil {
				return err
			}
			if outcome.Toolchain.Version.IsZero() {
				a.Say("warning: the tree does not say which ROCm it is, so the doctor cannot judge it against GPUs\n" +
					"\tto say it, link it again with --version")
			}
			return a.reportOutcome("Linked", outcome)
		},
	}
	command.Flags().StringVar(&versionFlag, "version", "", "say that the tree is ROCm `V`")
	a.jsonFlag(command)
	return command
}

// treeToLink looks into a Python environment for the ROCm that pip has installed.
func (a *cli) treeToLink(dir string) string {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return dir
	}
	tree, whole := rocmtree.InWheels(host.Local(), absolute)
	// A conda environment can have a ROCm of conda's as well.
	isConda := host.Local().IsDir(filepath.Join(absolute, "conda-meta"))
	if tree == "" || isConda && !rocmtree.Release(host.Local(), absolute).IsZero() {
		return dir
	}
	if !whole {
		a.Say("warning: these wheels hold only ROCm's runtime, without the headers and math libraries of a full tree\n" +
			"\tto get those, install rocm[devel] of the same version, run `rocm-sdk init`, and link it again")
	}
	return tree
}
