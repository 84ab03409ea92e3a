package tomlfile

import (
	"fmt"
	"slices"
	"strings"
)

// maxNesting is several times what any of rocmup's files needs. The parser has no limit.
const maxNesting = 32

// entry is a key or a table's header as it is typed, with its place in the text.
type entry struct {
	key    string
	offset int
	// top is set for a key that is in no table. Its value is then text[start:end], and beforeLast is the end of the
	// value's last token but one.
	top                    bool
	start, beforeLast, end int
}

// quoteValues puts quotes around every value that has none, and notes where the keys are, which the parser does not
// tell. It adds and removes no line, and leaves mistakes for the parser to find.
func quoteValues(path, text string) (string, []entry, error) {
	var quoted strings.Builder
	var entries []entry
	var open []byte
	var inValue, inTables bool
	outer := -1 // The entry whose value is being read, if it is not part of another's.
	for at := 0; at < len(text); {
		rest, size := text[at:], 1
		token, isSpace := rest[:1], strings.IndexByte(" \t\n#", rest[0]) >= 0
		switch {
		case token == "#":
			token = rest[:lengthUntil(rest, "\n")]
			size = len(token)
		case isSpace:
			inValue = inValue && (token != "\n" || len(open) > 0)
		case len(open) > 0 && (token == "]" || token == "}"):
			open, inValue = open[:len(open)-1], true
		case len(open) > 0 && token == ",":
			inValue = open[len(open)-1] == '['
		case !inValue:
			var parts int
			size, parts = keyLength(rest)
			if parts > maxNesting {
				return "", nil, tooDeep(path, text, at)
			}
			token = rest[:size]
			inValue, inTables = strings.HasSuffix(token, "="), inTables || token[0] == '['
			if len(open) == 0 {
				outer = len(entries)
			}
			start := len(text) - len(strings.TrimLeft(rest[size:], " \t"))
			entries = append(entries, entry{token, at, !inTables && len(open) == 0, start, start, start})
		case token == "[" || token == "{":
			if open, inValue = append(open, rest[0]), token == "["; len(open) > maxNesting {
				return "", nil, tooDeep(path, text, at)
			}
		case token == `"` || token == "'":
			size = stringLength(rest)
			token = rest[:size]
		default:
			size = bareLength(rest, len(open) > 0)
			token = Quote(Unquote(rest[:size]))
		}
		quoted.WriteString(token)
		if at += size; !isSpace {
			entries[outer].beforeLast, entries[outer].end = entries[outer].end, max(entries[outer].end, at)
		}
	}
	return quoted.String(), entries, nil
}

func tooDeep(path, text string, offset int) error {
	return At(path, lineAt(text, offset), fmt.Errorf("lists and tables are nested more than %d deep", maxNesting))
}

// keyLength measures a header, or a key with its equals sign, and counts its dotted parts.
func keyLength(text string) (size, parts int) {
	for parts = 1; size < len(text) && text[size] != '\n' && text[size] != '#'; size++ {
		switch text[size] {
		case '=':
			return size + 1, parts
		case '.':
			parts++
		case '"', '\'':
			size += stringLength(text[size:]) - 1
		}
	}
	return size, parts
}

// bareLength measures a value without quotes.
func bareLength(text string, inList bool) int {
	ends := "#\n"
	if inList {
		ends += ",]}"
	}
	return len(strings.TrimRight(text[:lengthUntil(text, ends)], " \t"))
}

// stringLength measures the string that text starts with. One that is not closed takes all the rest.
func stringLength(text string) int {
	quote := text[:1]
	if long := strings.Repeat(quote, 3); strings.HasPrefix(text, long) {
		quote = long
	}
	for i := len(quote); i < len(text); i++ {
		if text[i] == '\\' && quote[0] == '"' {
			i++
		} else if strings.HasPrefix(text[i:], quote) {
			return len(text) - len(strings.TrimLeft(text[i:], quote))
		}
	}
	return len(text)
}

func lengthUntil(text, characters string) int {
	if i := strings.IndexAny(text, characters); i >= 0 {
		return i
	}
	return len(text)
}

// names reports whether the entry's key is name, or has it as one of its dotted parts.
func (e entry) names(name string) bool {
	key := strings.Trim(e.key, "[]= \t")
	return slices.ContainsFunc(append(strings.Split(key, "."), key), func(part string) bool {
		return strings.EqualFold(Unquote(strings.TrimSpace(part)), name)
	})
}

func findTop(entries []entry, name string) (entry, bool) {
	if i := slices.IndexFunc(entries, func(e entry) bool { return e.top && e.names(name) }); i >= 0 {
		return entries[i], true
	}
	return entry{}, false
}

// Line returns the line on which a key stands, or else the table that would hold it, or else 1. A table's name is
// given n times for the nth of a list of tables.
func Line(text string, key ...string) int {
	_, entries, _ := quoteValues("", text) // Decoding reports the error.
	offset := 0
	for i, name := range key {
		if i > 0 && name == key[i-1] && len(entries) > 0 {
			entries = entries[1:]
		}
		if found := slices.IndexFunc(entries, func(e entry) bool { return e.names(name) }); found >= 0 {
			entries, offset = entries[found:], entries[found].offset
		}
	}
	return lineAt(text, offset)
}

func lineAt(text string, offset int) int {
	return 1 + strings.Count(text[:max(0, min(offset, len(text)))], "\n")
}
