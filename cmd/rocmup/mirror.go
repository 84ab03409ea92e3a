package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"rocmup/home/project"
	"rocmup/installers"
	"rocmup/rocm"
)

func init() { register(mirrorCommand) }

func mirrorCommand(a *cli) *cobra.Command {
	var network networkFlags
	var wanted requestFlags
	command := &cobra.Command{
		Use:     "mirror DIR [VERSION..]",
		GroupID: groupProject,
		Short:   "Copy releases for a machine without a network",
		Long: `Write into DIR all that installing these releases needs: the signed indexes, the
key, ROCm's packages and the dependencies that the machine lacks. They are plain
files, for any web server or disk. "rocmup install --mirror DIR" then needs
nothing else, and checks the original signatures.

With no VERSION it writes what the project's lock file names, for
"rocmup sync --locked --mirror DIR".

For another machine, run "rocmup doctor --record FILE" there and give FILE to
--sysroot. A mirror can be added to by running this again.`,
		Example: `  rocmup mirror /media/usb/rocm 6.4 --profile ml --gpu gfx90a
  rocmup mirror /srv/www/rocm 6.2 6.4 --sysroot node.rec
  rocmup mirror vendor/rocm`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			in, err := a.installer(network)
			if err != nil {
				return err
			}
			defer in.Close()
			if len(args) == 1 {
				return a.mirrorLock(command.Context(), in, args[0], wanted.request(""))
			}
			var requests []installers.Request
			for _, version := range args[1:] {
				requests = append(requests, wanted.request(version))
			}
			plans, err := in.Mirror(command.Context(), args[0], requests)
			if err != nil {
				return err
			}
			var mirrored []planJSON
			a.Say("Wrote the mirror in %s.", args[0])
			for _, plan := range plans {
				mirrored = append(mirrored, planAsJSON(plan))
				a.Say("\tto use it, run: rocmup install %s --mirror DIR", wanted.spell(plan))
			}
			if a.json {
				return a.printJSON(map[string][]planJSON{"releases": mirrored})
			}
			return nil
		},
	}
	wanted.add(a, command)
	network.add(command)
	a.jsonFlag(command)
	a.sysrootFlag(command)
	return command
}

func (a *cli) mirrorLock(ctx context.Context, in *installers.Installer, dir string, flags installers.Request) error {
	pin, found, err := project.Find(a.Dir)
	switch {
	case err != nil:
		return err
	case !found:
		return usageError{errors.New("name a version after the directory, or run this in a project that has a lock file")}
	case flags.From != "" || !flags.Selection.Equal(rocm.Selection{}):
		return usageError{errors.New("--profile, --with, --gpu and --from need a version; without one, the lock file decides")}
	}
	plan, err := in.MirrorLock(ctx, dir, pin)
	if err != nil {
		return err
	}
	a.Say("Wrote the mirror of %s in %s.\n\tto use it, run: rocmup sync --locked --mirror DIR", pin.LockPath(), dir)
	if a.json {
		return a.printJSON(map[string][]planJSON{"releases": {planAsJSON(plan)}})
	}
	return nil
}

// spell gives the arguments that ask for the same plan again.
func (f *requestFlags) spell(plan *installers.Plan) string {
	selection := plan.Selection
	selection.GPUs = selection.Targets()
	text := project.Pin{Version: plan.Build.ToolchainName(), Selection: selection}.Request()
	if f.from == plan.Build.Platform {
		text += " --from " + f.from
	}
	return text
}
