package main

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"rocmup/installers"
	"rocmup/internal/progress"
	"rocmup/internal/project"
	"rocmup/internal/toolchain"
)

func init() { register(installCommand) }

func installCommand(a *app) *cobra.Command {
	var network networkFlags
	var wanted requestFlags
	var dryRun bool
	command := &cobra.Command{
		Use:     "install [VERSION]",
		GroupID: groupInstall,
		Short:   "Install a release beside the others, or add to one",
		Long: `Install a ROCm release into rocmup's home, without root. 6.4 is the newest
6.4.x; "latest" and constraints such as '>=6.2 <7' work too. Without VERSION a
pin decides; outside a project, you get the latest release that your GPUs can use.

For a release that is installed already, --profile, --with and --gpu add to it.
The first toolchain becomes the default; later ones leave the default alone.`,
		Example: `  rocmup install 6.4
  rocmup install 6.4 --profile ml --gpu gfx90a
  rocmup install 5.2 --from distro --dry-run
  rocmup install 6.4 --mirror /media/usb/rocm`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeFromManifest(releaseWords),
		RunE: func(command *cobra.Command, args []string) error {
			if a.sysroot != "" && !dryRun {
				return usageError{errors.New("--sysroot goes with --dry-run")}
			}
			request, err := a.installRequest(wanted, args)
			if err != nil {
				return err
			}
			in, err := a.installer(network)
			if err != nil {
				return err
			}
			defer in.Close()
			if dryRun {
				return a.showPlan(command.Context(), in, request)
			}
			outcome, err := in.Install(command.Context(), request)
			if err != nil {
				return err
			}
			return a.reportOutcome("Installed", outcome)
		},
	}
	wanted.add(a, command)
	network.add(command)
	command.Flags().BoolVar(&dryRun, "dry-run", false, "show what would be fetched, and why")
	a.jsonFlag(command)
	a.sysrootFlag(command)
	return command
}

// installRequest lays the flags over the project's pin, if no version was given.
func (a *app) installRequest(wanted requestFlags, args []string) (installers.Request, error) {
	if len(args) > 0 {
		return wanted.request(args[0]), nil
	}
	request := wanted.request("")
	pin, found, err := project.Find(workingDir())
	if err != nil || !found || pin.Version == toolchain.System {
		return request, err
	}
	a.say("%s asks for ROCm %s.", pin.Path, pin.Version)
	request.Version = pin.Version
	if lock, _, err := pin.ReadLock(); err == nil && lock.Pin == pin.Request() && request.From == "" {
		request.Version, request.From = lock.Version.String(), lock.Build
	}
	if request.Selection.Profile == "" {
		request.Selection.Profile = pin.Selection.Profile
	}
	request.Selection.With = slices.Concat(pin.Selection.With, request.Selection.With)
	request.Selection.GPUs = slices.Concat(pin.Selection.GPUs, request.Selection.GPUs)
	return request, nil
}

type planJSON struct {
	Version    string                `json:"version"`
	Source     toolchain.Source      `json:"source"`
	Name       string                `json:"name"`
	Build      string                `json:"build"`
	Components []toolchain.Component `json:"components"`
	GPUs       []toolchain.Target    `json:"gpus"`
	Packages   []plannedJSON         `json:"packages"`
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

func planAsJSON(plan *installers.Plan) planJSON {
	var packages []plannedJSON
	for _, p := range plan.Packages() {
		packages = append(packages, plannedJSON{p.Name, p.Version, p.URL, p.Size, p.SHA256, p.Reason, p.ForHost})
	}
	return planJSON{
		Version: plan.Build.Release.Version.String(), Source: plan.Build.Source, Name: plan.Build.ToolchainName(), Build: plan.Build.Platform,
		Components: list(plan.Components), GPUs: list(plan.Selection.GPUs), Packages: list(packages),
	}
}

func (a *app) showPlan(ctx context.Context, in *installers.Installer, request installers.Request) error {
	plan, err := in.Plan(ctx, request)
	if err != nil {
		return err
	}
	if a.json {
		return a.printJSON(planAsJSON(plan))
	}
	a.print("%s", in.Summary(plan))
	rows := [][]string{{"PACKAGE", "VERSION", "SIZE", "REASON"}}
	for _, p := range plan.Packages() {
		rows = append(rows, []string{p.Name, p.Version, progress.Bytes(p.Size), p.Reason})
	}
	a.printTable(rows)
	return nil
}
