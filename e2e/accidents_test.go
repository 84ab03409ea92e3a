package e2e

import (
	"bufio"
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
	"rocmup/testkit/scripted"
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
	user.Line("self uninstall --yes").Exits(1).Says("nothing was removed", "sudo chown")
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
		w.Line(line).Exits(1).Says("mounted noexec", "ROCMUP_HOME")
	}
	w.Do("uninstall 6.2.0", "gc")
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
			w.Line("verify --repair --offline").OK().Says("Rebuilt the home's state")
			w.WantInstalled(c.installed)
			w.Do("gc", "verify", "use 6.3.1")
			w.Sh("hipcc").OK().Prints("hipcc 6.3.1")
		})
	}
}

// startJob starts a command that prints a line, and then runs until the test ends.
func startJob(w *testkit.World, job *exec.Cmd) (pid string) {
	w.T.Helper()
	stdin, err := job.StdinPipe()
	w.Must(err)
	stdout, err := job.StdoutPipe()
	w.Must(err)
	w.Must(job.Start())
	w.T.Cleanup(func() {
		stdin.Close()
		_ = job.Wait() // read fails at the end of its input.
	})
	_, err = bufio.NewReader(stdout).ReadString('\n')
	w.Must(err)
	return strconv.Itoa(job.Process.Pid)
}

func TestRollbackNamesAJobThatLosesFiles(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, testkit.HomeInMemory, amdrepo.Releases("6.2.0"))
	w.Do("install 6.2.0", "install 6.2.0 --with rocblas")
	pid := startJob(w, w.Command("rocmup", "run", "--", "sh", "-c", "echo ready; read line"))
	w.Line("rollback").OK().Says("process "+pid+" (sh) is using 6.2.0", "from (dev with rocblas) to (dev)", "rollback 2")
	w.Line("rollback 2").OK().Omits("warning")
}

func TestGCIsNotStoppedByTheShellThatRunsIt(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, testkit.HomeInMemory, amdrepo.Releases("6.2.0", "6.2.4", "6.3.1"))
	w.InstallRuntimes("6.2.0", "6.2.4", "6.3.1")
	// The inner shell starts under 6.2.0, as a terminal's does, and then switches.
	w.Sh(`eval "$(rocmup env)"; sh -ec 'rocmup use 6.3.1; eval "$(rocmup env)"; rocmup uninstall 6.2.0; rocmup gc; true'`).
		OK().Prints("removed unused files of 6.2.0")

	// A job that is fixed to a toolchain keeps it, unless gc is forced.
	w.Sh(`rocmup run 6.2.4 -- sh -ec 'rocmup uninstall 6.2.4; rocmup gc; echo then; rocmup gc --force; true'`).
		OK().Prints("are spared", "then\nremoved unused files of 6.2.4").Says("gc --force")
}

func TestADownloadHoldsUpNoSwitch(t *testing.T) {
	t.Parallel()
	served := amdrepo.Handler(t, amdrepo.Tiny("6.2.0"), amdrepo.Tiny("6.2.4"), amdrepo.Tiny("6.3.1"))
	var w *testkit.World
	var once sync.Once
	var meanwhile testkit.Result
	w = testkit.NewWorld(t, testkit.HomeInMemory,
		amdrepo.ServedBy(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
			if strings.Contains(r.URL.Path, "6.3.1") && strings.HasSuffix(r.URL.Path, ".deb") {
				once.Do(func() {
					meanwhile = w.Sh("rocmup use 6.2.4; rocmup rollback; rocmup set A=1 --for 6.2.4; rocmup use 6.2.4; " +
						"rocmup uninstall 6.2.0")
				})
			}
			served.ServeHTTP(out, r)
		})))
	w.InstallRuntimes("6.2.0", "6.2.4", "6.3.1")
	once.Do(func() { t.Fatal("nothing ran during the download") })
	meanwhile.OK().Omits("waiting")
	w.WantInstalled("*6.2.4 6.3.1")
	w.Sh("rocmup verify; rocmup set").OK().Prints("A=1")
	w.Do("rollback")
	w.WantInstalled("*6.2.4")
}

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
		w.Sh("rocmup "+line+" >/dev/full").Exits(1).Says("cannot write the result", "no space left")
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
		w.Sh("cd a; ln -sf ../" + destination + " rocm-toolchain.toml; rocmup pin 3.1").Exits(1).Says("it is a link to")
	}
	w.Sh("cat other; test ! -e absent").OK().Prints("# not a pin\n").Omits("version")
}
