package e2e

import (
	"bufio"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/amdrepo"

	"github.com/google/go-cmp/cmp"
)

type gcReport struct {
	Bytes      int64
	CacheBytes int64 `json:"cache_bytes"`
	Trees      []struct {
		Name, Path string
		Bytes      int64
	}
	Spared []struct {
		Name string
		PID  int
	}
}

func collect(w *testkit.World, flags string) (report gcReport) {
	w.T.Helper()
	w.Line("gc --json " + flags).OK().Omits("null").Decode(&report)
	return report
}

func diskUsage(w *testkit.World) int64 {
	w.T.Helper()
	used, err := strconv.ParseInt(strings.Fields(w.Exec("du", "-sB1", w.Home).OK().Stdout)[0], 10, 64)
	w.Must(err)
	return used
}

func TestGCFreesWhatUninstallAnnounced(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, testkit.HomeInMemory, amdrepo.Releases("6.2.0", "6.2.4", "6.3.1"))
	// Cached files are counted by their length, and trees by their blocks.
	w.Env["ROCMUP_CACHE"] = w.Dir + "/cache"
	// Two trees of one toolchain, which share most of their files.
	w.Do("install 6.3.1 --profile runtime", "install 6.2.0 --profile runtime", "install 6.2.0 --profile dev")
	said := w.Line("uninstall 6.2.0").OK().Says("run: rocmup gc").Stderr
	announced := regexp.MustCompile(`would free (.+)\.`).FindStringSubmatch(said)
	if announced == nil {
		t.Fatalf("uninstall said %q", said)
	}

	before, used := testkit.ViewOf(w.Home), diskUsage(w)
	planned := collect(w, "--dry-run")
	w.Line("gc --dry-run").OK().Prints("would remove unused files of 6.2.0", "would free "+announced[1])
	if diff := cmp.Diff(before, testkit.ViewOf(w.Home)); diff != "" {
		t.Fatalf("--dry-run changed the home:\n%s", diff)
	}

	w.Line("gc").OK().Prints("freed " + announced[1])
	if freed := used - diskUsage(w); len(planned.Trees) != 2 || planned.CacheBytes == 0 ||
		planned.Bytes-planned.CacheBytes != freed {
		t.Errorf("du shows %d bytes freed; planned: %+v", freed, planned)
	}
	w.Line("gc").OK().Prints("nothing to free")
	w.Line("rollback").Exits(1).Says("gc", "rocmup history")
	w.WantInstalled("*6.3.1")
	w.Do("verify")
}

func TestGCKeepsRollbacksOnRequest(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, testkit.HomeInMemory, amdrepo.Releases("6.2.0", "6.2.4", "6.3.1"))
	w.InstallRuntimes("6.2.0")
	before := w.View()
	w.Do("update 6.2.0", "gc --keep 1", "rollback")
	w.WantView(before, "after the rollback")
	w.Line("gc --keep -1").Exits(2)
}

func TestGCSparesWhatARunningProcessUses(t *testing.T) {
	t.Parallel()
	// Each job prints "ready" once it uses the toolchain, and exits when its input is closed.
	for name, start := range map[string]func(w *testkit.World, prefix string) *exec.Cmd{
		"environment": func(w *testkit.World, _ string) *exec.Cmd {
			return w.Command("rocmup", "run", "6.3.1", "--", "sh", "-c", "echo ready; read line")
		},
		"open file": func(w *testkit.World, _ string) *exec.Cmd {
			return w.Command("sh", "-c", "exec 7<rocmup/toolchains/6.3.1/.info/version; echo ready; read line")
		},
		"working directory": func(w *testkit.World, prefix string) *exec.Cmd {
			command := w.Command("sh", "-c", "echo ready; read line")
			command.Dir = prefix
			return command
		},
		"executable": func(w *testkit.World, prefix string) *exec.Cmd {
			w.Exec("cp", "/bin/sh", prefix+"/bin/sh").OK()
			return w.Command("sh", "-c", "exec rocmup/toolchains/6.3.1/bin/sh -c 'echo ready; read line'")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := testkit.NewWorld(t, testkit.HomeInMemory, amdrepo.Releases("6.2.0", "6.2.4", "6.3.1"))
			w.InstallRuntimes("6.2.0", "6.3.1")
			prefix := w.InHome("toolchains", "6.3.1")
			job := start(w, prefix)
			stdin, err := job.StdinPipe()
			w.Must(err)
			defer stdin.Close()
			stdout, err := job.StdoutPipe()
			w.Must(err)
			w.Must(job.Start())
			_, err = stdout.Read(make([]byte, 10))
			w.Must(err)

			w.Line("uninstall 6.3.1").OK().Says(strconv.Itoa(job.Process.Pid))
			if got := collect(w, ""); len(got.Trees) != 0 || len(got.Spared) != 1 ||
				got.Spared[0].PID != job.Process.Pid || len(w.Trees()) != 2 {
				t.Fatalf("got %+v, and the trees %v", got, w.Trees())
			}
			// The job can still open files that it has not loaded yet, even after more changes.
			w.Do("use system", "rollback")
			w.Exec(prefix + "/bin/rocminfo").OK().Prints("6.3.1")
			w.WantInstalled("*6.2.0")

			stdin.Close()
			_ = job.Wait() // read fails at the end of its input.
			if got := collect(w, ""); len(got.Trees) != 1 || len(w.Trees()) != 1 {
				t.Fatalf("after the job: got %+v, and the trees %v", got, w.Trees())
			}
			w.Exec("ls", w.InHome("toolchains")+"/").OK().Omits("6.3.1")
		})
	}
}

func TestGCNeverTouchesALinkedDirectory(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, testkit.HomeInMemory, amdrepo.Releases("6.2.0", "6.2.4", "6.3.1"))
	build := w.LinkableTree()
	before := testkit.ViewOf(build)
	w.Do("link mine build", "use system", "verify --repair", "rollback")
	w.Line("uninstall mine").OK().Says(build)
	w.Do("gc --cache")
	if diff := cmp.Diff(before, testkit.ViewOf(build)); diff != "" {
		t.Error(diff)
	}
}

func TestGCAndReportsMakeNoHome(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, testkit.HomeInMemory, amdrepo.Releases("6.2.0", "6.2.4", "6.3.1"))
	w.Env["ROCMUP_HOME"] = w.Dir + "/absent"
	w.Do("gc", "gc --dry-run", "list", "history", "verify --repair", "use system")
	for _, line := range []string{"list --json", "history --json", "verify --json", "gc --json"} {
		w.Line(line).OK().Prints("[]").Omits("null")
	}
	for _, line := range []string{"rollback", "rollback 3", "use 6", "uninstall 6", "verify 6"} {
		w.Line(line).Exits(1).Says("\n\trun: rocmup ")
	}
	if _, err := os.Stat(w.Env["ROCMUP_HOME"]); err == nil {
		t.Error("a home was made")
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
	w.Line("rollback").OK().Says(pid, "6.2.0", "rocblas", "rollback 2")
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
