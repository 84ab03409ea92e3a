package e2e

import (
	"net/http"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
)

type verifyOutcome struct {
	Name                    string
	OK, Repaired            bool
	Changed, Missing, Extra []string
}

func TestVerifyFindsDamageAndRepairsItFromTheCache(t *testing.T) {
	t.Parallel()
	w := newStoreWorld(t)
	w.do(installTwo...)
	w.do("gc")
	intact := w.view()
	w.line("verify").OK().Prints(oldPatch+": ok", otherRelease+": ok")

	// The same size and time: only reading the file shows it.
	w.Sh(`cd "$ROCMUP_HOME/current"; touch -r .info/version ~/time; printf X | dd of=.info/version conv=notrunc; touch -r ~/time .info/version
		rm bin/` + versionCommand + `; echo mine > bin/extra`).OK()
	w.line("verify").Exits(1).Prints("changed: .info/version", "missing: bin/"+versionCommand, "extra: bin/extra", otherRelease+": ok").
		Says("run: rocmup verify " + oldPatch + " --repair")
	w.do("verify " + otherRelease)

	w.ServeAMD(http.NotFoundHandler())
	var report struct{ Toolchains []verifyOutcome }
	w.line("verify --repair --json " + oldPatch).OK().Omits("null").Decode(&report)
	want := []verifyOutcome{{oldPatch, true, true, []string{".info/version"}, []string{"bin/" + versionCommand}, []string{"bin/extra"}}}
	if diff := cmp.Diff(want, report.Toolchains); diff != "" {
		t.Error(diff)
	}
	w.wantView(intact, "after the repair")
	w.do("verify --repair")
	w.wantOneLine(3)
}

func TestVerifyRepairsWhateverIsGone(t *testing.T) {
	t.Parallel()
	w := newStoreWorld(t)
	w.do("install " + oldPatch + lean)
	intact, restore := w.view(), w.checkpoint()
	for _, damage := range []string{
		"rm -r trees/* cache",
		"rm -r current/.rocmup",
		"for record in current/.rocmup/*; do : > $record; done",
		"rm -r current/bin; ln -s /usr/bin current/bin",
		"chmod -x current/bin/" + versionCommand,
		"rm shims/" + versionCommand,
		"rm shims toolchains",
		"rm -r state/toolchains; touch state/toolchains",
		"rm -r bin",
	} {
		restore()
		w.Sh(`cd "$ROCMUP_HOME"; ` + damage).OK()
		if result := w.line("verify"); result.Status != 1 {
			t.Fatalf("%s went unnoticed:\n%s", damage, result)
		}
		if result := w.line("verify --repair"); result.Status != 0 {
			t.Fatalf("%s was not repaired:\n%s", damage, result)
		}
		w.wantView(intact, "after "+damage+" and a repair")
		w.do("verify")
	}
}

func TestVerifyFailedRepairChangesNothing(t *testing.T) {
	t.Parallel()
	w := newStoreWorld(t)
	w.do("install "+oldPatch+lean, "gc --cache")
	w.must(os.Remove(w.inHome("current/.info/version")))
	damaged := w.view()
	w.ServeAMD(http.NotFoundHandler())
	w.line("verify --repair").Exits(1)
	w.wantView(damaged, "after the failed repair")
	w.wantNoDebris("after the failed repair")
}

func TestVerifyLinkedDirectory(t *testing.T) {
	t.Parallel()
	w := newStoreWorld(t)
	build := w.ownBuild()
	w.do("link mine build")
	w.Write("build/lib/rebuilt.so", "")
	w.line("verify").OK().Prints("mine: ok (linked")
	w.must(os.Remove(build + "/bin/rocminfo"))
	w.line("verify --repair").Exits(1).Prints("missing: bin/rocminfo").Says("never writes to a linked directory")
	w.must(os.RemoveAll(build))
	w.line("verify").Exits(1).Prints(build + " is gone")
	w.line("list").OK().Says("the files of mine are gone")
	w.do("uninstall mine", "verify")
}
