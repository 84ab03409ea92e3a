package shims

import (
	"encoding/base64"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"

	"rocmup/internal/environ"
	"rocmup/internal/plain"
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
	// kept holds a digest for each variable of `rocmup set`. Their text could outgrow the 128 KiB that the kernel
	// allows one variable, and then no program would start.
	kept []digest
	// shims is the directory that was taken off PATH, and shimsAt its place there.
	shims   string
	shimsAt int
	// addedShims is the directory that was put on PATH.
	addedShims string
}

// digest stands for a variable's name and value.
type digest string

const digestLength = 8

func digestOf(name, value string) digest {
	hash := fnv.New64a()
	hash.Write([]byte(name + "=" + value))
	return digest(base64.RawStdEncoding.EncodeToString(hash.Sum(nil)[2:]))
}

// restore takes the recorded values out of v, and brings back the user's. A value that has changed since is the user's
// new one.
func (r record) restore(v environ.Variables) {
	for name, value := range r.set {
		if now, ok := v[name]; ok && now == value {
			delete(v, name)
			if own, ok := r.saved[name]; ok {
				v[name] = own
			}
		}
	}
	if len(r.kept) == 0 {
		return
	}
	kept := slices.Sorted(slices.Values(r.kept))
	for name, value := range v {
		if _, found := slices.BinarySearch(kept, digestOf(name, value)); found && rocm.IsVariableName(name) {
			delete(v, name)
		}
	}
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
	if len(r.kept) > 0 {
		word("kept", "", strings.Join(plain.Strings(r.kept), ""))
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
		case kind == "kept":
			for ; len(value) >= digestLength; value = value[digestLength:] {
				r.kept = append(r.kept, digest(value[:digestLength]))
			}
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
