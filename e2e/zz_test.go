package e2e

import (
	"fmt"
	"strings"
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
	"rocmup/testkit/kfdsim"
	"rocmup/testkit/realrocm"
)

func TestZZ(t *testing.T) {
	w := testkit.NewWorld(t, realrocm.Debian12.Host)
	kfdsim.Attach(w, kfdsim.GPUs("gfx1031")...)
	_ = amdrepo.Tiny
	guide := w.Read(testkit.Checkout() + "/docs/guide/README.md")
	_, src, _ := strings.Cut(guide, "```cpp\n")
	src, _, _ = strings.Cut(src, "```")
	w.Write("squares.hip", src)
	w.MirrorAMD(testkit.StoppedServer())
	for _, line := range []string{"rocmup doctor", "rocmup list --available", "rocmup install --gpu auto", "rocmup doctor --fix", "hipcc squares.hip -o squares; eval \"$(rocmup env)\"; ./squares", "HIP_VISIBLE_DEVICES=1 rocmup doctor --try -- ./squares",
		"rocmup install 7.14 --gpu auto", "rocmup use 5.2 --test 'hipcc squares.hip -o squares && ./squares'", "rocmup list", "rocmup pin 5.2; rocmup sync; rocmup current", "rocmup info 6.4", "rocmup status", "rocmup info 5.2", "rocmup install --gpu 'Ryzen AI Max+ 395' --dry-run 7.14", "rocmup wheels torch --dry-run", "rocmup bundle dist ./squares", "rocmup history", "rocmup"} {
		screen, _ := replayBars(strings.NewReplacer(w.Home, "/home/me/.local/share/rocmup", w.Dir, "/home/me", "\r\n", "\n", "\t", "        ").Replace(w.OnTerminal(w.Command("sh", "-c", line), 80, "")))
		fmt.Println("$", line)
		fmt.Println(strings.Join(screen, "\n"))
	}
}
