package e2e

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"

	"rocmup/internal/testkit"
	"rocmup/internal/testkit/tracer"
)

func newSmallDiskWorld(t *testing.T) storeWorld {
	t.Helper()
	w := testkit.NewWorld(t)
	needTmpfs(t, w.Home, "32m")
	return servingReleases(w)
}

// fillDisk leaves so many bytes free, until the returned function is called.
func (w storeWorld) fillDisk(leave int64) (free func()) {
	w.T.Helper()
	filler, err := os.Create(w.inHome("filler"))
	w.must(err)
	defer filler.Close()
	// Others may be writing too, so go on until not one more page fits.
	var size int64
	for chunk := int64(16 << 20); chunk >= int64(os.Getpagesize()); {
		switch err := syscall.Fallocate(int(filler.Fd()), 0, size, chunk); {
		case err == nil:
			size += chunk
		case errors.Is(err, syscall.ENOSPC):
			chunk /= 2
		case !errors.Is(err, syscall.EINTR):
			w.T.Fatal(err)
		}
	}
	w.must(filler.Truncate(size - leave))
	return func() { w.must(os.Remove(filler.Name())) }
}

// wantHonestOutcome checks that the exit status and the message tell what happened.
func (r rehearsal) wantHonestOutcome(trace tracer.Trace, when, cause string) (succeeded bool) {
	r.T.Helper()
	isNew := r.wantOldOrNew(when)
	switch {
	case trace.Status == 0 && isNew:
		return true
	case trace.Status != 1 || !strings.Contains(trace.Output, cause) && !strings.Contains(trace.Output, "free"):
		r.T.Fatalf("%s, it exited %d and did not say %q:\n%s", when, trace.Status, cause, trace.Output)
	case isNew != strings.Contains(trace.Output, "the change is in force"):
		r.T.Fatalf("%s, the new state holds: %v, but it said:\n%s", when, isNew, trace.Output)
	}
	r.wantNoDebris(when)
	return isNew
}

func TestFullDiskAtEveryStep(t *testing.T) {
	forEachScenario(t, newSmallDiskWorld, func(t *testing.T, r rehearsal) {
		var free func()
		var failures int
		// On a tmpfs, only a write takes space.
		r.atEveryStep([]tracer.Kind{tracer.Write}, func() tracer.Verdict {
			free = r.fillDisk(0)
			return tracer.Verdict{}
		}, func(trace tracer.Trace, when string) {
			free()
			if !r.wantHonestOutcome(trace, when, "no space left") {
				failures++
				r.wantRecovery(when)
			}
		})
		// Changes that add no tree have the reserve.
		if needsSpace := r.treeCount > r.oldTreeCount; needsSpace != (failures > 0) {
			t.Errorf("it failed %d times", failures)
		}
	}, "first install", "update", "use", "uninstall", "link", "repair")
}

func TestFullDiskErrorsAreNeverTakenForSuccess(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name      string
		errno     syscall.Errno
		kinds     []tracer.Kind
		scenarios []string
	}{
		{"ENOSPC", syscall.ENOSPC, []tracer.Kind{tracer.Write, tracer.Close, tracer.Rename}, []string{"install"}},
		{"ENOSPC", syscall.ENOSPC, []tracer.Kind{tracer.Write, tracer.Close, tracer.Rename, tracer.Create}, []string{"use", "rollback"}},
		{"EDQUOT", syscall.EDQUOT, []tracer.Kind{tracer.Write, tracer.Close, tracer.Flush, tracer.FlushAll}, []string{"install", "use", "rollback"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			forEachScenario(t, newStoreWorld, func(t *testing.T, r rehearsal) {
				r.atEveryStep(c.kinds, func() tracer.Verdict { return tracer.Verdict{Fail: c.errno} }, func(trace tracer.Trace, when string) {
					// What a failed close has lost is not lost here, so only the status can show that it was heeded.
					if failed := trace.Failed[0]; trace.Status == 0 && failed.IsUnder(r.inHome("trees")) {
						t.Fatalf("%s, it reported success:\n%s", when, trace.Output)
					}
					r.wantHonestOutcome(trace, when, c.errno.Error())
				})
			}, c.scenarios...)
		})
	}
}

func TestFullDiskIsNoticedBeforeDownloading(t *testing.T) {
	t.Parallel()
	w := newSmallDiskWorld(t)
	w.do("install "+oldPatch+lean, "install --dry-run "+otherRelease+lean)
	before, downloads := w.view(), w.packageDownloads()
	w.fillDisk(16 << 10)
	w.line("install "+otherRelease+lean).Exits(1).Says("free", "rocmup gc")
	if w.packageDownloads() != downloads {
		t.Errorf("it downloaded %d packages first", w.packageDownloads()-downloads)
	}
	w.wantView(before, "after the refusal")
}

func TestFullDiskCanBeEmptiedByUninstallAndGC(t *testing.T) {
	t.Parallel()
	w := newSmallDiskWorld(t)
	w.do(installTwo...)
	// rocmup has been upgraded since, and has no room for its new shim.
	w.Sh(`printf older >> "$ROCMUP_HOME/bin/rocmup-shim"`).OK()
	w.fillDisk(0)
	w.line("gc").OK().Prints("nothing to free")
	w.do("use "+otherRelease, "rollback", "uninstall "+otherRelease)

	// Now without the reserve, and with every call that takes space failing.
	w.must(os.Remove(w.inHome("reserve")))
	w.must(os.Rename(w.inHome("filler"), w.inHome("first-filler")))
	w.fillDisk(0)
	trace := w.trace("gc", func(call tracer.Call) tracer.Verdict {
		if _, err := os.Lstat(call.Path); call.Kind == tracer.Write || call.Kind == tracer.Create && err != nil {
			return tracer.Verdict{Fail: syscall.EDQUOT}
		}
		return tracer.Verdict{}
	})
	if trace.Status != 0 || len(w.trees()) != 1 {
		t.Fatalf("gc exited %d and left %v:\n%s", trace.Status, w.trees(), trace.Output)
	}
	w.wantSummary("*" + oldPatch)
}

func TestFullDiskCacheOnAnotherFileSystem(t *testing.T) {
	t.Parallel()
	w := newSmallDiskWorld(t)
	cache := storeWorld{World: &testkit.World{T: t, Home: w.Dir + "/cache"}}
	needTmpfs(t, cache.Home, "8m")
	w.Env["ROCMUP_CACHE"] = cache.Home
	w.do("install " + oldPatch + lean)
	free := cache.fillDisk(0)
	w.line("install " + otherRelease + lean).Exits(1).Says(cache.Home)
	w.wantSummary("*" + oldPatch)
	free()
	w.do("install "+otherRelease+lean, "verify", "uninstall "+otherRelease, "gc")
	if _, err := os.Stat(w.inHome("cache")); err == nil {
		t.Error("the home has a cache of its own too")
	}
}
