package e2e

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
	"rocmup/testkit/fakerepo"
)

// syncRuntime pins 6.4's runtime, and returns the pin and the lock file that sync writes for it.
func syncRuntime(w *testkit.World) (pin, lock string) {
	w.T.Helper()
	pin = "version = 6.4\nprofile = \"runtime\"\n"
	w.Write("rocm-toolchain.toml", pin)
	w.Rocmup("sync", "--locked").Exits(1).Says("does not exist", "run: rocmup sync")
	w.Rocmup("sync").OK().Says("Wrote", "6.4.4")
	return pin, w.Read("rocm-toolchain.lock")
}

func TestLockedSyncGivesTheSameFilesElsewhere(t *testing.T) {
	t.Parallel()
	first := testkit.NewWorld(t, amdrepo.Releases("6.4.4"))
	pin, lock := syncRuntime(first)
	second := testkit.NewWorld(t, amdrepo.Releases("6.4.4"))
	second.Write("rocm-toolchain.toml", pin)
	// Git on Windows would check it out like this.
	second.Write("rocm-toolchain.lock", strings.ReplaceAll(lock, "\n", "\r\n"))
	second.Rocmup("sync", "--locked").OK().Omits("Wrote")
	const files = "cd $ROCMUP_HOME/toolchains/6.4.4/; find . -name .rocmup -prune -o -type f -exec sha256sum {} + | sort"
	if diff := cmp.Diff(first.Sh(files).OK().Prints("rocminfo").Stdout, second.Sh(files).OK().Stdout); diff != "" {
		t.Error(diff)
	}
	second.MirrorAMD("file:///nowhere")
	second.Rocmup("sync", "--locked").OK()
}

func TestLockedSyncSaysWhatDiffers(t *testing.T) {
	t.Parallel()
	pin, lock := syncRuntime(testkit.NewWorld(t, amdrepo.Releases("6.4.4")))
	same := amdrepo.Tiny("6.4.4")
	hash := regexp.MustCompile(`(?s)"comgr".*?([0-9a-f]{64})`).FindStringSubmatch(lock)[1]
	for name, c := range map[string]struct {
		served     amdrepo.Repository
		lock, says string
	}{
		"rebuilt under one version": {withRocminfoReplaced("6.4.4"), lock, "rocminfo: 6.4.4-1, rebuilt with other contents"},
		"gone from the index": {amdrepo.Tiny("6.4.4", amdrepo.Change("comgr",
			func(p *fakerepo.Package) { p.Version = "6.4.4-2" })), lock, "comgr: 6.4.4-1 -> 6.4.4-2"},
		"a new dependency": {amdrepo.Tiny("6.4.4",
			amdrepo.Change("comgr",
				func(p *fakerepo.Package) { p.Fields = map[string]string{"Depends": "rocm-llvm"} })), lock,
			"comgr: 6.4.4-1, rebuilt"},
		"a hash in no index": {same, strings.Replace(lock, hash, strings.Repeat("0", 64), 1),
			"comgr: 6.4.4-1, rebuilt"},
		"a package in no index": {
			same, lock + "\n[[package]]\nname = \"extra\"\nversion = \"1\"\nsha256 = \"" + hash + "\"\n",
			"extra: removed",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := testkit.NewWorld(t, amdrepo.Serving(c.served))
			w.Write("rocm-toolchain.toml", pin)
			w.Write("rocm-toolchain.lock", c.lock)
			for _, line := range []string{"sync --locked", "sync", "install"} {
				w.Line(line).Exits(1).Says(c.says, "sync --upgrade")
			}
			w.WantNothingInstalled()
			if text := w.Read("rocm-toolchain.lock") + w.Read("rocm-toolchain.toml"); text != c.lock+pin {
				t.Errorf("the project's files changed:\n%s", text)
			}
			w.Line("sync --upgrade").OK().Says(c.says, "Wrote")
			w.Do("sync --locked", "sync --check")
		})
	}
}

func TestSyncWritesTheLockFileOfAChangedPin(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, amdrepo.Releases("6.2.4", "6.4.4"))
	syncRuntime(w)
	for _, c := range [][2]string{{"version = 6.4", `written for "6.4 --profile runtime"`}, {"version = 6.2", "does not select"}} {
		w.Write("rocm-toolchain.toml", c[0])
		w.Line("sync --locked").Exits(1).Says(c[1])
		w.Line("sync --check").Exits(1).Says(c[1])
		w.Do("sync", "sync --locked", "sync --check")
	}
}

func TestAddingToAProjectKeepsItsPatchAndItsComments(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, amdrepo.Releases("6.4.2", "6.4.4"))
	w.Do("install 6.4.2 --profile runtime")
	w.Write("rocm-toolchain.toml", "# Ours.\nversion = \"6.4\" # Not 7 yet.\nprofile = \"runtime\"\n"+
		"components = [\n  \"rccl\", # For training.\n]\n")
	w.Do("sync", "uninstall 6.4.2", "install 6.4.4 --profile runtime", "add rocblas", "pin 6.4 --with rocfft", "sync")
	w.Sh("cat rocm-toolchain.toml").Prints("# Ours.", "# Not 7 yet.", "# For training.", `"rccl"`, `"rocblas"`, `"rocfft"`, "runtime")
	w.Sh("cat rocm-toolchain.lock").Prints(`"rccl"`, `"rocblas"`, `"rocfft"`, `"6.4.2"`).Omits("6.4.4")
	w.Line("install --with hipfft").OK().Says("rocmup add hipfft")
	w.Line("install 6.4.2 --with miopen").OK().Says("rocmup add miopen")
	w.Line("add rocblaz").Exits(1).Says("rocblas")

	w.Do("sync --upgrade")
	w.Sh("rocminfo; ls $ROCMUP_HOME/toolchains/6.4.4/lib").OK().Prints("rocminfo 6.4.4", "librocfft")
}

func TestSyncChecksWithoutChangingAndWorksFromTheCache(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, amdrepo.Releases("6.4.4"))
	server := w.ServeAMD(amdrepo.Handler(t, amdrepo.Tiny("6.4.4")), amdrepo.TinyKey.Path(t))
	syncRuntime(w)
	w.Do("sync --check", "uninstall 6.4")
	server.Close()
	before := testkit.ViewOf(w.Dir)
	w.Line("sync --check").Exits(1).Says("not installed", "rocmup sync")
	if diff := cmp.Diff(before, testkit.ViewOf(w.Dir)); diff != "" {
		t.Error(diff)
	}
	w.Do("sync --locked", "sync --check")
}

func TestLockFileCannotNameAURLOrANewerFormat(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, amdrepo.Releases("6.4.4"))
	_, lock := syncRuntime(w)
	for text, says := range map[string]string{
		lock + "url = \"https://elsewhere.example/x.deb\"\n":          "url",
		strings.Replace(lock, "format = 1", "format = 3\nnew = 1", 1): "format 3",
	} {
		w.Write("rocm-toolchain.lock", text)
		w.Rocmup("sync").Exits(1).Says("rocm-toolchain.lock", says)
		w.Sh("cat rocm-toolchain.lock").OK().Prints(text)
	}
}

func TestLockHoldsAProjectAtItsPatch(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, amdrepo.Releases("6.4.2", "6.4.4"))
	w.Rocmup("install", "6.4.2").OK()
	w.WorkDir = filepath.Dir(w.Write("project/.rocm-version", "6.4\n"))
	w.Rocmup("sync").OK().Says("6.4.2")
	w.Rocmup("install", "6.4.4").OK()
	w.Sh("rocmup sync && hipcc").OK().Prints("hipcc 6.4.2")
	w.Sh("rm rocm-toolchain.lock && rocmup sync && hipcc").OK().Prints("hipcc 6.4.4")
}

func TestSyncKeepsWhatElseTheToolchainHas(t *testing.T) {
	t.Parallel()
	pin, lock := syncRuntime(testkit.NewWorld(t, amdrepo.Releases("6.4.4")))
	w := testkit.NewWorld(t, amdrepo.Releases("6.4.4"))
	w.Rocmup("install", "6.4", "--with", "rocblas").OK()
	w.Write("rocm-toolchain.toml", pin)
	w.Rocmup("sync").OK()
	w.Sh("ls $ROCMUP_HOME/current/lib/librocblas.so").OK()
	if diff := cmp.Diff(lock, w.Sh("cat rocm-toolchain.lock").Stdout); diff != "" {
		t.Errorf("the lock file depends on what else is installed:\n%s", diff)
	}
}
