package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"rocmup/app"
	"rocmup/doctor"
)

func init() { register(doctorCommand) }

type doctorFlags struct {
	app.DoctorOptions
	noProbes, fix bool
}

func doctorCommand(a *cli) *cobra.Command {
	var flags doctorFlags
	command := &cobra.Command{
		Use:     "doctor [VERSION]",
		GroupID: groupInspect,
		Short:   "Find what stops ROCm from working here, and how to fix it",
		Long: `Check the GPUs, the driver, the permissions, the variables and the toolchain.
Each finding has its cause, the evidence and a fix to paste.

Without VERSION, the toolchain that applies here is checked, or else the ROCm
that the system has. You can ask about a release before installing it;
the doctor then uses what the manifest says about it.
With --fix, the doctor applies the fixes that only change this toolchain, checks
again and prints the rest. One "rocmup rollback" undoes them. It changes a
Python environment only if --python names it.
The exit status is 1 if there is an error, and 0 if there are only warnings.`,
		Example: `  rocmup doctor
  rocmup doctor --fix
  rocmup doctor 7.2
  rocmup doctor --binary ./my-program
  rocmup doctor --python .venv
  ./my-program 2>&1 | rocmup doctor --explain -
  rocmup doctor --pid "$(pgrep -o ollama)"
  rocmup doctor --record machine.json
  rocmup doctor --sysroot machine.json`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeToolchainOrSystem,
		RunE: func(command *cobra.Command, args []string) error {
			for _, name := range []string{"binary", "python", "explain", "record", "sysroot"} {
				if flag := command.Flag(name); flag.Changed && flag.Value.String() == "" {
					return usageError{fmt.Errorf("--%s needs a path", name)}
				}
			}
			if command.Flag("pid").Changed && (flags.PID <= 0 || len(args) > 0 || flags.Record != "") {
				return usageError{errors.New("--pid needs the id of a running process, and takes no VERSION or --record")}
			}
			if flags.fix && (flags.PID != 0 || a.Sysroot != "") {
				return usageError{errors.New("--fix cannot change a running process or a recorded machine; " +
					"leave out --pid and --sysroot")}
			}
			if flags.ProbeTimeout <= 0 {
				return usageError{errors.New("--probe-timeout must be more than zero; --no-probes runs none")}
			}
			if flags.Version = strings.Join(args, ""); flags.noProbes {
				flags.ProbeTimeout = 0
			}
			return a.doctor(command.Context(), flags)
		},
	}
	command.Flags().StringVar(&flags.Binary, "binary", "", "also check the program or library in `FILE`")
	command.Flags().StringVar(&flags.Python, "python", "", "check the Python environment in `DIR`, not the active one")
	command.Flags().StringVar(&flags.Explain, "explain", "",
		"list first the causes of the error text in `FILE` (- for stdin)")
	command.Flags().StringVar(&flags.Record, "record", "", "also write the machine to `FILE`, for --sysroot")
	command.Flags().IntVar(&flags.PID, "pid", 0, "check the variables, groups and libraries of the running process `N`")
	command.Flags().BoolVar(&flags.fix, "fix", false, "apply the fixes that need no root, and check again")
	command.Flags().BoolVar(&flags.noProbes, "no-probes", false, "run no program of the toolchain")
	command.Flags().DurationVar(&flags.ProbeTimeout, "probe-timeout", 10*time.Second,
		"stop a probe after this `TIME`, a compiler after four times it")
	a.sysrootFlag(command)
	a.jsonFlag(command)
	return command
}

func (a *cli) doctor(ctx context.Context, flags doctorFlags) error {
	request, err := a.DoctorRequest(ctx, flags.DoctorOptions)
	if err != nil {
		return err
	}
	if flags.fix {
		return a.doctorFix(ctx, request, flags.Version)
	}
	report, err := doctor.Examine(ctx, request)
	if err != nil {
		return err
	}
	if a.json {
		return a.printReportAsJSON(report, nil)
	}
	a.printReport(report, flags.Explain != "")
	if slices.ContainsFunc(report.Findings, func(f doctor.Finding) bool { return f.Actions != nil }) && a.Sysroot == "" {
		a.print("\nTo apply the fixes that need no root, run this again with --fix.")
	}
	return statusOf(report)
}
