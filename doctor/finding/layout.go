package finding

import (
	"fmt"
	"strings"

	"rocmup/internal/plain"
)

const (
	// width is the number of columns that text is wrapped to.
	width  = 80
	indent = "    "
)

// String lays a finding out for a terminal.
func (f Finding) String() string {
	heading := fmt.Sprintf("%s[%s]: %s", f.Severity, f.ID, f.Summary)
	if f.Explains == Confirmed {
		heading += " (confirmed on this machine)"
	}
	lines := wrap(strings.Fields(heading), "", indent, "")
	for line := range strings.Lines(f.Evidence) {
		lines = append(lines, wrap(strings.Fields(line), "  | ", "  |   ", "")...)
	}
	if len(f.Steps) > 0 {
		lines = append(lines, "  fix:", f.Steps.Layout())
	}
	return plain.Text(strings.Join(lines, "\n"))
}

// Layout indents a fix for a terminal. A long command is continued with a backslash, because a terminal would break it
// in the middle of a word. It can be pasted as it stands.
func (f Fix) Layout() string {
	var lines []string
	for _, step := range f {
		if line := indent + step.String(); len(line) <= width {
			lines = append(lines, line)
			continue
		}
		margin := indent
		if step.Alternative {
			margin += "#   "
		}
		if step.Command != "" {
			lines = append(lines, wrap(shellWords(oneLine(step.Command)), margin, margin+"  ", ` \`)...)
		}
		if step.Note != "" {
			lines = append(lines, wrap(strings.Fields(oneLine(step.Note)), indent+"# ", indent+"# ", "")...)
		}
	}
	return strings.Join(lines, "\n")
}

// wrap ends each line but the last with the continuation. A word that is longer than a line stays whole.
func wrap(words []string, first, later, continuation string) (lines []string) {
	line := first
	for i, word := range words {
		room := width - len(continuation)
		if i == len(words)-1 {
			room = width
		}
		switch {
		case i == 0:
			line += word
		case len(line)+1+len(word) > room:
			lines, line = append(lines, line+continuation), later+word
		default:
			line += " " + word
		}
	}
	return append(lines, line)
}

// shellWords splits a command at the blanks outside its quotes.
func shellWords(command string) []string {
	var quote rune
	var escaped bool
	return strings.FieldsFunc(command, func(r rune) bool {
		switch {
		case escaped:
			escaped = false
		case r == '\\' && quote != '\'':
			escaped = true
		case r == quote:
			quote = 0
		case quote == 0 && (r == '\'' || r == '"'):
			quote = r
		default:
			return quote == 0 && r == ' '
		}
		return false
	})
}
