// Package deb822 reads Debian's paragraphs of fields. It slices its input and
// decodes nothing until asked, since a distro's index holds 60,000 paragraphs of
// which a plan needs fifty; pault.ag/go/debian decodes them all.
package deb822

import (
	"bytes"
	"iter"
	"strings"
)

// Paragraph is the text of one paragraph.
type Paragraph []byte

// Paragraphs walks text that blank lines divide.
func Paragraphs(text []byte) iter.Seq[Paragraph] {
	return func(yield func(Paragraph) bool) {
		start, end := 0, 0
		for line := range bytes.Lines(text) {
			if line[0] <= ' ' && len(bytes.TrimSpace(line)) == 0 {
				if end > start && !yield(text[start:end]) {
					return
				}
				start = end + len(line)
			}
			end += len(line)
		}
		if end > start {
			yield(text[start:end])
		}
	}
}

// Field returns a field's value, its continuation lines joined by line feeds.
// Names are compared without case, and lines that start with # are skipped.
func (p Paragraph) Field(name string) string {
	var lines []string
	for line := range bytes.Lines(p) {
		switch {
		case line[0] == '#':
		case lines == nil:
			if len(line) > len(name) && line[len(name)] == ':' && bytes.EqualFold(line[:len(name)], []byte(name)) {
				lines = append(lines, string(bytes.TrimSpace(line[len(name)+1:])))
			}
		case line[0] == ' ' || line[0] == '\t':
			lines = append(lines, string(bytes.TrimSpace(line)))
		default:
			return strings.TrimSpace(strings.Join(lines, "\n"))
		}
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}
