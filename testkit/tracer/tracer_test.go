package tracer

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// The tests of kills and full disks prove nothing unless the tracer sees each call, and can stop it.
func TestCallsAreSeenFailedAndKilled(t *testing.T) {
	// The shell writes a and b itself. Its child, whose calls are not judged, writes c.
	const script = `printf 1 > a; read -r line < a; cp a c; printf 2 > b`
	for name, c := range map[string]struct {
		atWriteOfB   Verdict
		status       int
		wantContents string
	}{
		"left alone": {Verdict{}, 0, "a=1 b=2 c=1 "},
		"failed":     {Verdict{Fail: syscall.ENOSPC}, 1, "a=1 b= c=1 "},
		"killed":     {Verdict{Kill: true}, -1, "a=1 b= c=1 "},
	} {
		dir, _ := filepath.EvalSymlinks(t.TempDir())
		command := exec.Command("sh", "-c", script)
		command.Dir = dir
		var seen []string
		trace, err := Run(command, func(call Call) Verdict {
			if !call.IsUnder(dir) || call.Kind == Close {
				return Verdict{}
			}
			seen = append(seen, fmt.Sprint(call.Kind, " ", filepath.Base(call.Path)))
			if seen[len(seen)-1] == "write b" {
				return c.atWriteOfB
			}
			return Verdict{}
		})
		var contents string
		for _, file := range []string{"a", "b", "c"} {
			text, _ := os.ReadFile(filepath.Join(dir, file))
			contents += fmt.Sprintf("%s=%s ", file, text)
		}
		if got := strings.Join(seen, ", "); err != nil || got != "create a, write a, create b, write b" ||
			trace.Status != c.status || contents != c.wantContents {
			t.Errorf("%s: saw %q; status %d, files %q, error %v", name, got, trace.Status, contents, err)
		}
	}
}
