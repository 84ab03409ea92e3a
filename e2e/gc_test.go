package e2e

import (
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

type gcReport struct {
	Bytes      int64
	CacheBytes int64 `json:"cache_bytes"`
	Trees      []struct{ Name, Path string }
	Spared     []struct {
		Name string
		PID  int
	}
}

func (w storeWorld) gc(flags string) (report gcReport) {
	w.T.Helper()
	w.line("gc --json " + flags).OK().Omits("null").Decode(&report)
	return report
}

func (w storeWorld) diskUsage() int64 {
	w.T.Helper()
	used, err := strconv.ParseInt(strings.Fields(w.Exec("du", "-sB1", w.Home).OK().Stdout)[0], 10, 64)
	w.must(err)
	return used
}

func TestGCFreesWhatUninstallAnnounced(t *testing.T) {
	t.Parallel()
	w := newStoreWorld(t)
	// Cached files are counted by their length, and trees by their blocks.
	w.Env["ROCMUP_CACHE"] = w.Dir + "/cache"
	// Two trees of one toolchain, which share most of their files.
	w.do("install "+otherRelease+lean, "install "+oldPatch+lean, "install "+oldPatch+" --profile dev")
	said := w.line("uninstall " + oldPatch).OK().Says("run: rocmup gc").Stderr
	announced := regexp.MustCompile(`would free (.+)\.`).FindStringSubmatch(said)
	if announced == nil {
		t.Fatalf("uninstall said %q", said)
	}

	before, used := viewOfDir(w.Home), w.diskUsage()
	planned := w.gc("--dry-run")
	w.line("gc --dry-run").OK().Prints("would remove unused files of "+oldPatch, "would free "+announced[1])
	if diff := cmp.Diff(before, viewOfDir(w.Home)); diff != "" {
		t.Fatalf("--dry-run changed the home:\n%s", diff)
	}

	w.line("gc").OK().Prints("freed " + announced[1])
	if freed := used - w.diskUsage(); len(planned.Trees) != 2 || planned.CacheBytes == 0 || planned.Bytes-planned.CacheBytes != freed {
		t.Errorf("du shows %d bytes freed; planned: %+v", freed, planned)
	}
	w.line("gc").OK().Prints("nothing to free")
	w.line("rollback").Exits(1).Says("gc has removed it", "rocmup history")
	w.wantSummary("*" + otherRelease)
	w.do("verify")
}

func TestGCKeepsRollbacksOnRequest(t *testing.T) {
	t.Parallel()
	w := newStoreWorld(t)
	w.do("install " + oldPatch + lean)
	before := w.view()
	w.do("update "+oldPatch, "gc --keep 1", "rollback")
	w.wantView(before, "after the rollback")
	w.line("gc --keep -1").Exits(2)
}

func TestGCSparesWhatARunningProcessUses(t *testing.T) {
	t.Parallel()
	// Each says "ready" once it holds the toolchain, and ends with its input.
	for name, start := range map[string]func(w storeWorld, prefix string) *exec.Cmd{
		"environment": func(w storeWorld, _ string) *exec.Cmd {
			return w.Command("rocmup", "run", otherRelease, "--", "sh", "-c", "echo ready; read line")
		},
		"open file": func(w storeWorld, _ string) *exec.Cmd {
			return w.Command("sh", "-c", "exec 7<rocmup/toolchains/"+otherRelease+"/.info/version; echo ready; read line")
		},
		"working directory": func(w storeWorld, prefix string) *exec.Cmd {
			command := w.Command("sh", "-c", "echo ready; read line")
			command.Dir = prefix
			return command
		},
		"executable": func(w storeWorld, prefix string) *exec.Cmd {
			w.Exec("cp", "/bin/sh", prefix+"/bin/sh").OK()
			return w.Command("sh", "-c", "exec rocmup/toolchains/"+otherRelease+"/bin/sh -c 'echo ready; read line'")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newStoreWorld(t)
			w.do(installTwo...)
			prefix := w.inHome("toolchains", otherRelease)
			job := start(w, prefix)
			stdin, err := job.StdinPipe()
			w.must(err)
			defer stdin.Close()
			stdout, err := job.StdoutPipe()
			w.must(err)
			w.must(job.Start())
			_, err = stdout.Read(make([]byte, 10))
			w.must(err)

			w.line("uninstall " + otherRelease).OK().Says("in use by process " + strconv.Itoa(job.Process.Pid))
			if got := w.gc(""); len(got.Trees) != 0 || len(got.Spared) != 1 || got.Spared[0].PID != job.Process.Pid || len(w.trees()) != 2 {
				t.Fatalf("got %+v, and the trees %v", got, w.trees())
			}
			// The job finds what it has not loaded yet, through later changes too.
			w.do("use system", "rollback")
			w.Exec(prefix + "/bin/" + versionCommand).OK().Prints(otherRelease)
			w.wantSummary("*" + oldPatch)

			stdin.Close()
			_ = job.Wait() // read fails at the end of its input.
			if got := w.gc(""); len(got.Trees) != 1 || len(w.trees()) != 1 {
				t.Fatalf("after the job: got %+v, and the trees %v", got, w.trees())
			}
			w.Exec("ls", w.inHome("toolchains")+"/").OK().Omits(otherRelease)
		})
	}
}

func TestGCNeverTouchesALinkedDirectory(t *testing.T) {
	t.Parallel()
	w := newStoreWorld(t)
	build := w.ownBuild()
	before := viewOfDir(build)
	w.do("link mine build", "use system", "verify --repair", "rollback")
	w.line("uninstall mine").OK().Says(build + " was only linked")
	w.do("gc --cache")
	if diff := cmp.Diff(before, viewOfDir(build)); diff != "" {
		t.Error(diff)
	}
}

func TestGCAndReportsMakeNoHome(t *testing.T) {
	t.Parallel()
	w := newStoreWorld(t)
	w.Env["ROCMUP_HOME"] = w.Dir + "/absent"
	w.do("gc", "gc --dry-run", "list", "history", "verify --repair", "use system")
	for _, line := range []string{"list --json", "history --json", "verify --json", "gc --json"} {
		w.line(line).OK().Prints("[]").Omits("null")
	}
	for _, line := range []string{"rollback", "rollback 3", "use 6", "uninstall 6", "verify 6"} {
		w.line(line).Exits(1).Says("\n\trun: rocmup ")
	}
	if _, err := os.Stat(w.Env["ROCMUP_HOME"]); err == nil {
		t.Error("a home was made")
	}
}
