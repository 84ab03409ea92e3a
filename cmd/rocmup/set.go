package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"rocmup/internal/fault"
	"rocmup/internal/plain"
	"rocmup/internal/set"
	"rocmup/rocm"
	"rocmup/shims"
)

func init() {
	register(setCommand)
	register(unsetCommand)
}

func setCommand(a *cli) *cobra.Command {
	var version string
	command := &cobra.Command{
		Use:     "set [NAME=VALUE...]",
		GroupID: groupSwitch,
		Short:   "Keep environment variables with a toolchain",
		Long: `Keep variables with the toolchain that applies here, or with the one after
--for. Shims, shells, "rocmup run" and module files then set them. A value in
your own environment wins. Without arguments, it lists the variables.

They follow "rocmup update", and "rocmup rollback" undoes the change. In a home
that you cannot write, they are yours alone.`,
		Example: `  rocmup set HSA_OVERRIDE_GFX_VERSION=10.3.0
  rocmup set HIP_VISIBLE_DEVICES=0 --for 6.4
  rocmup set`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			settings := rocm.Settings{}
			for _, argument := range args {
				name, value, found := strings.Cut(argument, "=")
				if !found || name == "" {
					return usageError{fmt.Errorf("%q is not NAME=VALUE; write it with no spaces around the =", argument)}
				}
				settings[name] = value
			}
			t, err := a.toolchainToSet(version)
			if err == nil && len(args) > 0 {
				t, err = a.changeSettings(command.Context(), t, settings, nil)
			}
			if err != nil {
				return err
			}
			return a.printSettings(t)
		},
	}
	a.forFlag(command, &version)
	a.jsonFlag(command)
	return command
}

func unsetCommand(a *cli) *cobra.Command {
	var version string
	command := &cobra.Command{
		Use:     "unset NAME...",
		GroupID: groupSwitch,
		Short:   `Remove variables that "rocmup set" keeps`,
		Long:    `Remove variables from the toolchain that applies here, or from the one after --for.`,
		Example: `  rocmup unset HSA_OVERRIDE_GFX_VERSION
  rocmup unset HIP_VISIBLE_DEVICES --for 6.4`,
		Args: cobra.MinimumNArgs(1),
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
			t, _ := a.toolchainToSet(version) // Without one, there is nothing to complete.
			return t.Settings.Names(), cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(command *cobra.Command, names []string) error {
			if i := slices.IndexFunc(names, func(name string) bool { return !rocm.IsVariableName(name) }); i >= 0 {
				return usageError{fmt.Errorf("%q is not the name of a variable", names[i])}
			}
			t, err := a.toolchainToSet(version)
			if err != nil {
				return err
			}
			if absent := set.Without(names, t.Settings.Names()); len(absent) > 0 {
				a.Say("%s does not keep %s. If your shell has exported it, run: unset %s", t.Name,
					plain.Join(absent), absent[0])
			}
			_, err = a.changeSettings(command.Context(), t, nil, names)
			return err
		},
	}
	a.forFlag(command, &version)
	return command
}

func (a *cli) forFlag(command *cobra.Command, version *string) {
	command.Flags().StringVar(version, "for", "", "change the toolchain `VERSION`, not the one that applies here")
	complete := func(command *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		return a.completeToolchain(command, nil, typed)
	}
	_ = command.RegisterFlagCompletionFunc("for", complete) // The flag exists.
}

// toolchainToSet returns the toolchain as the home has it, without what a pin lays over it.
func (a *cli) toolchainToSet(version string) (rocm.Toolchain, error) {
	if version == "" {
		choice, err := a.Selected()
		if err != nil {
			return rocm.Toolchain{}, err
		}
		version = choice.Toolchain.Name
	}
	if version == rocm.System {
		return rocm.Toolchain{}, fault.Errorf("variables are kept with a toolchain, and \"system\" is none").
			Next("name one with --for VERSION, or adopt the system's ROCm with: rocmup link NAME DIR")
	}
	return a.Find(version)
}

// changeSettings returns the toolchain as it is afterwards.
func (a *cli) changeSettings(ctx context.Context, t rocm.Toolchain, settings rocm.Settings, unset []string) (
	rocm.Toolchain, error,
) {
	s, err := a.Store()
	if err != nil {
		return t, err
	}
	changed, err := s.Set(ctx, t.Name, settings, unset)
	if err != nil {
		return t, err
	}
	if changed {
		a.Say("Changed the variables of %s.\n\tto undo it, run: rocmup rollback", t.Name)
	}
	users := shims.Installed{}.Environ(a.Environ, rocm.Toolchain{Name: rocm.System})
	for _, name := range settings.Names() {
		if i := slices.IndexFunc(users, func(entry string) bool { return strings.HasPrefix(entry, name+"=") }); i >= 0 &&
			users[i] != name+"="+settings[name] {
			a.Say("warning: your environment has %s, which wins\n\trun: unset %s", users[i], name)
		}
	}
	t.Settings = t.Settings.With(settings, unset)
	return t, nil
}

func (a *cli) printSettings(t rocm.Toolchain) error {
	if a.json {
		variables := map[string]string{}
		maps.Copy(variables, t.Settings)
		return a.printJSON(struct {
			Name      string            `json:"name"`
			Variables map[string]string `json:"variables"`
		}{t.Name, variables})
	}
	if len(t.Settings) == 0 {
		a.Say("%s keeps no variables.\n\tto add one, run: rocmup set NAME=VALUE", t.Name)
	}
	for _, assignment := range t.Settings.Assignments() {
		a.print("%s", assignment)
	}
	return nil
}
