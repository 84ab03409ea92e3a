package main

import (
	"strings"

	"github.com/spf13/cobra"

	"rocmup/installers/choose"
	"rocmup/rocm"
)

// networkFlags adds the flags that say where files may come from.
func (a *cli) networkFlags(command *cobra.Command) {
	command.Flags().BoolVar(&a.Offline, "offline", false, "use only what is in the cache")
	command.Flags().StringVar(&a.Permissions.Mirror, "mirror", "", "use only the mirror in `DIR` or at that URL")
	command.Flags().BoolVar(&a.AllowUnsigned, "allow-unsigned", false, "accept files that AMD does not sign, over https")
}

// requestFlags say what to have of a release.
type requestFlags struct {
	profile, from string
	with, gpus    []string
	portable      bool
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

func (f *requestFlags) addPortable(command *cobra.Command) {
	command.Flags().BoolVar(&f.portable, "portable", false, "bring even the libraries that this machine has, for other nodes")
}

func (f *requestFlags) request() choose.Request {
	request := choose.Request{From: f.from, Profile: rocm.Profile(f.profile), With: named[rocm.Component](f.with),
		Without: named[string](f.without), Portable: f.portable}
	// A product's name has spaces.
	for _, gpu := range f.gpus {
		request.GPUs = append(request.GPUs, rocm.Target(gpu))
	}
	return request
}

// named also splits at the spaces and semicolons of lists that were meant for other tools.
func named[S ~string](texts []string) (names []S) {
	for _, word := range strings.Fields(strings.ReplaceAll(strings.Join(texts, " "), ";", " ")) {
		names = append(names, S(word))
	}
	return names
}
