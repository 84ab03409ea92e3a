package main

import (
	"io"

	"github.com/spf13/cobra"

	"rocmup/home"
	"rocmup/internal/environ"
	"rocmup/machine/host"
	"rocmup/machine/recording"
)

// cli is the process as a command sees it.
type cli struct {
	stdin   io.Reader
	stdout  *output
	stderr  io.Writer
	environ []string

	started bool
	json    bool
	sysroot string
}

func (a *cli) getenv(name string) string { return environ.Parse(a.environ)[name] }

func (a *cli) home() (home.Home, error) { return home.Locate(a.getenv) }

// state returns the home and the generation in force.
func (a *cli) state() (home.Home, home.State, error) {
	h, err := a.home()
	if err != nil {
		return home.Home{}, home.State{}, err
	}
	state, err := h.Load()
	return h, state, err
}

// machine is the one that --sysroot names, else this one.
func (a *cli) machine() (*host.Machine, error) {
	if a.sysroot == "" {
		return host.Local(), nil
	}
	return recording.Open(a.sysroot)
}

func (a *cli) jsonFlag(command *cobra.Command) {
	command.Flags().BoolVar(&a.json, "json", false, "print the result as JSON")
}

func (a *cli) sysrootFlag(command *cobra.Command) {
	command.Flags().StringVar(&a.sysroot, "sysroot", "", "work for the machine recorded in `DIR`, not this one")
}
