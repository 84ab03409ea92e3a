package main

import (
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"rocmup/internal/plain"
	"rocmup/manifest"
	"rocmup/rocm"
)

// completeFromManifest completes a word from a list that the manifest gives.
func (a *cli) completeFromManifest(words func(*manifest.Manifest) []string) cobra.CompletionFunc {
	return func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		_, known, err := a.Settings()
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		return words(known), cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

func releaseWords(known *manifest.Manifest) (words []string) {
	for _, release := range slices.Backward(known.Releases) {
		words = append(words, release.Version.String())
	}
	return words
}

func (a *cli) completeRequestFlags(command *cobra.Command) {
	for flag, words := range map[string]func(*manifest.Manifest) []string{
		"profile": func(m *manifest.Manifest) []string { return plain.Strings(slices.Sorted(maps.Keys(m.Profiles))) },
		"with":    func(m *manifest.Manifest) []string { return plain.Strings(slices.Sorted(maps.Keys(m.Components))) },
		"gpu":     func(m *manifest.Manifest) []string { return append(plain.Strings(m.Hardware.KnownTargets()), "auto") },
		"from": func(*manifest.Manifest) []string {
			return plain.Strings([]rocm.Source{rocm.AMD, rocm.TheRock, rocm.Distro})
		},
	} {
		// It fails only for a flag that the command lacks.
		_ = command.RegisterFlagCompletionFunc(flag, a.completeFromManifest(words))
	}
}
