package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"rocmup/app"
	"rocmup/internal/fault"
	"rocmup/machine/python"
	"rocmup/rocm"
	"rocmup/wheels"
)

func init() { register(wheelsCommand) }

// The values of --print.
const (
	printAuto      = "auto"
	printCommand   = "command"
	printPyproject = "pyproject"
)

func wheelsCommand(a *cli) *cobra.Command {
	var request app.WheelsRequest
	var release, form string
	command := &cobra.Command{
		Use:     "wheels torch|jax",
		GroupID: groupInstall,
		Short:   "Install PyTorch or JAX for this machine's GPUs",
		Long: `Install the ROCm build of PyTorch or JAX that suits this machine's GPUs, Python
and glibc. The wheels bring their own ROCm, so no toolchain is needed.

They go into the environment that --env names, else the active one, else .venv,
which is made if need be. uv installs them if you have it, else pip. They are
then pinned, so that a later install cannot swap in the CUDA build, and checked
with a matrix product on the GPU.

--print changes nothing. It prints the commands or, beside a pyproject.toml,
the lines for a uv project. --print=command and --print=pyproject choose.`,
		Example: `  rocmup wheels torch
  rocmup wheels jax --env ~/envs/jax
  rocmup wheels torch --gpu "RX 7900 XTX" --rocm 6.4 --print`,
		ValidArgs: []string{string(python.PyTorch), string(python.JAX)},
		Args:      cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			names := map[string]python.Framework{"torch": python.PyTorch, "pytorch": python.PyTorch, "jax": python.JAX}
			framework, known := names[strings.ToLower(args[0])]
			switch {
			case !known:
				return usageError{fmt.Errorf("there are wheels of torch and of jax, not of %q", args[0])}
			case !slices.Contains([]string{"", printAuto, printCommand, printPyproject}, form):
				return usageError{fmt.Errorf("--print takes command or pyproject, not %q", form)}
			case a.Sysroot != "" && !request.DryRun && form == "":
				return usageError{errors.New("--sysroot goes with --dry-run or --print")}
			}
			request.Framework, request.DryRun = framework, request.DryRun || form != ""
			if release != "" {
				if err := request.ROCm.UnmarshalText([]byte(release)); err != nil {
					return usageError{err}
				}
			}
			return a.wheels(command.Context(), request, form)
		},
	}
	command.Flags().StringVar(&request.Env, "env", "", "install into the Python environment in `DIR`")
	command.Flags().StringSliceVar(&request.GPUs, "gpu", nil, "take the wheels for these `GPUS`, not this machine's")
	command.Flags().StringVar(&release, "rocm", "", "take the wheels of ROCm `VERSION`")
	command.Flags().StringVar(&form, "print", "", "print the commands, or the lines for pyproject.toml")
	command.Flags().Lookup("print").NoOptDefVal = printAuto
	command.Flags().BoolVar(&request.DryRun, "dry-run", false, "show what would be installed")
	a.jsonFlag(command)
	a.sysrootFlag(command)
	a.completeRequestFlags(command)
	return command
}

func (a *cli) wheels(ctx context.Context, request app.WheelsRequest, form string) error {
	result, err := a.Wheels(ctx, request)
	switch {
	case errors.As(err, new(app.UsageError)):
		return usageError{err}
	case err != nil && ctx.Err() != nil:
		// After Ctrl-C too, the user is told what state the environment is in.
		a.Say("rocmup: %v", err)
		return exitStatus(exitFailed)
	case err != nil:
		return err
	case a.json:
		return a.printJSON(result)
	case form == printPyproject || form == printAuto && result.InProject:
		a.Say("Merge these lines into pyproject.toml, and run `uv sync`. For commands instead, give --print=command.")
		a.print("%s", result.Stanza)
	case form != "":
		a.print("%s", result.Script)
	case request.DryRun:
		a.printTable([][]string{{"environment", result.Env}, {"installer", result.Installer}, {"index", result.Index}})
		a.print("\n%s", strings.Join(result.Requirements, "\n"))
	}
	return nil
}

// wheelsSource is the value of check-manifest's --from that checks the sets of wheels alone.
const wheelsSource = "wheels"

// wheelChecks is the part of check-manifest's result that is about the sets of wheels.
type wheelChecks []wheels.SetCheck

// checkWheels compares the sets of wheels of some releases, or of all, with their indexes.
func (a *cli) checkWheels(ctx context.Context, versions []string) (wheelChecks, error) {
	releases := make([]rocm.Spec, len(versions))
	for i, text := range versions {
		if err := releases[i].UnmarshalText([]byte(text)); err != nil {
			return nil, usageError{err}
		}
	}
	return a.CheckWheels(ctx, releases)
}

func (a *cli) printWheelChecks(checks wheelChecks) {
	if len(checks) == 0 {
		return
	}
	rows := [][]string{{"WHEELS", "RELEASE", "PYTHON", "STATUS", "INDEX"}}
	for _, check := range checks {
		status := "ok"
		if len(check.Problems) > 0 {
			status = "failed"
		}
		rows = append(rows, []string{check.Framework, check.ROCm.String(), check.Python.String(), status, check.Index})
	}
	a.printTable(rows)
	for _, check := range checks {
		if len(check.Problems) > 0 {
			a.print("\n%s for %s:\n  %s", check.Framework, check.ROCm, strings.Join(check.Problems, "\n  "))
		}
	}
}

func (checks wheelChecks) err() error {
	failed := 0
	for _, check := range checks {
		failed += min(1, len(check.Problems))
	}
	if failed == 0 {
		return nil
	}
	return fault.Errorf("%d of %d sets of wheels differ from their index", failed, len(checks)).
		Next("correct manifest/data/wheels.toml, or a site manifest")
}
