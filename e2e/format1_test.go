package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"rocmup/internal/home"
	"rocmup/internal/testkit"
)

// format1World has a home, a config and a project as the first rocmup wrote
// them. Every later one must open these, so they are never made anew.
func format1World(t *testing.T) storeWorld {
	t.Helper()
	w := storeWorld{World: testkit.NewWorld(t)}
	w.Exec("cp", "-R", filepath.Join(testkit.Checkout(), "e2e/testdata/format1")+"/.", w.Dir).OK()
	w.moveTo(filepath.Join(w.Dir, "home"))
	w.Write(w.inHome("site-key.asc"), string(releaseKey.Armored()))
	return w
}

func TestFormat1HomeOpens(t *testing.T) {
	t.Parallel()
	w := format1World(t)
	w.wantSummary("6.2.0 *6.3.1")
	w.wantOneLine(3)
	w.line("run 6.2 -- rocminfo").OK().Prints("rocminfo 6.2.0")
	w.line("env").OK().Prints(w.inHome("toolchains/6.3.1")).Omits("/srv/rocmup", "export LD_LIBRARY_PATH=")
	// The fixture has no programs, so there is that much to repair.
	w.line("verify --repair").OK().Prints("6.2.0: ok", "6.3.1: ok")
	w.do("rollback")
	w.wantRuns("6.2.0")
	w.do("uninstall 6.3.1")
	w.line("gc").OK().Prints("unused files of 6.3.1")
	w.do("verify", "rollback 0")
}

func TestFormat1ConfigPinAndLockFileOpen(t *testing.T) {
	t.Parallel()
	w := format1World(t)
	w.line("install 6.4.4").Exits(1).Says("/srv/mirror/radeon")
	w.WorkDir = filepath.Join(w.Dir, "project")
	before := viewOfDir(w.WorkDir)
	w.line("current").OK().Prints("6.3.1", "rocm-toolchain.toml")
	w.do("sync --locked")
	if diff := cmp.Diff(before, viewOfDir(w.WorkDir)); diff != "" {
		t.Error(diff)
	}
}

func TestFormat1OwnDefaultOpens(t *testing.T) {
	t.Parallel()
	owner := format1World(t)
	reader := owner.reader(t)
	file := home.Home{Dir: owner.Home, UserState: filepath.Join(reader.Dir, ".local/state/rocmup")}.OwnFile()
	text := owner.Sh("cat own-default.json").OK().Stdout
	reader.Write(file, text)
	reader.wantSummary("*6.2.0 6.3.1")

	newer := strings.Replace(text, `"format":1`, `"format":2`, 1)
	reader.Write(file, newer)
	reader.line("use 6.3.1").Exits(1).Says("newer rocmup")
	reader.Exec("cat", file).Prints(newer)
}

func TestFormat2IsRefusedAndLeftUntouched(t *testing.T) {
	t.Parallel()
	w := format1World(t)
	w.ownBuild()
	w.Sh(`sed -i 's/"format":1/"format":2/' "$ROCMUP_HOME/state/state.json"`).OK()
	before := viewOfDir(w.Home)
	for _, line := range []string{
		"list", "current", "history", "env", "run 6.2 -- true", "install 6.2.0", "update 6.2", "link mine build", "use 6.2", "use system",
		"rollback", "rollback 1", "uninstall 6.2", "gc", "gc --dry-run", "verify --repair",
	} {
		w.line(line).Exits(1).Says("format 2", "upgrade rocmup")
	}
	if diff := cmp.Diff(before, viewOfDir(w.Home)); diff != "" {
		t.Error(diff)
	}
}

func TestFormat2TreeIsNotRepaired(t *testing.T) {
	t.Parallel()
	for _, record := range []string{"inventory.jsonl", "receipt.json"} {
		w := format1World(t)
		w.Sh(`sed -i -E 's/"format": ?1/"format":2/' "$ROCMUP_HOME/current/.rocmup/` + record + `"`).OK()
		w.line("verify 6.3.1 --repair").Exits(1).Says("upgrade rocmup")
		w.wantOneLine(3)
	}
}
