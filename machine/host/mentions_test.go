package host

import (
	"slices"
	"strings"
	"testing"
)

func TestTextsAreFoundAcrossChunks(t *testing.T) {
	for gap := scanChunk - 20; gap < scanChunk+90; gap += 3 {
		file := "liba.so.1\x00" + strings.Repeat("\x00", gap) + "liba.so.22\x00liba.so.1\x01liba.so"
		if got := findTexts(strings.NewReader(file), "liba.so"); !slices.Equal(got,
			[]string{"liba.so.1", "liba.so.22", "liba.so"}) {
			t.Fatalf("after %d bytes: %q", gap, got)
		}
	}
}
