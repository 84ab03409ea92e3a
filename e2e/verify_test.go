package e2e

import (
	"net/http"
	"os"
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/amdrepo"

	"github.com/google/go-cmp/cmp"
)

type verifyOutcome struct {
	Name                    string
	OK, Repaired            bool
	Changed, Missing, Extra []string
}

func TestVerifyFindsDamageAndRepairsItFromTheCache(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, testkit.HomeInMemory, amdrepo.Releases("6.2.0", "6.2.4", "6.3.1"))
	w.InstallRuntimes("6.2.0", "6.3.1")
	w.Do("gc")
	intact := w.View()
	w.Line("verify").OK().Prints("6.2.0: ok", "6.3.1: ok")

	// The file keeps its size and time, so only reading it shows the change.
	w.Sh(`cd "$ROCMUP_HOME/current"; touch -r .info/version ~/time; printf X | dd of=.info/version conv=notrunc
		touch -r ~/time .info/version
		rm bin/rocminfo; echo mine > bin/extra`).OK()
	w.Line("verify").Exits(1).Prints("changed: .info/version", "missing: bin/rocminfo", "yours: bin/extra", "6.3.1: ok").
		Says("run: rocmup verify 6.2.0 --repair")
	w.Do("verify 6.3.1")

	w.ServeAMD(http.NotFoundHandler())
	var report struct{ Toolchains []verifyOutcome }
	w.Line("verify --repair --json 6.2.0").OK().Omits("null").Decode(&report)
	want := []verifyOutcome{{"6.2.0", true, true, []string{".info/version"}, []string{"bin/rocminfo"},
		[]string{"bin/extra"}}}
	if diff := cmp.Diff(want, report.Toolchains); diff != "" {
		t.Error(diff)
	}
	w.Sh(`cd "$ROCMUP_HOME"; grep X set-aside/6.2.0/.info/version; rm current/bin/extra`).OK()
	w.WantView(intact, "after the repair")
	w.Do("verify --repair")
	w.WantLinearHistory(3)
}

func TestVerifyRepairsWhateverIsGone(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, testkit.HomeInMemory, amdrepo.Releases("6.2.0", "6.2.4", "6.3.1"))
	w.InstallRuntimes("6.2.0")
	intact, restore := w.View(), w.Checkpoint()
	for _, damage := range []string{
		"rm -r trees/* cache",
		"rm -r current/.rocmup",
		"for record in current/.rocmup/*; do : > $record; done",
		"rm -r current/bin; ln -s /usr/bin current/bin",
		"chmod -x current/bin/rocminfo",
		"rm shims/rocminfo",
		"rm shims toolchains",
		"rm -r state/toolchains; touch state/toolchains",
		"rm -r bin",
	} {
		restore()
		w.Sh(`cd "$ROCMUP_HOME"; ` + damage).OK()
		if result := w.Line("verify"); result.Status != 1 {
			t.Fatalf("%s went unnoticed:\n%s", damage, result)
		}
		if result := w.Line("verify --repair"); result.Status != 0 {
			t.Fatalf("%s was not repaired:\n%s", damage, result)
		}
		w.WantView(intact, "after "+damage+" and a repair")
		w.Do("verify")
	}
}

func TestVerifyFailedRepairChangesNothing(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, testkit.HomeInMemory, amdrepo.Releases("6.2.0", "6.2.4", "6.3.1"))
	w.Do("install 6.2.0 --profile runtime", "gc --cache")
	w.Must(os.Remove(w.InHome("current/.info/version")))
	damaged := w.View()
	w.ServeAMD(http.NotFoundHandler())
	w.Line("verify --repair").Exits(1)
	w.WantView(damaged, "after the failed repair")
	w.WantNoDebris("after the failed repair")
}

func TestVerifyLinkedDirectory(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, testkit.HomeInMemory, amdrepo.Releases("6.2.0", "6.2.4", "6.3.1"))
	build := w.LinkableTree()
	w.Do("link mine build")
	w.Write("build/lib/rebuilt.so", "")
	w.Line("verify").OK().Prints("mine: ok (linked")
	w.Must(os.Remove(build + "/bin/rocminfo"))
	w.Line("verify --repair").Exits(1).Prints("missing: bin/rocminfo").Says("rocmup uninstall mine")
	w.Must(os.RemoveAll(build))
	w.Line("verify").Exits(1).Prints(build + " is gone")
	w.Line("list").OK().Says("rocmup verify mine")
	w.Do("uninstall mine", "verify")
}

func TestLostStateIsReportedAndRebuilt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ damage, installed string }{
		"state link":        {"rm state", "6.2.0 *6.3.1"},
		"every link":        {"find . -type l -delete", "6.2.0 *6.3.1"},
		"generations":       {"rm -r generations", "6.2.0 6.3.1"},
		"all but the trees": {"rm -r state generations toolchains shims current opencl bin lock trees.lock", "6.2.0 6.3.1"},
		"state file":        {": > state/state.json", "*6.2.0 6.3.1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := testkit.NewWorld(t, testkit.HomeInMemory, amdrepo.Releases("6.2.0", "6.3.1"))
			w.InstallRuntimes("6.2.0", "6.3.1")
			w.Do("install 6.3.1 --profile dev", "use 6.3.1")
			w.Sh("cd $ROCMUP_HOME; " + c.damage).OK()
			for _, line := range []string{"list", "verify", "current", "gc", "install 6.2.0"} {
				w.Line(line).Exits(1).Says("rocmup verify --repair")
			}
			w.Line("verify --repair --offline").OK()
			w.WantInstalled(c.installed)
			w.Do("gc", "verify", "use 6.3.1")
			w.Sh("hipcc").OK().Prints("hipcc 6.3.1")
		})
	}
}
