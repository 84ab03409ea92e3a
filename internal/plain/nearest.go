package plain

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// maxSuggestions keeps a list of suggestions to one short line.
const maxSuggestions = 3

// Nearest returns up to three of known, the closest to word first.
func Nearest(word string, known []string) []string {
	word = strings.ToLower(word)
	distance := func(candidate string) int {
		candidate = strings.ToLower(candidate)
		if strings.Contains(candidate, word) {
			return 0
		}
		return levenshtein.ComputeDistance(word, candidate)
	}
	ranked := slices.Clone(known)
	slices.SortFunc(ranked, func(a, b string) int {
		return cmp.Or(cmp.Compare(distance(a), distance(b)), cmp.Compare(a, b))
	})
	ranked = slices.Compact(ranked)
	return ranked[:min(maxSuggestions, len(ranked))]
}
