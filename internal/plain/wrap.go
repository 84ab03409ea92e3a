package plain

import (
	"strings"
)

// Width is the number of columns that text is wrapped to.
const Width = 80

// Wrap breaks prose into lines, of which the first and the later ones have their own margins.
func Wrap(text, first, later string) []string { return wrap(strings.Fields(text), first, later, "") }

// WrapCommand continues a long command with backslashes. It can be pasted as it stands.
func WrapCommand(command, margin string) []string {
	return wrap(shellWords(command), margin, margin+"  ", ` \`)
}

// FitCommands gives a long step's command lines of its own, since a terminal would break it in the middle of a word.
func FitCommands(message string, columns int) string {
	const tab = "        "
	lines := strings.Split(message, "\n")
	for i, line := range lines {
		colon := strings.Index(line, ": rocmup ")
		if before, _, found := strings.Cut(line, "run: "); found {
			colon = len(before + "run")
		}
		if colon > 0 && line[0] == '\t' && len(tab)+len(line[1:]) > columns {
			lines[i] = strings.Join(append(Wrap(line[:colon+1], tab, tab), WrapCommand(line[colon+1:], tab+"  ")...), "\n")
		}
	}
	return strings.Join(lines, "\n")
}

// wrap ends each line but the last with the continuation. A word that is longer than a line stays whole.
func wrap(words []string, first, later, continuation string) (lines []string) {
	line := first
	for i, word := range words {
		room := Width - len(continuation)
		if i == len(words)-1 {
			room = Width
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
