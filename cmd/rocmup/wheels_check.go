package main

import (
	"context"
	"strings"

	"rocmup/internal/fault"
	"rocmup/rocm"
	"rocmup/wheels"
)

// wheelsSource is the value of check-manifest's --from that checks the sets of wheels alone.
const wheelsSource = "wheels"

// wheelChecks is the part of check-manifest's result that is about the sets of wheels.
type wheelChecks []wheels.SetCheck

// checkWheels compares the sets of wheels of some releases, or of all, with their indexes.
func (a *cli) checkWheels(ctx context.Context, versions []string) (wheelChecks, error) {
	h, err := a.Home()
	if err != nil {
		return nil, err
	}
	settings, known, err := a.Settings()
	if err != nil {
		return nil, err
	}
	releases := make([]rocm.Spec, len(versions))
	for i, text := range versions {
		if releases[i], err = rocm.ParseSpec(text); err != nil {
			return nil, usageError{err}
		}
	}
	indexes := wheels.OpenIndexes(settings, h.Cache)
	defer indexes.Close()
	checks, err := indexes.Check(ctx, known, releases)
	if err == nil && len(checks) == 0 {
		err = fault.Errorf("the manifest has no wheels for ROCm %s", strings.Join(versions, ", ")).
			Next("to check all that it has, run: rocmup check-manifest --from %s", wheelsSource)
	}
	return checks, err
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
