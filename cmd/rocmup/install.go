package main

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"rocmup/app"
	"rocmup/home/project"
	"rocmup/installers"
	"rocmup/internal/fault"
	"rocmup/rocm"
)

func init() { register(installCommand) }

func installCommand(a *cli) *cobra.Command {
	var network networkFlags
	var wanted requestFlags
	var dryRun bool
	command := &cobra.Command{
		Use:     "install [VERSION..]",
		GroupID: groupInstall,
		Short:   "Install a release beside the others, or add to one",
		Long: `Install a ROCm release into rocmup's home, without root. 6.4 is the newest
6.4.x; "latest" and constraints such as '>=6.2 <7' work too. Without VERSION a
pin decides; outside a project, you get the latest release that your GPUs can use.

For a release that is installed already, --profile, --with and --gpu add to it,
and --without takes components or GPUs out. "rocmup rollback" undoes either.
The first toolchain becomes the default; later ones leave the default alone.`,
		Example: `  rocmup install 6.4
  rocmup install 6.4 --profile ml --gpu gfx90a
  rocmup install 6.2 6.4 --no-cache
  rocmup install 6.4 --without miopen,gfx906
  rocmup install 5.2 --from distro --dry-run
  rocmup install 6.4 --mirror /media/usb/rocm`,
		ValidArgsFunction: a.completeFromManifest(app.ReleaseWords),
		RunE: func(command *cobra.Command, args []string) error {
			if a.Sysroot != "" && !dryRun {
				return usageError{errors.New("--sysroot goes with --dry-run")}
			}
			requests, err := a.installRequests(wanted, args)
			if errors.Is(err, project.ErrUnmanaged) {
				request := wanted.request("")
				askedForMore := a.json || request.From != "" || !request.Selection.Equal(rocm.Selection{})
				return a.nothingToInstall(err, askedForMore, "to install a release, run: rocmup install VERSION")
			} else if err != nil {
				return err
			}
			in, err := a.installer(network)
			if err != nil {
				return err
			}
			defer in.Close()
			if dryRun {
				return a.showPlans(command.Context(), in, requests)
			}
			if len(requests) == 1 {
				return a.install(command.Context(), in, requests)
			}
			return a.installAsOneStep(command.Context(), in, requests, "install "+strings.Join(args, " "))
		},
	}
	wanted.add(a, command)
	command.Flags().StringSliceVar(&wanted.without, "without", nil, "leave out, or take out, these `COMPONENTS` or GPU targets")
	network.add(command)
	command.Flags().BoolVar(&network.noCache, "no-cache", false, "keep none of the downloads, as for a container image")
	command.Flags().BoolVar(&network.force, "force", false, "keep the toolchain although something that it needs cannot be had")
	command.Flags().BoolVar(&dryRun, "dry-run", false, "show what would be fetched, and why")
	a.jsonFlag(command)
	a.sysrootFlag(command)
	return command
}

// installAsOneStep installs several versions so that one rollback undoes them all.
func (a *cli) installAsOneStep(ctx context.Context, in *installers.Installer, requests []installers.Request,
	description string) error {
	for _, request := range requests {
		if err := in.Validate(request); err != nil {
			return err
		}
	}
	_, before, _ := a.State() // The install reports what is wrong with the home.
	if err := a.install(ctx, in, requests); err != nil {
		return err
	}
	s, err := a.Store()
	if err != nil {
		return err
	}
	return s.Merge(ctx, before.Generation, description)
}

// install stops at the first failure. The toolchains before it stay.
func (a *cli) install(ctx context.Context, in *installers.Installer, requests []installers.Request) error {
	var results []outcomeJSON
	for i, request := range requests {
		outcome, err := in.Install(ctx, request)
		if err != nil {
			for _, later := range requests[i+1:] {
				err = fault.Wrap(err).Next("%s was not tried", later.Version)
			}
			return err
		}
		results = append(results, outcomeAsJSON(outcome))
		if a.json {
			continue
		}
		a.sayOutcome("Installed", outcome)
		if outcome.Changed && len(request.Selection.Without) > 0 {
			a.Say("Files that were taken out stay on the disk for rollback.\n\tto free them, run: rocmup gc")
		}
		if i == len(requests)-1 {
			a.sayDefault(outcome)
		}
	}
	return printOneOrMany(a, "toolchains", results)
}

// frameworks maps what people try to install here to the argument of `rocmup wheels`.
var frameworks = map[string]string{"torch": "torch", "pytorch": "torch", "torchvision": "torch", "jax": "jax"}

// installRequests returns one request for each version, or the one that no version stands for.
func (a *cli) installRequests(wanted requestFlags, versions []string) (requests []installers.Request, _ error) {
	for _, version := range versions {
		if framework, found := frameworks[strings.ToLower(version)]; found {
			return nil, fault.Errorf("%s is a Python package, not a release of ROCm", version).
				Next("run: rocmup wheels %s", framework)
		}
		requests = append(requests, wanted.request(version))
	}
	if len(requests) > 0 {
		return requests, nil
	}
	request, err := a.impliedRequest(wanted)
	return []installers.Request{request}, err
}

// impliedRequest lays the flags over the project's pin. --without is for the toolchain that applies here, if one does.
func (a *cli) impliedRequest(wanted requestFlags) (installers.Request, error) {
	request := wanted.request("")
	without := request.Selection.Without
	if choice, err := a.Selected(); len(without) > 0 && err == nil && choice.Toolchain.Tree != "" {
		return wanted.request(choice.Toolchain.Name), nil
	}
	here, found, err := project.Load(a.Dir)
	if err != nil || !found {
		return request, err
	}
	_, state, _ := a.State() // The install reports what is wrong with the home.
	if err := here.CheckInstallable(state); err != nil {
		return request, err
	}
	a.Say("%s asks for ROCm %s.", here.Path, here.Version)
	request.Version, request.From, request.Selection = here.Install(request.From, request.Selection)
	request.Selection.Without = without
	return request, nil
}
