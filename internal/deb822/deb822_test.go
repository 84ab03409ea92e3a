package deb822

import (
	"bytes"
	"slices"
	"testing"
)

func TestFields(t *testing.T) {
	const text = "\n# a comment\nPackage: a\r\ndepends: b,\n# another\n\tc\nDepends-Not: x\n \t\r\n\nPackage:b\nSHA256:\n 1\n 2"
	var got [][3]string
	for paragraph := range Paragraphs([]byte(text)) {
		got = append(got, [3]string{paragraph.Field("Package"), paragraph.Field("Depends"), paragraph.Field("SHA256")})
	}
	if want := [][3]string{{"a", "b,\nc", ""}, {"b", "", "1\n2"}}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzParagraphs(f *testing.F) {
	f.Add([]byte("Package: a\n b\n\n\nPackage: c"))
	f.Fuzz(func(t *testing.T, text []byte) {
		var joined []byte
		for paragraph := range Paragraphs(text) {
			paragraph.Field("Package")
			joined = append(append(joined, paragraph...), '\n')
		}
		if !slices.EqualFunc(bytes.Fields(joined), bytes.Fields(text), bytes.Equal) {
			t.Errorf("paragraphs %q lose some of %q", joined, text)
		}
	})
}
