package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"rocmup/installers"
	"rocmup/internal/progress"
	"rocmup/rocm"
)

// networkFlags say where files may come from.
type networkFlags struct {
	offline, allowUnsigned bool
	mirror                 string
	// downloads says that the command has these flags, and so may write to the cache.
	downloads bool
	// These are flags of install alone.
	force, noCache bool
}

func (f *networkFlags) add(command *cobra.Command) {
	f.downloads = true
	command.Flags().BoolVar(&f.offline, "offline", false, "use only what is in the cache")
	command.Flags().StringVar(&f.mirror, "mirror", "", "use only the mirror in `DIR` or at that URL")
	command.Flags().BoolVar(&f.allowUnsigned, "allow-unsigned", false, "accept files that AMD does not sign, over https")
}

// requestFlags say what to have of a release.
type requestFlags struct {
	profile, from string
	with, gpus    []string
	// without is a flag of install alone.
	without []string
}

func (f *requestFlags) add(a *cli, command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.profile, "profile", "", "take `PROFILE`: opencl, runtime, dev (the default), ml or full")
	flags.StringSliceVar(&f.with, "with", nil, "take these `COMPONENTS` too, such as rocblas,miopen")
	flags.StringVar(&f.from, "from", "", "take it from `SOURCE`: amd, therock or distro")
	flags.StringSliceVar(&f.gpus, "gpu", nil, "take kernels and build for these `TARGETS` only, or auto, or all")
	a.completeRequestFlags(command)
}

func (f *requestFlags) request(version string) installers.Request {
	selection := rocm.Selection{
		Profile: rocm.Profile(f.profile), With: named[rocm.Component](f.with),
		Without: named[rocm.Component](f.without),
	}
	// A product's name has spaces.
	for _, gpu := range f.gpus {
		selection.GPUs = append(selection.GPUs, rocm.Target(gpu))
	}
	return installers.Request{Version: version, From: f.from, Selection: selection}
}

// named also splits at the spaces and semicolons of lists that were meant for other tools.
func named[S ~string](texts []string) (names []S) {
	for _, word := range strings.Fields(strings.ReplaceAll(strings.Join(texts, " "), ";", " ")) {
		names = append(names, S(word))
	}
	return names
}

// installer returns one for the machine that --sysroot names, else this one. The caller closes it.
func (a *cli) installer(network networkFlags) (*installers.Installer, error) {
	h, homeErr := a.Home()
	if homeErr != nil {
		return nil, homeErr
	}
	if err := h.CheckOwner(); err != nil && network.downloads {
		return nil, err
	}
	settings, known, settingsErr := a.Settings()
	machine, machineErr := a.Machine()
	if err := errors.Join(settingsErr, machineErr); err != nil {
		return nil, err
	}
	return installers.New(installers.Options{
		Home: h, Config: settings, Manifest: known, Machine: machine, Progress: progress.New(a.Stderr, a.Getenv),
		Begin:   a.begin,
		Offline: network.offline, Mirror: network.mirror, AllowUnsigned: network.allowUnsigned, Force: network.force,
		NoCache: network.noCache,
	}), nil
}

type outcomeJSON struct {
	Name    string      `json:"name"`
	Version string      `json:"version"`
	Source  rocm.Source `json:"source"`
	Prefix  string      `json:"prefix"`
	Default bool        `json:"default"`
	Changed bool        `json:"changed"`
}

func outcomeAsJSON(outcome installers.Outcome) outcomeJSON {
	t := outcome.Toolchain
	return outcomeJSON{t.Name, versionText(t), t.Source, t.Prefix, outcome.Default == t.Name, outcome.Changed}
}

// reportOutcome tells what an install did, and what to do next.
func (a *cli) reportOutcome(verb string, outcome installers.Outcome) error {
	if a.json {
		return a.printJSON(outcomeAsJSON(outcome))
	}
	a.sayOutcome(verb, outcome)
	a.sayDefault(outcome)
	return nil
}

func (a *cli) sayOutcome(verb string, outcome installers.Outcome) {
	if t := outcome.Toolchain; outcome.Changed {
		a.Say("%s %s (%s) in %s.", verb, t.Name, t.Contents(), t.Prefix)
	} else {
		a.Say("%s (%s) is already installed.", t.Name, t.Contents())
	}
}

func (a *cli) sayDefault(outcome installers.Outcome) {
	if outcome.Default == outcome.Toolchain.Name {
		a.Say("It is the default.\n\tto check it, run: rocmup doctor")
	} else {
		a.Say("The default is %s.\n\tto switch, run: rocmup use %s", outcome.Default, outcome.Toolchain.Name)
	}
}
