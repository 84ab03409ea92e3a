package app

import (
	"maps"
	"slices"

	"rocmup/installers/choose"
	"rocmup/internal/plain"
	"rocmup/manifest"
	"rocmup/rocm"
)

// Vocabulary is a kind of word that a shell can complete from the manifest.
type Vocabulary func(*manifest.Manifest) []string

// Words lists a vocabulary.
func (s *Session) Words(vocabulary Vocabulary) ([]string, error) {
	_, known, err := s.Settings()
	if err != nil {
		return nil, err
	}
	return vocabulary(known), nil
}

// ReleaseWords has the newest first.
func ReleaseWords(known *manifest.Manifest) (words []string) {
	for _, release := range slices.Backward(known.Releases) {
		words = append(words, release.Version.String())
	}
	return append(words, rocm.Nightly)
}

// ProfileWords are the values of --profile.
func ProfileWords(known *manifest.Manifest) []string {
	return plain.Strings(slices.Sorted(maps.Keys(known.Profiles)))
}

// ComponentWords are the values of --with.
func ComponentWords(known *manifest.Manifest) []string {
	return plain.Strings(slices.Sorted(maps.Keys(known.Components)))
}

// GPUWords are the values of --gpu.
func GPUWords(known *manifest.Manifest) []string {
	return append(plain.Strings(known.Hardware.KnownTargets()), "auto")
}

// SourceWords are the values of --from.
func SourceWords(*manifest.Manifest) []string { return plain.Strings(choose.Sources) }
