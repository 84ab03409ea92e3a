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

	"rocmup/internal/testkit"
	"rocmup/internal/testkit/tracer"
)

// atOnce runs command lines at the same time, and returns what each did.
func (w storeWorld) atOnce(lines ...string) []testkit.Result {
	results := make([]testkit.Result, len(lines))
	var group sync.WaitGroup
	for i, line := range lines {
		group.Go(func() { results[i] = w.line(line) })
	}
	group.Wait()
	return results
}

type storeHistory struct {
	Generations []struct {
		Generation, Parent   int
		Description, Default string
		Toolchains           []string
		Current              bool
	}
}

func (w storeWorld) history() (history storeHistory) {
	w.T.Helper()
	w.line("history --json").OK().Decode(&history)
	return history
}

// wantOneLine checks that each change built on the one before it: none was lost to a race.
func (w storeWorld) wantOneLine(changes int) {
	w.T.Helper()
	generations := w.history().Generations
	for i, generation := range generations[1:] {
		if generation.Generation != i+1 || generation.Parent != i {
			w.T.Fatalf("the history forks: %+v", generations)
		}
	}
	if len(generations) != changes+1 {
		w.T.Fatalf("want %d changes, got %+v", changes, generations)
	}
}

func TestRaceEightInstallsInANewHome(t *testing.T) {
	t.Parallel()
	w := newStoreWorld(t)
	releases := []string{oldPatch, newPatch, otherRelease}
	var lines []string
	for i := range 8 {
		lines = append(lines, "install "+releases[i%len(releases)]+lean)
	}
	for _, result := range w.atOnce(lines...) {
		result.OK()
	}
	if got := w.summary(); strings.Count(got, "*") != 1 || strings.ReplaceAll(got, "*", "") != strings.Join(releases, " ") || len(w.trees()) != 3 {
		t.Errorf("got %q, with the trees %v", got, w.trees())
	}
	w.wantOneLine(3)
	w.do("verify")
}

func TestRaceEightDifferentCommands(t *testing.T) {
	t.Parallel()
	w := newStoreWorld(t)
	w.ownBuild()
	w.do(installTwo...)
	w.do("link spare build")
	restore := w.checkpoint()
	for range 5 {
		restore()
		for _, result := range w.atOnce("install "+newPatch+lean, "install "+newPatch+lean, "use "+otherRelease, "gc",
			"uninstall "+oldPatch, "gc", "link mine build", "uninstall spare") {
			result.OK()
		}
		w.wantSummary("mine " + newPatch + " *" + otherRelease)
		w.wantNoDebris("after the race")
		w.do("verify")
	}
}

func TestRaceShimsNeverSeeHalfASwitch(t *testing.T) {
	t.Parallel()
	w := newStoreWorld(t)
	w.do(installTwo...)
	calls := w.Command("/bin/sh", "-ec", "while [ ! -e stop ]; do "+versionCommand+"; done")
	done := make(chan testkit.Result)
	go func() { done <- w.Run(calls) }()
	for range 15 {
		w.do("use "+otherRelease, "install "+newPatch+lean, "rollback", "gc", "rollback")
	}
	w.Write("stop", "")
	(<-done).OK().Prints(oldPatch, otherRelease)
}

func TestRaceTwoHomesOnOneCache(t *testing.T) {
	t.Parallel()
	first := newStoreWorld(t)
	second := storeWorld{World: testkit.NewWorld(t)}
	first.Exec("cp", first.inHome("config.toml"), second.Home).OK()
	first.Env["ROCMUP_CACHE"] = filepath.Join(first.Dir, "cache")
	second.Env["ROCMUP_CACHE"] = first.Env["ROCMUP_CACHE"]
	race := func(lines ...string) {
		var results [2][]testkit.Result
		var group sync.WaitGroup
		for i, w := range []storeWorld{first, second} {
			group.Go(func() { results[i] = w.atOnce(lines...) })
		}
		group.Wait()
		for _, result := range append(results[0], results[1]...) {
			result.OK()
		}
	}

	race(installTwo...)
	var packages int
	for _, release := range []string{oldPatch, otherRelease} {
		var receipt struct{ Packages []struct{} }
		first.Exec("cat", first.inHome("toolchains", release, ".rocmup/receipt.json")).Decode(&receipt)
		packages += len(receipt.Packages)
	}
	if first.packageDownloads() != packages {
		t.Errorf("%d packages took %d downloads", packages, first.packageDownloads())
	}
	for range 3 {
		race("install "+newPatch+lean, "gc --cache")
		race("verify")
		race("uninstall " + newPatch)
	}
}

func TestRaceWaitingProcessSaysForWhomAndCanBeInterrupted(t *testing.T) {
	t.Parallel()
	w := newStoreWorld(t)
	w.do(installTwo...)
	var waited bool
	// The install is held still just before its switch.
	holder := w.trace("install "+newPatch+lean, func(call tracer.Call) tracer.Verdict {
		if call.Kind != tracer.Rename || call.Path != w.inHome("state") {
			return tracer.Verdict{}
		}
		waiter := w.Command("rocmup", "use", otherRelease)
		stderr, err := waiter.StderrPipe()
		w.must(err)
		w.must(waiter.Start())
		for lines := bufio.NewScanner(stderr); lines.Scan(); {
			if strings.Contains(lines.Text(), "waiting for rocmup install "+newPatch) && strings.Contains(lines.Text(), "(process ") {
				waited = true
				// Neither shims nor reports wait.
				w.Sh(versionCommand + "; rocmup list; rocmup history; rocmup gc --dry-run").OK().Prints(oldPatch)
				w.must(waiter.Process.Signal(os.Interrupt))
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
	w.wantSummary("*" + oldPatch + " " + newPatch + " " + otherRelease)
}

func TestRaceOnAFileSystemWithoutLocks(t *testing.T) {
	t.Parallel()
	for _, errno := range []syscall.Errno{syscall.ENOSYS, syscall.ENOLCK} {
		w := newStoreWorld(t)
		w.ownBuild()
		withoutLocks := func(line string, killAt tracer.Kind) tracer.Trace {
			return w.trace(line, func(call tracer.Call) tracer.Verdict {
				if call.Kind == tracer.Lock {
					return tracer.Verdict{Fail: errno}
				}
				return tracer.Verdict{Kill: call.Kind == killAt}
			})
		}
		withoutLocks("install "+oldPatch+lean, tracer.FlushAll)
		if _, err := os.Lstat(w.inHome("lock.held")); err != nil {
			t.Fatalf("the killed install left no marker: %v", err)
		}
		var group sync.WaitGroup
		for i := range 8 {
			line := fmt.Sprintf("link mine-%d build", i)
			if i < len(installTwo) {
				line = installTwo[i]
			}
			group.Go(func() {
				if trace := withoutLocks(line, ""); trace.Status != 0 || len(trace.Failed) == 0 {
					t.Errorf("%v: %s exited %d after %d failed locks:\n%s", errno, line, trace.Status, len(trace.Failed), trace.Output)
				}
			})
		}
		group.Wait()
		w.wantOneLine(8)
		w.wantNoDebris("after the race")
	}
}
