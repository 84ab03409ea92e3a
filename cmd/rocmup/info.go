package main

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"rocmup/installers"
	"rocmup/internal/plain"
	"rocmup/manifest"
	"rocmup/rocm"
)

func init() { register(infoCommand) }

func infoCommand(a *cli) *cobra.Command {
	var from string
	command := &cobra.Command{
		Use:     "info VERSION",
		GroupID: groupInspect,
		Short:   "Show what a toolchain has, or what a release is made of",
		Long: `Show the build that "rocmup install VERSION" would take on this machine: where it
comes from, its components and their packages, and the fixes that the manifest
applies, each with its reason. What no source confirmed is marked as inferred.
It needs no network.

For an installed toolchain it also shows the components, GPUs and packages that
are installed.`,
		Example: `  rocmup info 3.0
  rocmup info 6.4 --json`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeFromManifest(releaseWords),
		RunE: func(_ *cobra.Command, args []string) error {
			return a.info(installers.Request{Version: args[0], From: from})
		},
	}
	command.Flags().StringVar(&from, "from", "", "show the build from `SOURCE`: amd, therock or distro")
	a.jsonFlag(command)
	return command
}

type infoJSON struct {
	offerJSON
	Prefix      string          `json:"prefix,omitempty"`
	Contents    *contentsJSON   `json:"contents,omitempty"`
	LLVM        int             `json:"llvm"`
	URLs        []string        `json:"urls"`
	Note        string          `json:"note,omitempty"`
	Unconfirmed []string        `json:"unconfirmed"`
	Builds      []string        `json:"builds"`
	Components  []componentJSON `json:"components"`
	Fixes       []fixJSON       `json:"fixes"`
}

type componentJSON struct {
	Name     rocm.Component         `json:"name"`
	Packages []manifest.PackageName `json:"packages"`
	Profiles []rocm.Profile         `json:"profiles"`
}

type fixJSON struct {
	Change   string `json:"change"`
	Reason   string `json:"reason"`
	Inferred bool   `json:"inferred"`
}

func (a *cli) info(request installers.Request) error {
	h, state, err := a.State()
	if err != nil {
		return err
	}
	installed, _ := state.Named(request.Version)
	if installed.Source == rocm.Linked {
		return a.printLinked(installed)
	}
	in, err := a.installer(networkFlags{offline: true})
	if err != nil {
		return err
	}
	defer in.Close()
	info, err := in.Info(request)
	if installed.Tree == "" && err == nil {
		installed, _ = state.Named(info.Build.ToolchainName())
	}
	// The installed build may not be the one that would be chosen today.
	if installed.Tree != "" && request.From == "" {
		info, err = in.Info(installers.Request{Version: installed.Name, From: installed.Build})
	}
	if err != nil {
		return err
	}
	installed, _ = state.Named(info.Build.ToolchainName())
	report := infoJSON{
		offerJSON: a.offerAsJSON(info.Offer, state.Names()), Prefix: installed.Prefix, LLVM: info.Build.LLVM,
		URLs: list(info.Build.URLs),
		Note: info.Build.Release.Note, Unconfirmed: list(info.Build.Release.Unconfirmed), Fixes: []fixJSON{},
	}
	if installed.Tree != "" && installed.Build == info.Build.Platform {
		if report.Contents, err = contentsOf(h, installed); err != nil {
			return err
		}
	}
	for _, build := range info.Builds {
		report.Builds = append(report.Builds, build.Platform)
	}
	for _, component := range info.Components {
		report.Components = append(report.Components,
			componentJSON{component.Name, list(component.Packages), list(component.Profiles)})
	}
	for _, fix := range info.Fixes {
		report.Fixes = append(report.Fixes, fixJSON{fix.String(), fix.Reason, fix.Inferred})
	}
	if a.json {
		return a.printJSON(report)
	}
	a.printRelease(info, report)
	if report.Contents != nil {
		a.printInstalledContents(installed, *report.Contents)
	}
	a.printContents(report)
	return nil
}

func (a *cli) printLinked(t rocm.Toolchain) error {
	if a.json {
		return a.printJSON(outcomeJSON{Name: t.Name, Version: versionText(t), Source: t.Source, Prefix: t.Prefix})
	}
	a.printTable([][]string{{"Toolchain:", t.Name}, {"Version:", cmp.Or(versionText(t), "unknown")},
		{"Linked to:", t.LinkedDir}, {"Prefix:", t.Prefix}})
	return nil
}

func inferredIf(inferred bool, text string) string {
	if inferred {
		return text + " (inferred)"
	}
	return text
}

func (a *cli) printRelease(info installers.Info, report infoJSON) {
	build, release := info.Build, info.Build.Release
	var builds []string
	for _, other := range info.Builds {
		builds = append(builds, inferredIf(other.Inferred, other.Platform))
	}
	if release.Unlisted {
		report.Note = "newer than the manifest, so all of this is inferred from the newest release"
	}
	rows := [][]string{
		{"Release:", inferredIf(release.Inferred, report.Version)},
		{"Toolchain:", report.Name},
		{"Installed:", report.Prefix},
		{"Build:", inferredIf(build.Inferred, report.Build+", from "+string(report.Source))},
		{"From:", cmp.Or(strings.Join(report.URLs, " or "), "this machine's apt sources")},
		{"Needs:", "glibc " + report.Glibc + " or later"},
		{"LLVM:", inferredIf(slices.Contains(release.Unconfirmed, "llvm"), strconv.Itoa(report.LLVM))},
		{"Builds:", plain.Join(builds)},
		{"Inferred:", plain.Join(release.Unconfirmed)},
		{"Here:", report.notes()},
		{"Note:", report.Note},
	}
	a.printTable(slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" }))
}

func (a *cli) printContents(report infoJSON) {
	rows := [][]string{{"COMPONENT", "PROFILES", "PACKAGES (? is inferred, and taken if it exists)"}}
	for _, component := range report.Components {
		rows = append(rows, []string{string(component.Name),
			cmp.Or(strings.Join(plain.Strings(component.Profiles), ","), "only --with"), plain.Join(component.Packages)})
	}
	a.print("")
	a.printTable(rows)
	a.print("\nFixes:")
	for _, fix := range report.Fixes {
		a.print("  %s\n      %s", fix.Change, inferredIf(fix.Inferred, fix.Reason))
	}
}
