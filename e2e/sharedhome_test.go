package e2e

import (
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
)

func TestSharedHomeGivesEachUserADefault(t *testing.T) {
	t.Parallel()
	owner := testkit.NewWorld(t, testkit.HomeInMemory, amdrepo.Releases("6.2.0", "6.2.4", "6.3.1"))
	owner.InstallRuntimes("6.2.0", "6.3.1")
	owner.InstallRuntimes("6.2.4")
	first, second := testkit.NewWorld(t, testkit.ReaderOf(owner)), testkit.NewWorld(t, testkit.ReaderOf(owner))
	before := testkit.ViewOf(owner.Home)

	first.WantRuns("6.2.0")
	first.Line("rollback").Exits(1).Says("no default of your own")
	first.Line("use 6.3.1").OK().Says("Your own default is 6.3.1")
	second.Do("use 6.3.1", "use 6.2.4", "use 6.2.4")
	first.WantRuns("6.3.1")
	second.WantRuns("6.2.4")
	owner.WantRuns("6.2.0")
	second.WantInstalled("6.2.0 *6.2.4 6.3.1")
	second.WantLinearHistory(2)

	for _, release := range []string{"6.3.1", "6.2.0"} {
		second.Do("rollback")
		second.WantRuns(release)
	}
	second.Line("rollback").Exits(1).Says("no change left")
	second.Line("rollback 7").Exits(1).Says("none of that number")
	first.Do("verify", "gc --dry-run", "env", "run 6.2.4 -- true")
	for _, line := range []string{"uninstall 6.2.4", "gc", "update 6.2.0", "install 6.2.0 --profile dev"} {
		first.Line(line).Exits(1).Says("read-only", "ROCMUP_HOME")
	}
	if diff := cmp.Diff(before, testkit.ViewOf(owner.Home)); diff != "" {
		t.Errorf("readers changed the home:\n%s", diff)
	}

	// The home's default applies only to users who have no user default.
	owner.Do("use 6.2.4")
	first.WantRuns("6.3.1")
	second.WantRuns("6.2.4")

	owner.Do("uninstall 6.3.1")
	for _, script := range []string{"rocminfo", "rocmup current", "rocmup run -- rocminfo", "rocmup env"} {
		first.Sh(script).Exits(1).Says("your own default, 6.3.1", "rocmup use").Omits("6.2.4")
	}
	first.WantInstalled("6.2.0 6.2.4")
	first.Line("list").OK().Says("your own default, 6.3.1")
	owner.Do("rollback")
	first.WantRuns("6.3.1")
	owner.Do("uninstall 6.3.1")
	first.Do("use 6.2.0")
	first.WantRuns("6.2.0")
}

func TestSharedHomeDefaultsAreKeptForEachHome(t *testing.T) {
	t.Parallel()
	one, other := testkit.NewWorld(t, testkit.HomeInMemory, amdrepo.Releases("6.2.0", "6.2.4", "6.3.1")),
		testkit.NewWorld(t, testkit.HomeInMemory, amdrepo.Releases("6.2.0", "6.2.4", "6.3.1"))
	one.InstallRuntimes("6.2.0", "6.3.1")
	other.InstallRuntimes("6.2.0", "6.3.1")
	user := testkit.NewWorld(t, testkit.ReaderOf(one))
	user.Env["XDG_STATE_HOME"] = user.Dir + "/state"
	user.Do("use 6.3.1")
	user.Sh("ls state/rocmup/*.json").OK()
	user.With(testkit.ReaderOf(other))
	user.WantRuns("6.2.0")
	user.Must(os.Symlink(one.Home, user.Dir+"/alias"))
	user.UseHome(user.Dir + "/alias")
	user.WantRuns("6.3.1")

	user.Env["XDG_STATE_HOME"] = one.Dir
	user.WantRuns("6.2.0")
	user.Line("use 6.3.1").Exits(1).Says("XDG_STATE_HOME")
}

// A compute node sees the home on a read-only mount, even as its owner.
func TestSharedHomeOnAReadOnlyMount(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, testkit.SmallHome, amdrepo.Releases("6.2.0", "6.2.4", "6.3.1"))
	w.InstallRuntimes("6.2.0", "6.3.1")
	w.Must(unix.Mount("", w.Home, "", unix.MS_REMOUNT|unix.MS_RDONLY, ""))
	w.WantRuns("6.2.0")
	w.Line("use 6.3.1").OK().Says("Your own default")
	w.WantRuns("6.3.1")
	w.Must(unix.Mount("", w.Home, "", unix.MS_REMOUNT, ""))
	w.WantRuns("6.2.0")
}

func TestSharedHomeIsAsOpenAsItsDirectory(t *testing.T) {
	t.Parallel()
	for mode, find := range map[string]string{
		"755": `! -perm -o=r -o -perm -u=x ! -perm -o=x -o -perm /go=w`,
		"700": `-perm /go=rwx`,
	} {
		w := testkit.NewWorld(t, testkit.HomeInMemory, amdrepo.Releases("6.2.0", "6.2.4", "6.3.1"))
		odd := w.Sh("umask 077; chmod " + mode + " $ROCMUP_HOME; rocmup install 6.2.0 --profile runtime" + `
			find "$ROCMUP_HOME" -mindepth 1 ! -type l ! -name config.toml \( ` + find + ` \) -printf '%m %P\n'`).OK().
			Stdout
		if odd != "" {
			t.Errorf("in a home of mode %s:\n%s", mode, odd)
		}
	}
}

func TestStoreHomeCanBeMovedOrCopied(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, testkit.HomeInMemory, amdrepo.Releases("6.2.0", "6.2.4", "6.3.1"))
	w.InstallRuntimes("6.2.0", "6.3.1")
	original := w.Home
	w.Exec("cp", "-a", original, w.Dir+"/copy").OK()
	w.Sh(`rm -r "$ROCMUP_HOME"/*`).OK()
	w.UseHome(w.Dir + "/copy")
	w.WantRuns("6.2.0")
	w.Line("env").OK().Prints(w.Home).Omits(original)
	w.Do("verify", "use 6.3.1", "rollback", "rollback")
	w.WantRuns("6.2.0")
	w.Exec("grep", "-r", original, w.Home+"/opencl/").Exits(1)
}
