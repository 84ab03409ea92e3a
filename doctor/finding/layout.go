package finding

import (
	"fmt"
	"strings"

	"rocmup/internal/plain"
)

const indent = "    "

// String lays a finding out for a terminal.
func (f Finding) String() string {
	heading := fmt.Sprintf("%s[%s]: %s", f.Severity, f.ID, f.Summary)
	if f.Explains == Confirmed {
		heading += " (confirmed on this machine)"
	}
	lines := plain.Wrap(heading, "", indent)
	for line := range strings.Lines(f.Evidence) {
		lines = append(lines, plain.Wrap(line, "  | ", "  |   ")...)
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
		if line := indent + step.String(); len(line) <= plain.Width {
			lines = append(lines, line)
			continue
		}
		margin := indent
		if step.Alternative {
			margin += "#   "
		}
		if step.Command != "" {
			lines = append(lines, plain.WrapCommand(oneLine(step.Command), margin)...)
		}
		if step.Note != "" {
			lines = append(lines, plain.Wrap(oneLine(step.Note), indent+"# ", indent+"# ")...)
		}
	}
	return strings.Join(lines, "\n")
}
