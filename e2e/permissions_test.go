package e2e

import (
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
)

func TestRootDoesNoHarmInAnotherUsersHome(t *testing.T) {
	t.Parallel()
	testkit.NeedRoot(t, "be two users")
	user, root := testkit.NewWorld(t, amdrepo.Releases("6.2.0", "6.3.1"), testkit.Unprivileged), testkit.NewWorld(t)
	user.InstallRuntimes("6.2.0", "6.3.1")
	root.UseHome(user.Home)
	root.Env["HOME"], root.Env["SUDO_UID"] = user.Dir, strconv.Itoa(testkit.Nobody)
	before := testkit.ViewOf(user.Dir)
	for _, line := range []string{
		"use 6.3.1", "set A=1", "rollback", "uninstall 6.2", "gc", "install 6.2.0 --dry-run", "install 6.3.1 --profile dev",
		"verify --repair", "self setup", "self uninstall --yes",
	} {
		root.Line(line).Exits(1).Says("without sudo")
	}
	root.Sh("ROCMUP_HOME=$HOME/new/home rocmup install 6.2.0").Exits(1).Says("without sudo")
	root.Sh("sh " + testkit.Checkout() + "/install.sh").Exits(1).Says("without sudo")
	root.Do("list", "history", "verify", "gc --dry-run", "run 6.3.1 -- rocminfo")
	if diff := cmp.Diff(before, testkit.ViewOf(user.Dir)); diff != "" {
		t.Errorf("root has changed the user's files:\n%s", diff)
	}

	// An earlier rocmup let root in.
	user.Do("uninstall 6.3.1")
	root.Sh("chown -R root $ROCMUP_HOME/generations/2").OK()
	user.Line("self uninstall --yes").Exits(1).Says("sudo chown")
	user.WantRuns("6.2.0")
	_, advice, _ := strings.Cut(user.Line("gc").Exits(1).Stderr, "sudo chown")
	root.Sh("chown" + strings.SplitN(advice, "\n", 2)[0]).OK()
	user.Do("gc", "self uninstall --yes")
}

func TestVerifyFindsWhatOtherUsersCannotRead(t *testing.T) {
	t.Parallel()
	owner := testkit.NewWorld(t, testkit.HomeInMemory, amdrepo.Releases("6.2.0", "6.3.1"))
	reader := testkit.NewWorld(t, testkit.ReaderOf(owner))
	owner.Sh("umask 077; rocmup install 6.2.0 --profile runtime; rocmup install 6.3.1; rocmup use 6.3.1; rocmup verify").OK()
	reader.WantRuns("6.3.1")

	// An earlier rocmup followed the umask.
	owner.Sh("chmod -R go= $ROCMUP_HOME/state/ $ROCMUP_HOME/current/").OK()
	reader.Line("current").Exits(1)
	owner.Line("verify").Exits(1).Prints("closed: generations/3").Says("--repair")
	owner.Do("verify --repair", "verify")
	reader.WantRuns("6.3.1")
}

func TestHomeOnANoexecMountIsRefused(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, testkit.SmallHome, amdrepo.Releases("6.2.0", "6.3.1"))
	w.InstallRuntimes("6.2.0")
	w.Must(unix.Mount("", w.Home, "", unix.MS_REMOUNT|unix.MS_NOEXEC, ""))
	for _, line := range []string{"install 6.3.1", "use 6.2.0 --force", "verify", "env"} {
		w.Line(line).Exits(1).Says("noexec", "ROCMUP_HOME")
	}
	w.Do("uninstall 6.2.0", "gc")
}
