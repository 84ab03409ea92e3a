package main

import (
	"context"

	"github.com/spf13/cobra"

	"rocmup/installers"
	"rocmup/internal/fault"
	"rocmup/rocm"
)

func init() { register(updateCommand) }

func updateCommand(a *cli) *cobra.Command {
	var network networkFlags
	var dryRun bool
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
  rocmup update 6.2 --dry-run`,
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
			if dryRun {
				return a.showUpdate(command.Context(), in, old)
			}
			outcome, err := in.Update(command.Context(), old.Name)
			if err != nil {
				return err
			}
			if !outcome.Changed && outcome.Toolchain.Name == old.Name && !a.json {
				a.Say("%s is up to date.", old.Name)
				return nil
			}
			return a.reportOutcome("Updated "+old.Name+" to", outcome)
		},
	}
	network.add(command)
	command.Flags().BoolVar(&dryRun, "dry-run", false, "show which packages would change, and change nothing")
	a.jsonFlag(command)
	return command
}

type updateJSON struct {
	planJSON
	From        string                  `json:"from"`
	Differences []installers.Difference `json:"differences"`
}

func (a *cli) showUpdate(ctx context.Context, in *installers.Installer, old rocm.Toolchain) error {
	plan, differences, err := in.PlanUpdate(ctx, old.Name)
	switch {
	case err != nil:
		return err
	case a.json:
		return a.printJSON(updateJSON{planAsJSON(plan), old.Name, list(differences)})
	case len(differences) == 0 && plan.Build.ToolchainName() == old.Name:
		a.print("%s is up to date.", old.Name)
		return nil
	}
	a.print("%s would be updated to %s", old.Name, in.Summary(plan))
	for _, difference := range differences {
		a.print("  %s", difference)
	}
	return nil
}

func (a *cli) toolchainToUpdate(args []string) (rocm.Toolchain, error) {
	if len(args) > 0 {
		_, state, err := a.State()
		if err != nil {
			return rocm.Toolchain{}, err
		}
		return state.Find(args[0])
	}
	choice, err := a.Selected()
	if err == nil && choice.Toolchain.Name == rocm.System {
		err = fault.Errorf("no toolchain applies here, so there is none to update").Next("name one from: rocmup list")
	}
	return choice.Toolchain, err
}
