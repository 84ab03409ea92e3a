package e2e

import (
	"strings"
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/scripted"
)

func TestFilesThatUsersWriteHaveLimits(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, scripted.Toolchains, testkit.SiteManifest(""))
	w.Do("pin 3.1")
	for _, c := range []struct{ file, key, line string }{
		{"rocm-toolchain.toml", "gpus", "current"}, {"rocm-toolchain.lock", "gpus", "current"},
		{"rocmup/config.toml", "manifests", "list --available"}, {"rocmup/site.toml", "layout", "list --available"},
	} {
		w.Sh("[ ! -e " + c.file + " ] || cp " + c.file + " saved").OK()
		for content, limit := range map[string]string{
			c.key + " = " + strings.Repeat("[", 8<<20):   "more than 32 deep",
			c.key + " = " + strings.Repeat("{a=", 1<<20): "more than 32 deep",
			strings.Repeat("[", 8<<20):                   ":1: ",
			strings.Repeat("#", 16<<20+1):                "larger than 16 MiB",
		} {
			w.Write(c.file, content)
			w.LineInLittleMemory(c.line).Exits(1).Says(c.file, limit)
		}
		w.Sh("rm " + c.file + "; [ ! -e saved ] || mv saved " + c.file).OK()
	}
}

func TestReportsFailWhenStdoutIsFull(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, scripted.Toolchains)
	for _, line := range []string{
		"list", "list --json", "list --available", "history", "current", "which hipcc", "env", "verify", "gc --dry-run",
		"doctor --no-probes", "completion bash", "--help", "--version", "modulefiles modules",
	} {
		w.Sh("rocmup " + line + " >/dev/full").Exits(1).Says("no space left")
	}
}

func TestPinWritesThroughALinkOnlyToAPin(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, scripted.Toolchains)
	w.Write("common.toml", "# ours\nversion = \"2.10\"\n")
	w.Sh("mkdir a; cd a; ln -s ../common.toml rocm-toolchain.toml; rocmup pin 3.1; test -L rocm-toolchain.toml").OK()
	if got := w.Read("common.toml"); got != "# ours\nversion = \"3.1\"\n" {
		t.Errorf("the linked pin holds %q", got)
	}
	w.Write("other", "# not a pin\n")
	for _, destination := range []string{"other", "absent"} {
		w.Sh("cd a; ln -sf ../"+destination+" rocm-toolchain.toml; rocmup pin 3.1").Exits(1).Says("link", destination)
	}
	w.Sh("cat other; test ! -e absent").OK().Prints("# not a pin\n").Omits("version")
}
