package shims

import (
	"strconv"
	"strings"

	"rocmup/internal/environ"
	"rocmup/rocm"
)

// recordVariable tells a later rocmup, of this home or another, how to take a
// toolchain out of the environment again.
const recordVariable = "ROCMUP_APPLIED"

// recordFormat opens the variable. Any other opening is read as no record.
const recordFormat = "1"

// record is what applying a toolchain did. It is stored as words of the form
// KIND:NAME="value" with Go's quoting, which unlike JSON keeps every byte.
type record struct {
	prefix string
	// lists are the search paths that got entries.
	lists []string
	// set holds the values that were given, and saved the user's own from before.
	set, saved environ.Variables
	// shims is the directory that was taken off PATH, and shimsAt its place there.
	shims   string
	shimsAt int
	// addedShims is the directory that was put on PATH.
	addedShims string
}

func newRecord(prefix string) record {
	return record{prefix: prefix, set: environ.Variables{}, saved: environ.Variables{}}
}

func (r record) String() string {
	text := []byte(recordFormat)
	word := func(kind, name, value string) {
		text = strconv.AppendQuoteToASCII(append(text, " "+kind+":"+name+"="...), value)
	}
	word("prefix", "", r.prefix)
	word("lists", "", strings.Join(r.lists, ":"))
	for _, name := range sortedKeys(r.set) {
		word("set", name, r.set[name])
	}
	for _, name := range sortedKeys(r.saved) {
		word("saved", name, r.saved[name])
	}
	if r.shims != "" {
		word("shims", strconv.Itoa(r.shimsAt), r.shims)
	}
	if r.addedShims != "" {
		word("added", "", r.addedShims)
	}
	return string(text)
}

// parseRecord reads as much of a record as is sound.
func parseRecord(text string) record {
	r := newRecord("")
	text, ok := strings.CutPrefix(text, recordFormat+" ")
	for ok {
		key, rest, _ := strings.Cut(text, "=")
		quoted, err := strconv.QuotedPrefix(rest)
		if err != nil {
			break
		}
		value, _ := strconv.Unquote(quoted) // QuotedPrefix has checked it.
		switch kind, name, _ := strings.Cut(key, ":"); {
		case strings.Contains(value, "\x00"):
		case kind == "prefix":
			r.prefix = value
		case kind == "lists":
			for name := range strings.SplitSeq(value, ":") {
				if rocm.IsVariableName(name) {
					r.lists = append(r.lists, name)
				}
			}
		case kind == "set" && rocm.IsVariableName(name):
			r.set[name] = value
		case kind == "saved" && rocm.IsVariableName(name):
			r.saved[name] = value
		case kind == "added":
			r.addedShims = value
		case kind == "shims":
			at, _ := strconv.Atoi(name) // A damaged place is the first.
			r.shims, r.shimsAt = value, max(at, 0)
		}
		text, ok = strings.CutPrefix(rest[len(quoted):], " ")
	}
	return r
}
