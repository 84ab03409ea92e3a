package main

import (
	"context"

	"rocmup/installers"
	"rocmup/internal/progress"
	"rocmup/rocm"
)

type planJSON struct {
	Version    string           `json:"version"`
	Source     rocm.Source      `json:"source"`
	Name       string           `json:"name"`
	Build      string           `json:"build"`
	Components []rocm.Component `json:"components"`
	GPUs       []rocm.Target    `json:"gpus"`
	Packages   []plannedJSON    `json:"packages"`
}

type plannedJSON struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	URL     string `json:"url"`
	Size    int64  `json:"size"`
	SHA256  string `json:"sha256"`
	Reason  string `json:"reason"`
	ForHost bool   `json:"for_host"`
}

func packagesAsJSON(packages []rocm.Package) (entries []plannedJSON) {
	for _, p := range packages {
		entries = append(entries, plannedJSON{p.Name, p.Version, p.URL, p.Size, p.SHA256, p.Reason, p.ForHost})
	}
	return list(entries)
}

func planAsJSON(plan *installers.Plan) planJSON {
	return planJSON{
		Version: plan.Build.Release.Version.String(), Source: plan.Build.Source, Name: plan.Build.ToolchainName(),
		Build:      plan.Build.Platform,
		Components: list(plan.Components), GPUs: list(plan.Selection.Targets()), Packages: packagesAsJSON(plan.Packages()),
	}
}

// showPlans is install --dry-run.
func (a *cli) showPlans(ctx context.Context, in *installers.Installer, requests []installers.Request) error {
	var plans []planJSON
	for i, request := range requests {
		plan, err := in.Plan(ctx, request)
		if err != nil {
			return err
		}
		if plans = append(plans, planAsJSON(plan)); a.json {
			continue
		}
		if i > 0 {
			a.print("")
		}
		a.print("%s", in.Summary(plan))
		rows := [][]string{{"PACKAGE", "VERSION", "SIZE", "REASON"}}
		for _, p := range plan.Packages() {
			rows = append(rows, []string{p.Name, p.Version, progress.Bytes(p.Size), p.Reason})
		}
		a.printTable(rows)
	}
	return printOneOrMany(a, "releases", plans)
}

// printOneOrMany prints, with --json, a single result as it is and several as a list under a key.
func printOneOrMany[T any](a *cli, key string, results []T) error {
	switch {
	case !a.json:
		return nil
	case len(results) == 1:
		return a.printJSON(results[0])
	}
	return a.printJSON(map[string][]T{key: results})
}
