// Package logscan finds many regular expressions in a long log in one pass. Go's regexp reads about 10 MB a second
// for each pattern, so it is run only near the phrases without which a pattern cannot match.
package logscan

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
)

const (
	// keySize is the length of the start of a phrase by which it is looked up.
	keySize = 4
	// reach is how far a match may extend on either side of its phrase.
	reach = 400
	// A log may repeat itself without end, so only the first and the last places of each phrase are examined.
	placesAtEachEnd = 24
	tableBits       = 16
)

// Scanner holds a list of patterns, which match without regard to case.
type Scanner struct {
	patterns []*regexp.Regexp
	phrases  []phrase
	// table maps the hash of a key to indices of phrases.
	table [1 << tableBits][]uint16
	// used marks the entries of table that are not empty. Unlike table, it fits the processor's cache.
	used [1 << tableBits]bool
}

type phrase struct {
	text    []byte
	pattern int
}

// New fails for a pattern that is malformed, or that can match without a fixed phrase of four characters.
func New(patterns []string) (*Scanner, error) {
	s := &Scanner{}
	for i, pattern := range patterns {
		parsed, err := syntax.Parse(pattern, syntax.Perl)
		if err != nil {
			return nil, err
		}
		texts := requiredPhrases(parsed)
		if shortest(texts) < keySize {
			return nil, fmt.Errorf("the pattern %q has only the fixed phrases %q", pattern, texts)
		}
		for _, text := range texts {
			key := hash([]byte(text))
			s.table[key], s.used[key] = append(s.table[key], uint16(len(s.phrases))), true
			s.phrases = append(s.phrases, phrase{[]byte(text), i})
		}
		s.patterns = append(s.patterns, regexp.MustCompile("(?i)"+pattern))
	}
	return s, nil
}

func hash(text []byte) uint32 {
	const lowerCase, multiplier = 0x20202020, 2654435761
	return (binary.LittleEndian.Uint32(text) | lowerCase) * multiplier >> (32 - tableBits)
}

// Scan returns the matches of each pattern with their groups. It reads text as people paste it: wrapped, coloured,
// quoted with "> ", or in UTF-16. Patterns see every run of white space as one blank.
func (s *Scanner) Scan(log string) [][][]string {
	text := normalise(log)
	places := make([][]int, len(s.patterns))
	for i, found := range s.findPhrases(text) {
		places[s.phrases[i].pattern] = append(places[s.phrases[i].pattern], found...)
	}
	matches := make([][][]string, len(s.patterns))
	for i, pattern := range s.patterns {
		slices.Sort(places[i])
		for rest := places[i]; len(rest) > 0; {
			start, end := max(rest[0]-reach, 0), 0
			for ; len(rest) > 0 && (end == 0 || rest[0] < end); rest = rest[1:] {
				end = min(rest[0]+reach, len(text))
			}
			matches[i] = append(matches[i], pattern.FindAllStringSubmatch(wholeWords(text, start, end), -1)...)
		}
	}
	return matches
}

func (s *Scanner) findPhrases(text []byte) [][]int {
	places, counts := make([][]int, len(s.phrases)), make([]int, len(s.phrases))
	for at := 0; at+keySize <= len(text); at++ {
		key := hash(text[at:])
		if !s.used[key] {
			continue
		}
		for _, i := range s.table[key] {
			want := s.phrases[i].text
			last := at + len(want) - 1
			if last >= len(text) || text[last]|0x20 != want[len(want)-1]|0x20 || !bytes.EqualFold(text[at:last+1], want) {
				continue
			}
			if counts[i]++; counts[i] <= 2*placesAtEachEnd {
				places[i] = append(places[i], at)
			} else {
				places[i][placesAtEachEnd+counts[i]%placesAtEachEnd] = at
			}
		}
	}
	return places
}

// wholeWords leaves out a word that the start or the end would cut.
func wholeWords(text []byte, start, end int) string {
	window := text[start:end]
	if i := bytes.IndexByte(window[:min(reach/2, len(window))], ' '); start > 0 {
		window = window[i+1:]
	}
	if i := bytes.LastIndexByte(window, ' '); end < len(text) && i > len(window)-reach/2 {
		window = window[:max(i, 0)]
	}
	return strings.ToValidUTF8(string(window), "")
}

func normalise(log string) []byte {
	const escape = 0x1b
	text := make([]byte, 0, len(log))
	for i := 0; i < len(log); i++ {
		switch c := log[i]; {
		case c > ' ' && c < 0x80 && c != '`' && (c != '>' || i == 0 || log[i-1] != '\n'):
			text = append(text, c)
		case c == ' ' && len(text) > 0 && text[len(text)-1] != ' ': // The last case again, for speed.
			text = append(text, ' ')
		case c == 0 || c >= 0xfe: // UTF-16 and its byte order mark.
		case c == escape && strings.HasPrefix(log[i+1:], "["):
			i = len(log) - len(strings.TrimLeft(log[i+2:], "0123456789;")) // The loop skips the final letter.
		case c == '`':
			text = append(text, '\'')
		case strings.HasPrefix(log[i:], "‘") || strings.HasPrefix(log[i:], "’"):
			text, i = append(text, '\''), i+len("‘")-1
		case c >= 0x80:
			text = append(text, c)
		case len(text) > 0 && text[len(text)-1] != ' ':
			text = append(text, ' ')
		}
	}
	return bytes.TrimSuffix(text, []byte(" "))
}
