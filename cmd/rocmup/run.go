package main

import (
	"errors"
	"fmt"
	"os/signal"

	"github.com/spf13/cobra"

	"rocmup/internal/optrocm"
	"rocmup/internal/toolchain"
)

func init() { register(runCommand) }

func runCommand(a *app) *cobra.Command {
	var optROCm bool
	command := &cobra.Command{
		Use:     "run VERSION [--opt-rocm] -- COMMAND...",
		GroupID: groupSwitch,
		Short:   "Run one command under a toolchain",
		Long: `Run a command with a toolchain's variables, whatever the default and the pin
say. Its children keep that toolchain in any directory. VERSION may be "system".

The exit status is the command's own: 127 if it is not found, and 126 if it
cannot be run.`,
		Example: `  rocmup run 6.4 -- hipcc --offload-arch=gfx90a kernel.hip -o kernel
  rocmup run 5.7 -- cmake -B build
  rocmup run 6.4 --opt-rocm -- ./hard-coded-installer.sh`,
		ValidArgsFunction: a.completeToolchainOrSystem,
		RunE: func(command *cobra.Command, args []string) error {
			// Flags may also follow VERSION; from the command's name on, they are the command's.
			if len(args) > 0 {
				if err := command.Flags().Parse(args[1:]); err != nil {
					return usageError{err}
				}
			}
			if help, _ := command.Flags().GetBool("help"); help {
				return command.Help()
			}
			argv := command.Flags().Args()
			if len(argv) == 0 {
				return usageError{errors.New("run needs a VERSION and a COMMAND")}
			}
			return a.startStatus(a.runUnder(args[0], argv, optROCm))
		},
	}
	command.Flags().SetInterspersed(false)
	command.Flags().BoolVar(&optROCm, "opt-rocm", false, "show the toolchain at /opt/rocm, to this command alone")
	return command
}

func (a *app) runUnder(request string, argv []string, optROCm bool) error {
	in, err := a.installed()
	if err != nil {
		return err
	}
	t, err := in.Find(request)
	if err != nil {
		return err
	}
	// A signal that was ignored when rocmup started, as under nohup, stays so for the command.
	signal.Reset()
	if optROCm && t.Name != toolchain.System {
		if !optrocm.IsInside(a.getenv) {
			status, err := optrocm.Restart(a.environ)
			if err != nil {
				return fmt.Errorf("%w\n\twithout --opt-rocm, the command finds ROCm through ROCM_PATH", err)
			}
			return exitStatus(status)
		}
		if a.environ, err = optrocm.Mount(t.Prefix, a.environ); err != nil {
			return err
		}
	}
	found, err := in.Command(a.environ, t, argv)
	if err != nil {
		return err
	}
	return found.Exec()
}
