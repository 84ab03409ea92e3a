package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"rocmup/app"
	"rocmup/doctor"
	"rocmup/doctor/finding"
	"rocmup/internal/plain"
)

func (a *cli) doctorFix(ctx context.Context, request doctor.Request, wanted string) error {
	fixes, err := a.Fix(ctx, request, wanted)
	report := fixes.Report
	if err != nil {
		return err
	}
	if a.json {
		err = a.printReportAsJSON(report, fixes.Fixed)
	} else {
		a.printReport(report, request.Explain != "" && len(fixes.Fixed) == 0)
		a.print("\n%s", fixSummary(fixes))
		err = statusOf(report)
	}
	if err == nil && fixes.Failed {
		return exitStatus(exitFailed)
	}
	return err
}

// fixSummary ends the report.
func fixSummary(f app.Fixes) string {
	var text strings.Builder
	variables, inHome := false, false
	for _, found := range f.Fixed {
		fmt.Fprintf(&text, "Applied the fix for: %s\n", found.Summary)
		for _, action := range found.Actions {
			fmt.Fprintf(&text, "    rocmup %s\n", plain.Command(action.Args()...))
			switch action.(type) {
			case finding.SetVariables, finding.UnsetVariables:
				variables, inHome = true, true
			case finding.Extend, finding.Repair:
				inHome = true
			}
		}
	}
	if variables {
		text.WriteString("Shims and `rocmup run` have the variables now.\nFor this shell, run: eval \"$(rocmup env)\"\n")
	}
	if inHome {
		text.WriteString("To undo the changes to the toolchain, run: rocmup rollback\n")
	}
	if slices.ContainsFunc(f.Report.Findings, func(finding doctor.Finding) bool { return finding.Severity != doctor.Info }) {
		text.WriteString("The findings above remain. They need root, a change to your shell, or a choice of yours.\n")
	} else if len(f.Fixed) == 0 {
		text.WriteString("There was nothing to fix.\n")
	}
	return strings.TrimSuffix(text.String(), "\n")
}
