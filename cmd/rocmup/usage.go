package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"rocmup/internal/fault"
	"rocmup/internal/plain"
)

// This file puts wrong usage into rocmup's words, in place of cobra's.

// otherCommand is wrong usage whose message already names the right command.
type otherCommand struct{ error }

const upgradeRocmup = "to upgrade rocmup itself, run the install.sh of the newer release, or install its .deb or .rpm"

// habits answers the commands that people know from rustup, uv and package managers.
var habits = map[string]string{
	"default":      "to choose the default toolchain, run: rocmup use VERSION\n\tto see it, run: rocmup list",
	"show":         "to see the toolchain that applies here, run: rocmup current\n\tto see all, run: rocmup list",
	"remove":       "to remove a toolchain, run: rocmup uninstall VERSION",
	"rm":           "to remove a toolchain, run: rocmup uninstall VERSION",
	"add":          "to add a component, run: rocmup install VERSION --with COMPONENT",
	"component":    "to add a component, run: rocmup install VERSION --with COMPONENT",
	"toolchain":    "toolchains have commands of their own, such as: rocmup list, rocmup install, rocmup uninstall",
	"override":     "to choose a toolchain for this directory, run: rocmup pin VERSION",
	"ls":           "to list the toolchains, run: rocmup list",
	"exec":         "to run a command under a toolchain, run: rocmup run [VERSION] -- COMMAND",
	"upgrade":      "to get a toolchain's newest patch, run: rocmup update\n\t" + upgradeRocmup,
	"version":      "to see rocmup's version, run: rocmup --version\n\tto see ROCm's, run: rocmup current",
	"self update":  upgradeRocmup,
	"self upgrade": upgradeRocmup,
}

// checkCommandName refuses a command line that starts with no command of rocmup's.
func checkCommandName(root *cobra.Command, args []string) error {
	parent := root
	if len(args) > 0 && args[0] == "help" {
		args = args[1:]
	}
	for i, name := range args {
		if !parent.HasSubCommands() || strings.HasPrefix(name, "-") || strings.HasPrefix(name, cobra.ShellCompRequestCmd) {
			break
		}
		var known []string
		for _, child := range parent.Commands() {
			if !child.Hidden {
				known = append(known, child.Name())
			}
		}
		if child, _, _ := parent.Find([]string{name}); child != parent {
			parent = child
			continue
		}
		typed := strings.Join(args[:i+1], " ")
		next, isHabit := habits[typed]
		if !isHabit {
			next = fmt.Sprintf("run: %s --help", parent.CommandPath())
			if nearest := plain.Nearest(name, known); len(nearest) > 0 {
				next = fmt.Sprintf("did you mean %q?\n\t%s", nearest[0], next)
			}
		}
		return otherCommand{fault.Errorf("there is no command %q", typed).Then(next)}
	}
	return nil
}

// explainUsageErrors wraps the checks of a command and of those below it.
func explainUsageErrors(command *cobra.Command) {
	command.SetFlagErrorFunc(explainFlag)
	if accepts := command.Args; command.Runnable() && !command.Hidden {
		command.Args = func(command *cobra.Command, args []string) error {
			if accepts != nil && accepts(command, args) != nil {
				return explainArguments(command, accepts, args)
			}
			return checkNoneEmpty(command, args)
		}
	}
	for _, child := range command.Commands() {
		explainUsageErrors(child)
	}
}

func explainArguments(command *cobra.Command, accepts cobra.PositionalArgs, args []string) error {
	usage := "usage: " + strings.TrimSuffix(command.UseLine(), " [flags]")
	for n := len(args) - 1; n >= 0; n-- {
		if accepts(command, args[:n]) == nil {
			return fault.Errorf("%s does not take the argument %q", command.Name(), args[n]).Then(usage)
		}
	}
	if len(command.ValidArgs) > 0 {
		return fault.Errorf("%s needs one of these: %s", command.Name(), plain.Join(command.ValidArgs)).Then(usage)
	}
	return fault.Errorf("%s needs more arguments", command.Name()).Then(usage)
}

// versionFlags name a version, which must not be empty either.
var versionFlags = []string{"for", "good", "bad", "rocm"}

// checkNoneEmpty keeps an unset variable in a script from passing for "system", or for the default.
func checkNoneEmpty(command *cobra.Command, args []string) error {
	const advice = "is empty; if it comes from a variable, that is not set"
	// After the first argument, those of run and bisect are another command's.
	if strings.Contains(command.Use, " -- ") {
		args = args[:min(1, len(args))]
	}
	if slices.ContainsFunc(args, func(argument string) bool { return strings.TrimSpace(argument) == "" }) {
		return fmt.Errorf("an argument of %s %s", command.Name(), advice)
	}
	for _, name := range versionFlags {
		if flag := command.Flags().Lookup(name); flag != nil && flag.Changed && strings.TrimSpace(flag.Value.String()) == "" {
			return fmt.Errorf("the version after --%s %s", name, advice)
		}
	}
	return nil
}

func explainFlag(command *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		typed := "--" + unknown.GetSpecifiedName()
		if letters := unknown.GetSpecifiedShortnames(); letters != "" {
			typed = "-" + letters
		}
		var known []string
		command.Flags().VisitAll(func(flag *pflag.Flag) { known = append(known, "--"+flag.Name) })
		return fmt.Errorf("%s has no flag %s; its flags are %s", command.Name(), typed, plain.Join(known))
	}
	if bare, ok := errors.AsType[*pflag.ValueRequiredError](err); ok {
		placeholder, _ := pflag.UnquoteUsage(bare.GetFlag())
		return fmt.Errorf("--%s needs a value: --%[1]s %s", bare.GetFlag().Name, placeholder)
	}
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		wanted := "a whole number, 0 or more"
		switch invalid.GetFlag().Value.Type() {
		case "bool":
			wanted = "no value"
		case "stringSlice":
			wanted = "a list with commas"
		}
		return fmt.Errorf("--%s takes %s, not %q", invalid.GetFlag().Name, wanted, invalid.GetValue())
	}
	if odd, ok := errors.AsType[*pflag.InvalidSyntaxError](err); ok {
		return fmt.Errorf("%q is not a flag; a flag looks like --name or --name=value", odd.GetSpecifiedFlag())
	}
	return err
}
