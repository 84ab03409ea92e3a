// Package tomlfile reads TOML as people type it. Text needs no quotes, so that
// version = 2.10 is 2.10 and never the number 2.1; a list of one needs no
// brackets; and every error has its file and line.
package tomlfile

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"

	"rocmup/internal/fault"
	"rocmup/internal/format"
)

// Error is a mistake at a line of a file.
type Error struct {
	Path    string
	Line    int
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("%s:%d: %s", e.Path, e.Line, e.Message) }

// DecodeText reads text into a pointer to a struct. A key that the struct lacks
// is an error, and errors call the text path.
func DecodeText(path, text string, into any) error {
	strict, err := repair(path, text, reflect.TypeOf(into))
	if err != nil {
		return err
	}
	metadata, err := toml.Decode(strict, into)
	var syntax toml.ParseError
	switch {
	case errors.As(err, &syntax):
		return &Error{path, lineAt(strict, syntax.Position.Start), syntax.Message}
	case err != nil:
		return fmt.Errorf("%s: %s", path, strings.TrimPrefix(err.Error(), "toml: "))
	}
	if unknown := metadata.Undecoded(); len(unknown) > 0 {
		return &Error{path, Line(text, unknown[0]...), fmt.Sprintf("unknown key %q", unknown[0])}
	}
	return nil
}

// DecodeFormat reads a file with a `format` key. It refuses a format above known before it looks at any other key,
// which may be new too. For a missing file the error wraps fs.ErrNotExist.
func DecodeFormat(path string, known int, into any) error {
	text, err := ReadText(path)
	if err != nil {
		return err
	}
	found, _ := find(scan(text), []string{"format"})
	number, _ := strconv.ParseInt(Unquote(found.value.of(text)), 0, 0) // DecodeText reports what is not a number.
	if err := format.Check(int(number), known); err != nil {
		return &Error{path, lineAt(text, found.offset), fault.Text(err)}
	}
	return DecodeText(path, text, into)
}

// Line returns the line on which a key stands, or 1 if it is not there.
func Line(text string, key ...string) int {
	found, _ := find(scan(text), key)
	return lineAt(text, found.offset)
}

// Set gives a key at the top level a value, which is in TOML's syntax. The
// rest of the text, with its comments, stays as it is.
func Set(text, key, value string) string {
	entries := scan(text)
	if found, ok := find(entries, []string{key}); ok && !found.header {
		if found.value.start == found.value.end && strings.HasPrefix(text[found.value.end:], "#") {
			value += " "
		}
		return text[:found.value.start] + value + text[found.value.end:]
	}
	end := len(text)
	for _, e := range entries {
		if e.header {
			end = strings.LastIndexByte(text[:e.offset], '\n') + 1
			break
		}
	}
	before := text[:end]
	if before != "" && !strings.HasSuffix(before, "\n") {
		before += "\n"
	}
	return before + key + " = " + value + "\n" + text[end:]
}

// Quote writes text as a TOML string.
func Quote(text string) string {
	quoted := []byte{'"'}
	for _, b := range []byte(text) {
		switch {
		case b == '"' || b == '\\':
			quoted = append(quoted, '\\', b)
		case b < ' ' || b == 0x7f:
			quoted = fmt.Appendf(quoted, `\u%04x`, b)
		default:
			quoted = append(quoted, b)
		}
	}
	return string(append(quoted, '"'))
}

// Unquote takes off the quotes, straight or curly, that people put around text.
func Unquote(text string) string { return strings.Trim(text, "\"'“”„‘’") }

func find(entries []entry, key []string) (entry, bool) {
	for _, e := range entries {
		if strings.EqualFold(strings.Join(e.key, "\n"), strings.Join(key, "\n")) {
			return e, true
		}
	}
	return entry{}, false
}

func lineAt(text string, offset int) int {
	return 1 + strings.Count(text[:max(0, min(offset, len(text)))], "\n")
}
