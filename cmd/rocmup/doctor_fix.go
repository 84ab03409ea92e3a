package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"rocmup/doctor"
)

func (a *cli) doctorFix(ctx context.Context, request doctor.Request, wanted string) error {
	fixes := &fixer{cli: a, request: request, wanted: wanted}
	report, err := fixes.fix(ctx)
	if err != nil {
		return err
	}
	if a.json {
		err = a.printReportAsJSON(report, fixes.fixed)
	} else {
		a.printReport(report, request.Explain != "" && len(fixes.fixed) == 0)
		a.print("\n%s", fixes.summary(report))
		err = statusOf(report)
	}
	if err == nil && fixes.failed {
		return exitStatus(exitFailed)
	}
	return err
}

// fixer applies the fixes that need no root. It examines again after each, because one fix can change the others.
type fixer struct {
	*cli
	request doctor.Request
	wanted  string
	// tried holds every finding that was acted on, so that a fix which does not help runs only once.
	tried, fixed []doctor.Finding
	failed       bool
}

// fix returns the report of the machine as the fixes leave it. It makes one generation of all their changes.
func (f *fixer) fix(ctx context.Context) (doctor.Report, error) {
	before := f.request.Installed.State.Generation
	report, err := f.applyAll(ctx)
	if len(f.tried) == 0 {
		return report, err
	}
	s, mergeErr := f.Store()
	if mergeErr == nil {
		mergeErr = s.Merge(context.WithoutCancel(ctx), before, "doctor --fix")
	}
	return report, errors.Join(err, mergeErr)
}

func (f *fixer) applyAll(ctx context.Context) (doctor.Report, error) {
	// Probes take seconds, so they run only when the other checks have nothing more to fix.
	for withProbes := false; ; {
		request := f.request
		if !withProbes {
			request.ProbeTimeout = 0
		}
		report, err := doctor.Examine(ctx, request)
		if err != nil {
			return report, err
		}
		switch i := slices.IndexFunc(report.Findings, f.isUntried); {
		case i >= 0:
			if err := f.apply(ctx, report.Findings[i]); err != nil {
				return report, err
			}
			withProbes = false
		case request.ProbeTimeout == f.request.ProbeTimeout:
			return report, nil
		default:
			withProbes = true
		}
	}
}

func (f *fixer) isUntried(finding doctor.Finding) bool {
	return finding.Commands != nil && !slices.ContainsFunc(f.tried, func(other doctor.Finding) bool {
		return slices.EqualFunc(other.Commands, finding.Commands, slices.Equal)
	})
}

// apply fails only if the home cannot be read afterwards. A command that fails gives its own message.
func (f *fixer) apply(ctx context.Context, finding doctor.Finding) (err error) {
	f.tried = append(f.tried, finding)
	f.Say("Fixing: %s", finding.Summary)
	failed := slices.ContainsFunc(finding.Commands, func(args []string) bool {
		f.Say("running: %s", commandLine(args))
		// Only the report goes to stdout.
		return run(ctx, &cli{Session: f.Session, stdout: &output{file: os.Stderr}}, args) != 0
	})
	if f.failed = f.failed || failed; !failed {
		f.fixed = append(f.fixed, finding)
	}
	if !failed {
		f.request.Explain = "" // The text is from before the fix.
	}
	if f.request.Installed, err = f.Installed(); err != nil {
		return err
	}
	return f.request.Choose(f.wanted, f.Dir, f.Getenv)
}

func commandLine(args []string) string { return "rocmup " + strings.Join(args, " ") }

// summary ends the report.
func (f *fixer) summary(report doctor.Report) string {
	var text strings.Builder
	variables, inHome := false, false
	for _, finding := range f.fixed {
		fmt.Fprintf(&text, "Applied the fix for: %s\n", finding.Summary)
		for _, args := range finding.Commands {
			fmt.Fprintf(&text, "    %s\n", commandLine(args))
			variables = variables || args[0] == "set" || args[0] == "unset"
			inHome = inHome || args[0] != "wheels"
		}
	}
	if variables {
		text.WriteString("Shims and `rocmup run` have the variables now. For this shell, run: eval \"$(rocmup env)\"\n")
	}
	if inHome {
		text.WriteString("To undo the changes to the toolchain, run: rocmup rollback\n")
	}
	if slices.ContainsFunc(report.Findings, func(finding doctor.Finding) bool { return finding.Severity != doctor.Info }) {
		text.WriteString("The findings above remain. They need root, a change to your shell, or a choice of yours.\n")
	} else if len(f.fixed) == 0 {
		text.WriteString("There was nothing to fix.\n")
	}
	return strings.TrimSuffix(text.String(), "\n")
}
