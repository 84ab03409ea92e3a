package e2e

import (
	"regexp"
	"strings"
	"testing"

	"rocmup/testkit"
)

func TestAvailableOpensWithARecommendation(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t)
	root := w.Sysroot("ID=ubuntu\nVERSION_ID=22.04", "2.35")
	w.AddGPU(root, "0x66af") // A Radeon VII.
	available := func(args ...string) []string {
		return append([]string{"list", "--available", "--sysroot", root}, args...)
	}
	versions := func(table string) string {
		return strings.Join(regexp.MustCompile(`(?m)^\d+\.\d+\.\d+`).FindAllString(table, -1), " ")
	}
	onTerminal := func(args ...string) string { return w.OnTerminal(w.Command("rocmup", available(args...)...), 200, "") }

	piped := w.Rocmup(available()...).OK().Says("rocmup install 6.3.4", "gfx906").
		Prints("6.3.3", "10.2.0")
	short := onTerminal()
	if !strings.HasPrefix(short, "Recommended: ROCm 6.3.4") || !strings.HasSuffix(versions(short), " 6.2.4 6.3.4") ||
		!strings.Contains(short, "--all") {
		t.Errorf("a terminal gets:\n%s", short)
	}
	if all := onTerminal("--all"); versions(all) != versions(piped.Stdout) {
		t.Errorf("--all gives:\n%s", all)
	}
	for filter, want := range map[string]string{"3.1": "3.1.0 3.1.1", ">=10.1": "10.1.0 10.1.0 10.2.0 10.2.0",
		"latest": "10.2.0 10.2.0"} {
		if got := versions(onTerminal(filter)); got != want {
			t.Errorf("%s gives %s, want %s", filter, got, want)
		}
	}
	var result struct {
		Recommended struct{ Version string }
		Releases    []struct{ Version string }
	}
	w.Rocmup(available("--json")...).OK().Decode(&result)
	if result.Recommended.Version != "6.3.4" || len(result.Releases) != len(strings.Fields(versions(piped.Stdout))) {
		t.Errorf("the JSON recommends %q, among %d releases", result.Recommended.Version, len(result.Releases))
	}
	w.Rocmup(available("6.9")...).Exits(1).Says("6.9")
	w.Rocmup(available("six")...).Exits(2)
	w.Line("list 6.4").Exits(2).Says("--available")

	w.AddGPU(root, "0x67a0") // No release supports this one.
	if screen := onTerminal(); !strings.HasPrefix(screen, "Nothing is recommended") ||
		!strings.Contains(screen, "does not support gfx701") {
		t.Errorf("a terminal gets:\n%s", screen)
	}
}

func TestPinWritesProductsAsTargets(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t)
	w.Rocmup("pin", "6.4", "--gpu", "RX 7900 XTX;mi300x", "--gpu", "auto").OK()
	w.Rocmup("pin", "6.2", "--gpu", "RX 7900 XTZ").Exits(1).Says("RX 7900 XTX")
	w.Sh("cat rocm-toolchain.toml").Prints(`"6.4"`, `gpus = ["gfx1100", "gfx942", "auto"]`)
}
