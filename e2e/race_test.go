package e2e

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
	"rocmup/testkit/tracer"
)

func TestRaceEightInstallsInANewHome(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, testkit.HomeInMemory, amdrepo.Releases("6.2.0", "6.2.4", "6.3.1"))
	releases := []string{"6.2.0", "6.2.4", "6.3.1"}
	var lines []string
	for i := range 8 {
		lines = append(lines, "install "+releases[i%len(releases)]+" --profile runtime")
	}
	for _, result := range w.AtOnce(lines...) {
		result.OK()
	}
	if got := w.Installed(); strings.Count(got, "*") != 1 ||
		strings.ReplaceAll(got, "*", "") != strings.Join(releases, " ") || len(w.Trees()) != 3 {
		t.Errorf("got %q, with the trees %v", got, w.Trees())
	}
	w.WantLinearHistory(3)
	w.Do("verify")
}

func TestRaceEightDifferentCommands(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	w := testkit.NewWorld(t, testkit.HomeInMemory, amdrepo.Releases("6.2.0", "6.2.4", "6.3.1"))
	w.LinkableTree()
	w.InstallRuntimes("6.2.0", "6.3.1")
	w.Do("link spare build")
	restore := w.Checkpoint()
	for range 5 {
		restore()
		for _, result := range w.AtOnce("install 6.2.4 --profile runtime", "install 6.2.4 --profile runtime",
			"use 6.3.1", "gc",
			"uninstall 6.2.0", "gc", "link mine build", "uninstall spare") {
			result.OK()
		}
		w.WantInstalled("mine 6.2.4 *6.3.1")
		w.WantNoDebris("after the race")
		w.Do("verify")
	}
}

func TestRaceShimsNeverSeeHalfASwitch(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	w := testkit.NewWorld(t, testkit.HomeInMemory, amdrepo.Releases("6.2.0", "6.2.4", "6.3.1"))
	w.InstallRuntimes("6.2.0", "6.3.1")
	calls := w.Command("/bin/sh", "-ec", "while [ ! -e stop ]; do rocminfo; done")
	done := make(chan testkit.Result)
	go func() { done <- w.Run(calls) }()
	for range 15 {
		w.Do("use 6.3.1", "install 6.2.4 --profile runtime", "rollback", "gc", "rollback")
	}
	w.Write("stop", "")
	(<-done).OK().Prints("6.2.0", "6.3.1")
}

func TestRaceTwoHomesOnOneCache(t *testing.T) {
	t.Parallel()
	first := testkit.NewWorld(t, testkit.HomeInMemory, amdrepo.Releases("6.2.0", "6.2.4", "6.3.1"))
	second := testkit.NewWorld(t)
	first.Exec("cp", first.InHome("config.toml"), second.Home).OK()
	first.Env["ROCMUP_CACHE"] = filepath.Join(first.Dir, "cache")
	second.Env["ROCMUP_CACHE"] = first.Env["ROCMUP_CACHE"]
	race := func(lines ...string) {
		var results [2][]testkit.Result
		var group sync.WaitGroup
		for i, w := range []*testkit.World{first, second} {
			group.Go(func() { results[i] = w.AtOnce(lines...) })
		}
		group.Wait()
		for _, result := range append(results[0], results[1]...) {
			result.OK()
		}
	}

	race("install 6.2.0 --profile runtime", "install 6.3.1 --profile runtime")
	var packages int
	for _, release := range []string{"6.2.0", "6.3.1"} {
		var receipt struct{ Packages []struct{} }
		first.Exec("cat", first.InHome("toolchains", release, ".rocmup/receipt.json")).Decode(&receipt)
		packages += len(receipt.Packages)
	}
	if first.PackageDownloads() != packages {
		t.Errorf("%d packages took %d downloads", packages, first.PackageDownloads())
	}
	for range 3 {
		race("install 6.2.4 --profile runtime", "gc --cache")
		race("verify")
		race("uninstall 6.2.4")
	}
}

func TestRaceWaitingProcessSaysForWhomAndCanBeInterrupted(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, testkit.HomeInMemory, amdrepo.Releases("6.2.0", "6.2.4", "6.3.1"))
	w.InstallRuntimes("6.2.0", "6.3.1")
	var waited bool
	// The install is held still just before its switch.
	holder := w.Trace("install 6.2.4 --profile runtime", func(call tracer.Call) tracer.Verdict {
		if call.Kind != tracer.Rename || call.Path != w.InHome("state") {
			return tracer.Verdict{}
		}
		waiter := w.Command("rocmup", "use", "6.3.1")
		stderr, err := waiter.StderrPipe()
		w.Must(err)
		w.Must(testkit.StartWithDefaultSignals(waiter))
		for lines := bufio.NewScanner(stderr); lines.Scan(); {
			if strings.Contains(lines.Text(), "waiting for rocmup install 6.2.4") &&
				strings.Contains(lines.Text(), "(process ") {
				waited = true
				// Neither shims nor reports wait.
				w.Sh("rocminfo; rocmup list; rocmup history; rocmup gc --dry-run").OK().Prints("6.2.0")
				w.Must(waiter.Process.Signal(os.Interrupt))
			}
		}
		if err := waiter.Wait(); waiter.ProcessState.ExitCode() != 1 {
			t.Errorf("the waiting process ended with %v", err)
		}
		return tracer.Verdict{}
	})
	if !waited || holder.Status != 0 {
		t.Errorf("waited: %v; the install exited %d:\n%s", waited, holder.Status, holder.Output)
	}
	w.WantInstalled("*6.2.0 6.2.4 6.3.1")
}

func TestRaceOnAFileSystemWithoutLocks(t *testing.T) {
	t.Parallel()
	for _, errno := range []syscall.Errno{syscall.ENOSYS, syscall.ENOLCK} {
		w := testkit.NewWorld(t, testkit.HomeInMemory, amdrepo.Releases("6.2.0", "6.2.4", "6.3.1"))
		w.LinkableTree()
		withoutLocks := func(line string, killAt tracer.Kind) tracer.Trace {
			return w.Trace(line, func(call tracer.Call) tracer.Verdict {
				if call.Kind == tracer.Lock {
					return tracer.Verdict{Fail: errno}
				}
				return tracer.Verdict{Kill: call.Kind == killAt}
			})
		}
		killed := withoutLocks("install 6.2.0 --profile runtime", tracer.FlushAll)
		if _, err := os.Lstat(w.InHome("lock.held")); err != nil {
			t.Fatalf("the killed install left no marker: %v\n%s", err, killed.Output)
		}
		var group sync.WaitGroup
		for i := range 8 {
			line := fmt.Sprintf("link mine-%d build", i)
			if releases := []string{"6.2.0", "6.3.1"}; i < len(releases) {
				line = "install " + releases[i] + " --profile runtime"
			}
			group.Go(func() {
				if trace := withoutLocks(line, ""); trace.Status != 0 || len(trace.Failed) == 0 {
					t.Errorf("%v: %s exited %d after %d failed locks:\n%s", errno, line, trace.Status,
						len(trace.Failed), trace.Output)
				}
			})
		}
		group.Wait()
		w.WantLinearHistory(8)
		w.WantNoDebris("after the race")
	}
}
