package e2e

import (
	"flag"
	"fmt"
	"html"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/kfdsim"
	"rocmup/testkit/realrocm"
)

var renewPicture = flag.Bool("picture", false, "write docs/demo.svg from the session of TestTheReadmesSession")

// The README's picture is this session, on a terminal.
func TestTheReadmesSession(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, realrocm.Debian12.Host)
	gpus := kfdsim.Attach(w, kfdsim.GPUs("gfx1030")...)
	w.Write("kernel.hip", realrocm.KernelSource)
	if *renewPicture {
		// "rocmup list" shows the cache's size, which would include other tests' packages.
		w.Env["ROCMUP_CACHE"] = filepath.Join(filepath.Dir(w.Home), "picture-cache")
	}
	forPicture := strings.NewReplacer(w.Home, "~/.local/share/rocmup", "\r\n", "\n", "\t", "        ")
	var session []string
	for _, line := range []string{
		"rocmup install 5.2 --gpu auto", "hipcc kernel.hip -o kernel && ./kernel   # on a simulated GPU",
		"rocmup use system", "rocmup rollback", "rocmup list",
	} {
		command := w.Command("sh", "-c", line)
		command.Env = append(command.Env, "TERM=xterm")
		written := forPicture.Replace(w.OnTerminal(command, 120, ""))
		if !command.ProcessState.Success() {
			t.Fatalf("%s failed:\n%s", line, written)
		}
		screen, _ := replayBars(written)
		session = append(append(session, "$ "+line), screen...)
	}
	if shown := strings.Join(session, "\n"); strings.Contains(shown, "://") || strings.ContainsAny(shown, "\r\x1b") {
		t.Fatalf("the picture would show a URL or what is left of a progress bar:\n%s", shown)
	}
	if launches := gpus.TakeLaunches(); len(launches) != 1 || launches[0].Code != "gfx1030" {
		t.Errorf("launched: %v", launches)
	}
	if *renewPicture {
		w.Must(os.WriteFile(filepath.Join(testkit.Checkout(), "docs/demo.svg"), []byte(drawTerminal(session)), 0o644))
	}
}

func drawTerminal(lines []string) string {
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="940" height="%d" font-family="monospace" font-size="13">`+
		"\n"+`<rect width="100%%" height="100%%" rx="6" fill="#1c1f26"/>`+"\n", len(lines)*18+24)
	for i, line := range lines {
		colour := "#d8dee9"
		if strings.HasPrefix(line, "$ ") {
			colour = "#8fd694"
		}
		fmt.Fprintf(&svg, `<text x="14" y="%d" fill="%s" xml:space="preserve">%s</text>`+"\n", i*18+24, colour,
			html.EscapeString(line))
	}
	return svg.String() + "</svg>\n"
}
