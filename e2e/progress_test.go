package e2e

import (
	"strings"
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
)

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

// replayBars returns the lines that stay on the screen, and those that were written over.
func replayBars(written string) (screen, erased []string) {
	for line := range strings.SplitSeq(strings.NewReplacer("\x1b[0K", "", "\x1b[2K", "").Replace(written), "\n") {
		versions := strings.Split(line, "\r")
		erased, screen = append(erased, versions[:len(versions)-1]...), append(screen, versions[len(versions)-1])
	}
	return screen, erased
}

func TestProgressBarsFitTheTerminalAndLeaveNoTrace(t *testing.T) {
	t.Parallel()
	for columns, wantBar := range map[uint16]bool{80: true, 60: true, 20: false} {
		screen, erased := replayBars(installOnTerminal(testkit.NewWorld(t, amdrepo.Releases("6.4.4")), columns))
		for _, line := range erased {
			if len(line) > int(columns) || strings.Contains(line, "Installing") {
				t.Errorf("at %d columns, erased %q", columns, line)
			}
		}
		if shown := strings.Join(erased, "\n"); strings.Contains(shown, "% [") != wantBar {
			t.Errorf("at %d columns, showed:\n%s", columns, shown)
		}
		if left := strings.Join(screen, "\n"); strings.Contains(left, "% [") || !strings.Contains(left, "Installing") {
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
