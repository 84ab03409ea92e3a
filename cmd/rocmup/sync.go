package main

import (
	"errors"

	"github.com/spf13/cobra"

	"rocmup/home/project"
	"rocmup/internal/fault"
)

func init() { register(syncCommand) }

func syncCommand(a *cli) *cobra.Command {
	var network networkFlags
	var locked bool
	command := &cobra.Command{
		Use:     "sync",
		GroupID: groupProject,
		Short:   "Install what this project pins, and lock it",
		Long: `Install the toolchain that the nearest pin asks for, and record its ROCm packages
by version and hash in rocm-toolchain.lock. Where that file exists and still fits
the pin, its packages are installed; delete it to move on to newer ones.

With --locked the lock file is never written. If it is missing, out of date or no
longer matches the signed index, sync fails and says what differs.`,
		Example: `  rocmup sync
  rocmup sync --locked`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			pin, found, err := project.Find(a.Dir)
			if err != nil {
				return err
			}
			if !found {
				return errors.New("there is no " + project.PinFile + " or " + project.VersionFile +
					" here or above\n\trun: rocmup pin VERSION")
			}
			_, state, err := a.State()
			if err != nil {
				return err
			}
			if err := pin.CheckInstallable(state); errors.Is(err, project.ErrUnmanaged) {
				return a.nothingToInstall(err, locked, "to lock a release, run: rocmup pin VERSION")
			} else if err != nil {
				return err
			}
			in, err := a.installer(network)
			if err != nil {
				return err
			}
			defer in.Close()
			outcome, wroteLock, err := in.Sync(command.Context(), pin, locked)
			if err != nil {
				return err
			}
			if wroteLock {
				a.Say("Wrote %s.", pin.LockPath())
			}
			if a.json {
				return a.reportOutcome("", outcome)
			}
			a.Say("This project uses %s (%s).", outcome.Toolchain.Name, outcome.Toolchain.Contents())
			return nil
		},
	}
	command.Flags().BoolVar(&locked, "locked", false, "install exactly what the lock file names, or fail")
	network.add(command)
	a.jsonFlag(command)
	return command
}

// nothingToInstall answers for a pin of something that rocmup did not install. That fails only if flags ask for more.
func (a *cli) nothingToInstall(unmanaged error, askedForMore bool, next string) error {
	if askedForMore {
		return fault.Wrap(unmanaged).Then(next)
	}
	a.Say("%v: there is nothing to install or lock.", unmanaged)
	return nil
}
