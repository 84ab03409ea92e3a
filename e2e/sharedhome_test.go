package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"rocmup/internal/testkit"
)

// reader is an unprivileged user, with a $HOME of their own, of the owner's home.
func (w storeWorld) reader(t *testing.T) storeWorld {
	t.Helper()
	testkit.NeedRoot(t, "act as other users")
	reader := storeWorld{World: testkit.NewWorld(t)}
	reader.DropRoot()
	reader.moveTo(w.Home)
	return reader
}

func (w storeWorld) moveTo(home string) {
	w.Env["PATH"] = strings.Replace(w.Env["PATH"], w.Home, home, 1)
	w.Home, w.Env["ROCMUP_HOME"] = home, home
}

func (w storeWorld) wantRuns(release string) {
	w.T.Helper()
	w.Sh(versionCommand).OK().Prints(release)
}

func TestSharedHomeGivesEachUserADefault(t *testing.T) {
	t.Parallel()
	owner := newStoreWorld(t)
	owner.do(installTwo...)
	owner.do("install " + newPatch + lean)
	first, second := owner.reader(t), owner.reader(t)
	before := viewOfDir(owner.Home)

	first.wantRuns(oldPatch)
	first.line("rollback").Exits(1).Says("no default of your own")
	first.line("use " + otherRelease).OK().Says("Your own default is " + otherRelease)
	second.do("use "+otherRelease, "use "+newPatch, "use "+newPatch)
	first.wantRuns(otherRelease)
	second.wantRuns(newPatch)
	owner.wantRuns(oldPatch)
	second.wantSummary(oldPatch + " *" + newPatch + " " + otherRelease)
	second.wantOneLine(2)

	for _, release := range []string{otherRelease, oldPatch} {
		second.do("rollback")
		second.wantRuns(release)
	}
	second.line("rollback").Exits(1).Says("no change left")
	second.line("rollback 7").Exits(1).Says("none of that number")
	first.do("verify", "gc --dry-run", "env", "run "+newPatch+" -- true")
	for _, line := range []string{"uninstall " + newPatch, "gc", "update " + oldPatch, "install " + oldPatch + " --profile dev"} {
		first.line(line).Exits(1).Says("read-only", "ROCMUP_HOME")
	}
	if diff := cmp.Diff(before, viewOfDir(owner.Home)); diff != "" {
		t.Errorf("readers changed the home:\n%s", diff)
	}

	// The owner's default reaches only those who have none of their own.
	owner.do("use " + newPatch)
	first.wantRuns(otherRelease)
	second.wantRuns(newPatch)

	owner.do("uninstall " + otherRelease)
	first.wantRuns(newPatch)
	first.line("list").OK().Says("Your own default, " + otherRelease + ", has been uninstalled")
	owner.do("rollback")
	first.wantRuns(otherRelease)
}

func TestSharedHomeDefaultsAreKeptForEachHome(t *testing.T) {
	t.Parallel()
	one, other := newStoreWorld(t), newStoreWorld(t)
	one.do(installTwo...)
	other.do(installTwo...)
	user := one.reader(t)
	user.Env["XDG_STATE_HOME"] = user.Dir + "/state"
	user.do("use " + otherRelease)
	user.Sh("ls state/rocmup/*.json").OK()
	user.moveTo(other.Home)
	user.wantRuns(oldPatch)
	user.must(os.Symlink(one.Home, user.Dir+"/alias"))
	user.moveTo(user.Dir + "/alias")
	user.wantRuns(otherRelease)

	user.Env["XDG_STATE_HOME"] = one.Dir
	user.wantRuns(oldPatch)
	user.line("use " + otherRelease).Exits(1).Says("XDG_STATE_HOME")
}

// A compute node sees the home on a read-only mount, even as its owner.
func TestSharedHomeOnAReadOnlyMount(t *testing.T) {
	t.Parallel()
	w := newSmallDiskWorld(t)
	w.do(installTwo...)
	w.must(unix.Mount("", w.Home, "", unix.MS_REMOUNT|unix.MS_RDONLY, ""))
	w.wantRuns(oldPatch)
	w.line("use " + otherRelease).OK().Says("Your own default")
	w.wantRuns(otherRelease)
	w.must(unix.Mount("", w.Home, "", unix.MS_REMOUNT, ""))
	w.wantRuns(oldPatch)
}

func TestSharedHomeFollowsTheOwnersUmask(t *testing.T) {
	t.Parallel()
	for umask, find := range map[string]string{
		"022": `! -perm -o=r -o -perm -u=x ! -perm -o=x -o -perm /go=w`,
		"077": `-perm /go=rwx`,
	} {
		w := newStoreWorld(t)
		odd := w.Sh("umask " + umask + "; rocmup install " + oldPatch + lean + `
			find "$ROCMUP_HOME" -mindepth 1 ! -type l ! -name config.toml \( ` + find + ` \) -printf '%m %P\n'`).OK().Stdout
		if odd != "" {
			t.Errorf("under umask %s:\n%s", umask, odd)
		}
	}
}

func TestStoreHomeCanBeMovedOrCopied(t *testing.T) {
	t.Parallel()
	w := newStoreWorld(t)
	w.do(installTwo...)
	original := w.Home
	w.Exec("cp", "-a", original, w.Dir+"/copy").OK()
	w.Sh(`rm -r "$ROCMUP_HOME"/*`).OK()
	w.moveTo(w.Dir + "/copy")
	w.wantRuns(oldPatch)
	w.line("env").OK().Prints(w.Home).Omits(original)
	w.do("verify", "use "+otherRelease, "rollback", "rollback")
	w.wantRuns(oldPatch)
	w.Exec("grep", "-r", original, w.Home+"/opencl/").Exits(1)
}
