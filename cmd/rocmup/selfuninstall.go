package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"rocmup/shims/startup"
)

func selfUninstallCommand(a *cli) *cobra.Command {
	var yes bool
	command := &cobra.Command{
		Use:   "uninstall",
		Short: "Remove rocmup, its toolchains and its line in start-up files",
		Long: `Remove what rocmup made: its programs, toolchains, history and cache in the
home, and its line in start-up files. Linked directories, config.toml and any
other file of yours stay. In a home that you cannot write, only your own default
and start-up lines go.

On a terminal it asks first. This cannot be rolled back.`,
		Example: "  rocmup self uninstall --yes",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return a.selfUninstall(command.Context(), yes) },
	}
	command.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return command
}

func (a *cli) selfUninstall(ctx context.Context, yes bool) error {
	h, err := a.Home()
	if err != nil {
		return err
	}
	s, err := a.Store()
	if err != nil {
		return err
	}
	if !yes && !h.IsReadOnly() && !a.confirm(ctx, fmt.Sprintf("Remove rocmup and every toolchain in %s?", h.Dir)) {
		return errors.New("nothing was removed")
	}
	if h.IsReadOnly() {
		a.Say("%s is not yours to change, and stays.", h.Dir)
	} else {
		left, err := s.Erase(ctx, startup.Scripts()...)
		if err != nil {
			return err
		}
		a.Say("Removed rocmup's files from %s.", h.Dir)
		for _, path := range left {
			a.Say("Kept %s, which rocmup did not make.", path)
		}
	}
	changed, err := startup.Remove(h, a.Getenv)
	for _, path := range changed {
		a.Say("Removed rocmup's line from %s. Shells that are open keep their variables.", path)
	}
	return errors.Join(err, s.ForgetUserHistory())
}

// confirm asks a person at a terminal. A script is taken at its word.
func (a *cli) confirm(ctx context.Context, question string) bool {
	if !isTerminal(a.Stdin) {
		return true
	}
	fmt.Fprintf(a.Stderr, "%s [y/N] ", question)
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.Stdin).ReadString('\n') // No answer is no.
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case line := <-answer:
		return line == "y" || line == "yes"
	case <-ctx.Done():
		return false
	}
}
