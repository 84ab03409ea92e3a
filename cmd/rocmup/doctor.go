package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"rocmup/doctor"
	"rocmup/internal/fault"
)

func init() { register(doctorCommand) }

type doctorFlags struct {
	binary, explain, record string
	python                  string
	pid                     int
	noProbes, fix           bool
	probeTimeout            time.Duration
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
			if command.Flag("pid").Changed && (flags.pid <= 0 || len(args) > 0 || flags.record != "") {
				return usageError{errors.New("--pid needs the id of a running process, and takes no VERSION or --record")}
			}
			if flags.fix && (flags.pid != 0 || a.Sysroot != "") {
				return usageError{errors.New("--fix cannot change a running process or a recorded machine; " +
					"leave out --pid and --sysroot")}
			}
			if flags.probeTimeout <= 0 {
				return usageError{errors.New("--probe-timeout must be more than zero; --no-probes runs none")}
			}
			return a.doctor(command.Context(), strings.Join(args, ""), flags)
		},
	}
	command.Flags().StringVar(&flags.binary, "binary", "", "also check the program or library in `FILE`")
	command.Flags().StringVar(&flags.python, "python", "", "check the Python environment in `DIR`, not the active one")
	command.Flags().StringVar(&flags.explain, "explain", "",
		"list first the causes of the error text in `FILE` (- for stdin)")
	command.Flags().StringVar(&flags.record, "record", "", "also write the machine to `FILE`, for --sysroot")
	command.Flags().IntVar(&flags.pid, "pid", 0, "check the variables, groups and libraries of the running process `N`")
	command.Flags().BoolVar(&flags.fix, "fix", false, "apply the fixes that need no root, and check again")
	command.Flags().BoolVar(&flags.noProbes, "no-probes", false, "run no program of the toolchain")
	command.Flags().DurationVar(&flags.probeTimeout, "probe-timeout", 10*time.Second,
		"stop a probe after this `TIME`, a compiler after four times it")
	a.sysrootFlag(command)
	a.jsonFlag(command)
	return command
}

func (a *cli) doctor(ctx context.Context, wanted string, flags doctorFlags) error {
	request, err := a.doctorRequest(ctx, wanted, flags)
	if err != nil {
		return err
	}
	if flags.record != "" {
		if err := a.record(ctx, request, flags.record); err != nil {
			return err
		}
	}
	var report doctor.Report
	fixes := &fixer{cli: a, request: request, wanted: wanted}
	if flags.fix {
		report, err = fixes.fix(ctx)
	} else {
		report, err = doctor.Examine(ctx, request)
	}
	if err != nil {
		return err
	}
	switch {
	case a.json:
		report.GPUs, report.Components = list(report.GPUs), list(report.Components)
		report.Probes, report.Findings = list(report.Probes), list(report.Findings)
		err = a.printJSON(struct {
			doctor.Report
			Fixed []doctor.Finding `json:"fixed"`
		}{report, list(fixes.fixed)})
	case flags.fix:
		a.printReport(report, flags.explain != "" && len(fixes.fixed) == 0)
		a.print("\n%s", fixes.summary(report))
	default:
		a.printReport(report, flags.explain != "")
		if slices.ContainsFunc(report.Findings, fixes.isUntried) && a.Sysroot == "" {
			a.print("\nTo apply the fixes that need no root, run this again with --fix.")
		}
	}
	if err == nil && (fixes.failed || len(doctor.Errors(report.Findings)) > 0) {
		return exitStatus(exitFailed)
	}
	return err
}

func (a *cli) doctorRequest(ctx context.Context, wanted string, flags doctorFlags) (request doctor.Request, err error) {
	request = doctor.Request{Binary: flags.binary, Python: flags.python, PID: flags.pid}
	if !flags.noProbes {
		request.ProbeTimeout, request.Say = flags.probeTimeout, a.Say
	}
	if request.Machine, err = a.Machine(); err != nil {
		return request, err
	}
	settings, known, err := a.Settings()
	if err != nil {
		return request, err
	}
	request.Manifest, request.OwnLibraryPath = known, !settings.LibraryPath
	if request.Installed, err = a.Installed(); err != nil {
		return request, err
	}
	if err := request.Choose(wanted, a.Dir, a.Getenv); err != nil {
		return request, err
	}
	if flags.explain != "" {
		request.Explain, err = a.readErrorText(ctx, flags.explain)
	}
	return request, err
}

// maxErrorText keeps a program that prints without end from filling the memory.
const maxErrorText = 512 << 20

func (a *cli) readErrorText(ctx context.Context, path string) (string, error) {
	const advice = "\n\trun: PROGRAM 2>&1 | rocmup doctor --explain -"
	var text strings.Builder
	input := a.Stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return "", fmt.Errorf("cannot read the text to explain: %w"+advice, err)
		}
		defer file.Close()
		input = file
		if info, err := file.Stat(); err == nil {
			text.Grow(int(min(info.Size(), maxErrorText)))
		}
	}
	for ctx.Err() == nil && text.Len() <= maxErrorText {
		_, err := io.CopyN(&text, input, 1<<20)
		switch {
		case errors.Is(err, io.EOF) && strings.TrimSpace(text.String()) == "":
			return "", errors.New("the text to explain is empty; errors are usually on stderr" + advice)
		case errors.Is(err, io.EOF):
			return text.String(), nil
		case err != nil:
			return "", fmt.Errorf("cannot read the text to explain: %w", err)
		}
	}
	return "", cmp.Or[error](ctx.Err(),
		fault.Errorf("the text to explain is longer than %d MiB", maxErrorText>>20).
			Next("give it the end: tail -c 100M FILE"))
}

func (a *cli) record(ctx context.Context, request doctor.Request, path string) error {
	recording, err := doctor.Record(ctx, request)
	if err != nil {
		return err
	}
	if err := os.WriteFile(path, recording, 0o644); err != nil {
		return fmt.Errorf("cannot write the recording: %w", err)
	}
	a.Say("Recorded the machine in %s. Read it before you share it.", path)
	return nil
}
