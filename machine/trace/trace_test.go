package trace

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"rocmup/testkit"
)

// These tests are not parallel: a tracer must be the only one that waits for children.

// prepare writes C files into a new working directory, and runs a script there.
func prepare(t *testing.T, script string, sources map[string]string) {
	testkit.NeedTools(t, "cc")
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	t.Chdir(dir)
	for name, text := range sources {
		if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if output, err := exec.Command("sh", "-ec", script).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

func watch(ctx context.Context, t *testing.T, script string) (*Result, string) {
	t.Helper()
	output, err := os.Create(filepath.Join(t.TempDir(), "output"))
	if err != nil {
		t.Fatal(err)
	}
	defer output.Close()
	result, err := Run(ctx, Command{Path: "/bin/sh", Args: []string{"sh", "-c", script}, Env: os.Environ(), Stdout: output, Stderr: output})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(result.Close)
	text, _ := os.ReadFile(output.Name())
	return result, string(text)
}

func (r *Result) named(t *testing.T, program string) *Process {
	t.Helper()
	i := slices.IndexFunc(r.Processes, func(p *Process) bool { return filepath.Base(p.Program) == program })
	if i < 0 {
		t.Fatalf("%s was not seen", program)
	}
	return r.Processes[i]
}

func want(t *testing.T, what string, got any, wanted string) {
	t.Helper()
	dir, _ := os.Getwd()
	if text := strings.ReplaceAll(fmt.Sprint(got), dir+"/", ""); text != wanted {
		t.Errorf("%s: got %s, want %s", what, text, wanted)
	}
}

func TestOnlyALibraryThatIsNeverFoundIsMissing(t *testing.T) {
	prepare(t, `mkdir lib
		cc -shared -o lib/libgone.so empty.c; cc -shared -o lib/libthere.so empty.c
		cc -shared -o lib/libplugin.so empty.c -Llib -Wl,--no-as-needed -lgone
		cc -o linked empty.c -Llib -Wl,--no-as-needed -lgone; cc -pthread -o opens opens.c; rm lib/libgone.so`,
		map[string]string{"empty.c": "int main() {}", "opens.c": `#include <dlfcn.h>
		#include <pthread.h>
		#include <stdio.h>
		void *load(void *name) { return dlopen(name, RTLD_NOW); }
		int main() {
			pthread_t thread;
			pthread_create(&thread, 0, load, "libplugin.so"); pthread_join(thread, 0);
			dlclose(load("libthere.so")); load("liboptional.so"); fopen("libdata.so", "r");
		}`})
	result, _ := watch(t.Context(), t, `env -i LD_LIBRARY_PATH=/nowhere:$PWD/lib ./opens; ./linked 2>/dev/null`)
	opens, linked := result.named(t, "opens"), result.named(t, "linked")
	want(t, "missing", opens.Missing, "[{libgone.so lib/libplugin.so} {liboptional.so }]")
	want(t, "variables", opens.Environ, "[LD_LIBRARY_PATH=/nowhere:lib]")
	want(t, "unloaded", opens.Mapped[len(opens.Mapped)-1], "lib/libthere.so")
	want(t, "missing", linked.Missing, "[{libgone.so linked}]")
	want(t, "ended by the loader", []bool{opens.LoadFailed, linked.LoadFailed, result.Processes[0].LoadFailed}, "[false true false]")
	want(t, "discarded output", strings.Contains(linked.Output.String(), "libgone.so: cannot open"), "true")
	want(t, "end", result.End, "exited with status 127")
}

func TestACrashIsPlacedInItsLibrary(t *testing.T) {
	prepare(t, `cc -shared -o libbad.so bad.c; cc -o app app.c ./libbad.so`,
		map[string]string{"bad.c": "void f() { *(volatile int *)0 = 1; }", "app.c": "void f(); int main() { f(); }"})
	result, _ := watch(t.Context(), t, `./app; exit 0`)
	want(t, "child", result.named(t, "app").End, "died of SIGSEGV in libbad.so")
	want(t, "command", result.End, "exited with status 0")
}

func TestAStoppedCommandHasItsResultAndLeavesNothing(t *testing.T) {
	prepare(t, "", nil)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		for _, err := os.Stat("ready"); err != nil; _, err = os.Stat("ready") {
			time.Sleep(10 * time.Millisecond)
		}
		cancel()
	}()
	result, _ := watch(ctx, t, `trap "" TERM; setsid sleep 100 & sleep 100 & kill -STOP $!; echo serving; : >ready; wait`)
	want(t, "end", []any{result.End, result.End.Failed(), result.Gaps}, "[was stopped false []]")
	want(t, "output", result.Processes[0].Output.String(), "serving\n")
	for _, p := range result.Processes {
		if status := readStatus(p.PID); status.pid != 0 && !status.zombie {
			t.Errorf("%s is still there", p.Program)
		}
	}
}

func TestJobControlWorks(t *testing.T) {
	prepare(t, "", nil)
	_, output := watch(t.Context(), t, `sh -c ': >stopping; kill -STOP $$; echo second' &
		until [ -e stopping ]; do sleep 0.01; done; sleep 0.3; echo first
		while kill -CONT $! 2>/dev/null; do sleep 0.01; done`)
	want(t, "output", output, "first\nsecond\n")
}

func TestADaemonIsLeftRunningAndWhole(t *testing.T) {
	prepare(t, "mkfifo go done", nil)
	result, _ := watch(t.Context(), t, `setsid sh -c 'read -r word <go; grep TracerPid /proc/self/status >done' &`)
	if len(result.Gaps) != 1 || result.Gaps[0].Reason != LeftRunning {
		t.Fatalf("got the gaps %v", result.Gaps)
	}
	if err := os.WriteFile("go", []byte("go\n"), 0); err != nil {
		t.Fatal(err)
	}
	text, _ := os.ReadFile("done")
	want(t, "its child", string(text), "TracerPid:\t0\n")
}

func TestDebuggersAndSanitizersStillWork(t *testing.T) {
	testkit.NeedTools(t, "strace")
	prepare(t, "cc -fsanitize=leak -o sanitized app.c; cc -o attaches attaches.c", map[string]string{
		"app.c": "int main() {}",
		"attaches.c": `#include <signal.h>
		#include <sys/ptrace.h>
		#include <unistd.h>
		int main() {
			int child = fork();
			if (!child) pause();
			int failed = ptrace(PTRACE_SEIZE, child, 0, 0);
			return kill(child, SIGKILL) || failed;
		}`,
	})
	for _, script := range []string{"strace -o /dev/null true", "./sanitized", "./attaches"} {
		result, output := watch(t.Context(), t, script)
		if result.End.Failed() || len(result.Gaps) == 0 || result.Gaps[0].Reason != Debugged {
			t.Errorf("%s %s, with the gaps %v\n%s", script, result.End, result.Gaps, output)
		}
	}
}

func TestTheFilesOfANamespaceOutlastIt(t *testing.T) {
	prepare(t, "mkdir private", nil)
	if exec.Command("unshare", "--map-root-user", "--mount", "true").Run() != nil {
		testkit.Skip(t, "needs user namespaces")
	}
	result, _ := watch(t.Context(), t, `unshare -rm sh -c 'mount -t tmpfs none private; echo inside >private/file; sleep 0'`)
	dir, _ := os.Getwd()
	text, err := os.ReadFile(result.named(t, "sleep").Root + dir + "/private/file")
	want(t, "file", []any{string(text), err, result.Processes[0].Root}, "[inside\n <nil> ]")
}

func TestAServerThatWasAskedIsNamed(t *testing.T) {
	testkit.NeedTools(t, "bash")
	server, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	address := server.Addr().String()
	result, _ := watch(t.Context(), t, "bash -c ': </dev/tcp/"+strings.Replace(address, ":", "/", 1)+"'")
	want(t, "asked", slices.Contains(result.named(t, "bash").Servers, address), "true")
}

func TestACommandThatCannotStartIsAnError(t *testing.T) {
	if _, err := Run(t.Context(), Command{Path: "/nowhere"}); !os.IsNotExist(err) {
		t.Errorf("got %v, want %v", err, syscall.ENOENT)
	}
}

func TestOutputKeepsItsStartAndItsEnd(t *testing.T) {
	result, _ := watch(t.Context(), t, `echo first; i=0; while [ $((i += 1)) -lt 300 ]; do printf %10000s; done; echo last`)
	text := result.Processes[0].Output.String()
	want(t, "output", []any{strings.Fields(text), len(text) <= 3*maxOutput}, "[[first last] true]")
}
