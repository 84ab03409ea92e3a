package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"rocmup/internal/fetch"
	"rocmup/internal/plain"
	"rocmup/machine/host"
	"rocmup/machine/python"
	"rocmup/rocm"
	"rocmup/wheels"
)

func init() { register(wheelsCommand) }

type wheelsFlags struct {
	env, rocm, print string
	gpus             []string
	dryRun           bool
}

// The values of --print.
const (
	printAuto      = "auto"
	printCommand   = "command"
	printPyproject = "pyproject"
)

func wheelsCommand(a *cli) *cobra.Command {
	var flags wheelsFlags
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
			case !slices.Contains([]string{"", printAuto, printCommand, printPyproject}, flags.print):
				return usageError{fmt.Errorf("--print takes command or pyproject, not %q", flags.print)}
			case a.Sysroot != "" && !flags.dryRun && flags.print == "":
				return usageError{errors.New("--sysroot goes with --dry-run or --print")}
			}
			return a.wheels(command.Context(), framework, flags)
		},
	}
	command.Flags().StringVar(&flags.env, "env", "", "install into the Python environment in `DIR`")
	command.Flags().StringSliceVar(&flags.gpus, "gpu", nil, "take the wheels for these `GPUS`, not this machine's")
	command.Flags().StringVar(&flags.rocm, "rocm", "", "take the wheels of ROCm `VERSION`")
	command.Flags().StringVar(&flags.print, "print", "", "print the commands, or the lines for pyproject.toml")
	command.Flags().Lookup("print").NoOptDefVal = printAuto
	command.Flags().BoolVar(&flags.dryRun, "dry-run", false, "show what would be installed")
	a.jsonFlag(command)
	a.sysrootFlag(command)
	a.completeRequestFlags(command)
	return command
}

func (a *cli) wheels(ctx context.Context, framework python.Framework, flags wheelsFlags) error {
	settings, known, err := a.Settings()
	if err != nil {
		return err
	}
	in := wheels.Installation{Environ: a.Environ, Output: a.Stderr}
	if in.Machine, err = a.Machine(); err != nil {
		return err
	}
	if in.Destination, err = wheels.Locate(ctx, flags.env, a.Getenv); err != nil {
		return err
	}
	if in.Plan, err = a.chooseWheels(known, in, framework, flags); err != nil {
		return err
	}
	indexes := wheels.OpenIndexes(settings, "")
	defer indexes.Close()
	in.Steps, in.PyPI = indexes.Steps(in.Plan), indexes.PyPI()

	a.sayWheelPlan(in)
	if !flags.dryRun && flags.print == "" {
		return a.installWheels(ctx, in)
	}
	switch {
	case a.json:
		return a.printJSON(wheelsAsJSON(in, "none"))
	case flags.print == printPyproject ||
		flags.print == printAuto && flags.env == "" && host.Local().Exists(filepath.Join(a.Dir, "pyproject.toml")):
		a.Say("Merge these lines into pyproject.toml, and run `uv sync`. For commands instead, give --print=command.")
		a.print("%s", wheels.Stanza(in.Plan, in.Steps))
	case flags.print != "":
		a.print("%s", in.Script(in.Plan, in.Steps))
	default:
		a.printTable([][]string{{"environment", in.Dir}, {"installer", in.Tool()}, {"index", fetch.Redact(in.Steps[0].Index)}})
		a.print("\n%s", strings.Join(in.Plan.AllRequirements(), "\n"))
	}
	return nil
}

func (a *cli) sayWheelPlan(in wheels.Installation) {
	plan := in.Plan
	for _, note := range plan.Notes {
		a.Say("%s", note)
	}
	a.Say("%s with ROCm %s suits %s.", plan.Framework.Title(), plan.Set.ROCm, plain.Join(plan.GPUs))
	if plan.Override != "" {
		a.Say("It needs HSA_OVERRIDE_GFX_VERSION=%s, to run the kernels of %s.", plan.Override, plain.Join(plan.Code))
	}
	if value, _ := in.Machine.Getenv(wheels.OverrideVariable); plan.ConflictsWith(value) {
		a.Say("warning: you have set HSA_OVERRIDE_GFX_VERSION=%s, which these wheels do not need\n"+
			"\trun: unset HSA_OVERRIDE_GFX_VERSION", value)
		if t, err := a.toolchainToSet(""); err == nil && t.Settings[wheels.OverrideVariable] == value {
			a.Say("\t%s sets it in every new shell; to end that, run: rocmup unset HSA_OVERRIDE_GFX_VERSION", t.Name)
		}
	}
}

func (a *cli) installWheels(ctx context.Context, in wheels.Installation) error {
	a.Say("Installing into %s with %s.", in.Dir, in.Tool())
	if err := in.Run(ctx); err != nil {
		// After Ctrl-C too, the user is told what state the environment is in.
		a.Say("rocmup: %v", err)
		return exitStatus(exitFailed)
	}
	a.Say("\nThese builds are now pinned: for pip always, and for uv while the environment is activated.\n"+
		"\tto lift that, run: cp /dev/null %s", plain.Command(in.GuardFile()))
	if in.IsNew && in.Tool() == "uv" {
		a.Say("uv made the environment, so it has no pip: add packages with `uv pip install`.")
	}
	if in.Plan.Override != "" {
		a.Say("The environment's Python sets HSA_OVERRIDE_GFX_VERSION by itself.")
	}
	if host.Local().Exists(filepath.Join(filepath.Dir(in.Dir), "uv.lock")) {
		a.Say("warning: `uv sync` follows pyproject.toml, and would undo this install\n"+
			"\trun: rocmup wheels %s --print=pyproject", in.Plan.Framework)
	}
	checked := "files"
	if in.SeesGPU() {
		probe, err := in.Probe(ctx)
		if err != nil {
			return err
		}
		checked = "gpu"
		a.sayProbe(in.Plan, probe)
	} else {
		a.Say("The files are in place, and that is all that was checked: there is no %s here to run them on.\n"+
			"\trun the same command where the GPU is; if it is here, run: rocmup doctor", plain.Join(in.Plan.GPUs))
	}
	if activate := filepath.Join(in.Dir, "bin", "activate"); python.Active(a.Getenv) != in.Dir &&
		host.Local().Exists(activate) {
		a.Say("\tto use it, run: %s", plain.Command("source", activate))
	} else if !strings.Contains(a.Getenv("UV_CONSTRAINT"), in.GuardURL()) {
		a.Say("\tactivate the environment again, so that uv sees the pins")
	}
	if a.json {
		return a.printJSON(wheelsAsJSON(in, checked))
	}
	return nil
}

func (a *cli) sayProbe(plan wheels.Plan, probe wheels.Probe) {
	var names, numbers []string
	for _, device := range probe.Ran {
		names, numbers = append(names, device.String()), append(numbers, device.Number)
	}
	for _, device := range probe.Skipped {
		a.Say("warning: %s also sees %s, which these wheels were not chosen for\n"+
			"\tto hide it, run: export HIP_VISIBLE_DEVICES=%s",
			plan.Framework.Title(), device, strings.Join(numbers, ","))
	}
	a.Say("Done: %s multiplied two matrices on %s.", plan.Framework.Title(), plain.Join(names))
}

type wheelsJSON struct {
	Framework    python.Framework `json:"framework"`
	ROCm         rocm.Version     `json:"rocm"`
	Index        string           `json:"index"`
	GPUs         []rocm.Target    `json:"gpus"`
	Requirements []string         `json:"requirements"`
	// FromPyPI lists those of the requirements that Index does not serve.
	FromPyPI  []string          `json:"from_pypi"`
	Variables map[string]string `json:"variables"`
	Env       string            `json:"env"`
	Installer string            `json:"installer"`
	Inferred  []string          `json:"inferred"`
	// Checked is gpu, files or none.
	Checked string `json:"checked"`
}

func wheelsAsJSON(in wheels.Installation, checked string) wheelsJSON {
	plan, variables := in.Plan, map[string]string{}
	if plan.Override != "" {
		variables[wheels.OverrideVariable] = plan.Override
	}
	return wheelsJSON{
		Framework: plan.Framework, ROCm: plan.Set.ROCm, Index: fetch.Redact(in.Steps[0].Index), GPUs: plan.GPUs,
		Requirements: plan.AllRequirements(), FromPyPI: list(plan.Set.FromPyPI), Variables: variables,
		Env: in.Dir, Installer: in.Tool(), Inferred: list(plan.Set.Inferred), Checked: checked,
	}
}
