package main

import (
	"github.com/spf13/cobra"

	"rocmup/internal/toolchain"
)

func init() { register(completionCommand) }

func completionCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "completion SHELL",
		GroupID: groupUpkeep,
		Short:   "Print the script that completes commands and toolchains",
		Long: `Print the completion script for bash, zsh or fish. It completes commands,
flags and the names of installed toolchains.`,
		Example: `  rocmup completion bash > ~/.local/share/bash-completion/completions/rocmup
  rocmup completion zsh > "${fpath[1]}/_rocmup"
  rocmup completion fish > ~/.config/fish/completions/rocmup.fish`,
		ValidArgs: []string{"bash", "zsh", "fish"},
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: func(command *cobra.Command, args []string) error {
			switch args[0] {
			case "bash":
				return command.Root().GenBashCompletionV2(a.stdout, true)
			case "zsh":
				return command.Root().GenZshCompletion(a.stdout)
			default:
				return command.Root().GenFishCompletion(a.stdout, true)
			}
		},
	}
}

// completeToolchain completes a first argument with the installed toolchains' names.
func (a *app) completeToolchain(_ *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	_, state, _ := a.state() // A home that cannot be read completes nothing.
	var names []cobra.Completion
	for _, t := range state.Toolchains {
		names = append(names, t.Name)
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// completeToolchainOrSystem is completeToolchain for commands that also take "system".
func (a *app) completeToolchainOrSystem(command *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	names, directive := a.completeToolchain(command, args, typed)
	if len(args) == 0 {
		names = append(names, toolchain.System)
	}
	return names, directive
}
