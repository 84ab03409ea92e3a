package e2e

import (
	"regexp"
	"strings"
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
)

var eraseBars = regexp.MustCompile("\r\x1b\\[([0-9])A\x1b\\[J")

// installOnTerminal returns everything that was written to a terminal of that width.
func installOnTerminal(w *testkit.World, columns uint16) string {
	w.T.Helper()
	command := w.Command("rocmup", "install", "6.4.4")
	written := w.OnTerminal(command, columns, "")
	if !command.ProcessState.Success() {
		w.T.Fatalf("%v\n%s", command.ProcessState, written)
	}
	return strings.ReplaceAll(written, "\r\n", "\n")
}

// replayBars returns the lines that stay on the screen, and those that were erased.
func replayBars(written string) (screen, erased []string) {
	moves := eraseBars.FindAllStringSubmatch(written, -1)
	for i, text := range eraseBars.Split(written, -1) {
		for line := range strings.Lines(text) {
			screen = append(screen, strings.TrimSuffix(line, "\n"))
		}
		if i < len(moves) {
			top := len(screen) - int(moves[i][1][0]-'0')
			erased, screen = append(erased, screen[top:]...), screen[:top]
		}
	}
	return screen, erased
}

func TestProgressBarsFitTheTerminalAndLeaveNoTrace(t *testing.T) {
	t.Parallel()
	for columns, wantBar := range map[uint16]bool{80: true, 20: false} {
		screen, erased := replayBars(installOnTerminal(testkit.NewWorld(t, amdrepo.Releases("6.4.4")), columns))
		for _, line := range erased {
			if len(line) >= int(columns) || strings.Contains(line, "Installing") {
				t.Errorf("at %d columns, erased %q", columns, line)
			}
		}
		if shown := strings.Join(erased, "\n"); strings.Contains(shown, "% [") != wantBar ||
			!strings.Contains(shown, "B of ") {
			t.Errorf("at %d columns, showed:\n%s", columns, shown)
		}
		if left := strings.Join(screen, "\n"); strings.Contains(left, "B of ") || !strings.Contains(left, "Installing") {
			t.Errorf("at %d columns, left:\n%s", columns, left)
		}
	}
}

func TestProgressIsPlainWhereAskedFor(t *testing.T) {
	t.Parallel()
	for variable, value := range map[string]string{"NO_COLOR": "1", "TERM": "dumb"} {
		w := testkit.NewWorld(t, amdrepo.Releases("6.4.4"))
		w.Env[variable] = value
		if written := installOnTerminal(w, 80); strings.ContainsAny(written, "\r\x1b") ||
			strings.Contains(written, "% [") {
			t.Errorf("under %s: %q", variable, written)
		}
	}
	testkit.NewWorld(t, amdrepo.Releases("6.4.4")).Rocmup("install", "6.4.4").OK().Omits("\r", "\x1b", "% [")
}
