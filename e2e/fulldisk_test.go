package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
	"rocmup/testkit/rehearsal"
	"rocmup/testkit/tracer"
)

// wantOutcomeReported checks that the exit status and the message tell what happened.
func wantOutcomeReported(r rehearsal.Rehearsal, trace tracer.Trace, when, cause string) (succeeded bool) {
	r.T.Helper()
	isNew := r.WantOldOrNew(when)
	switch {
	case trace.Status == 0 && isNew:
		return true
	case trace.Status != 1 || !strings.Contains(trace.Output, cause) && !strings.Contains(trace.Output, "free"):
		r.T.Fatalf("%s, it exited %d and did not say %q:\n%s", when, trace.Status, cause, trace.Output)
	case isNew != strings.Contains(trace.Output, "the change is in force"):
		r.T.Fatalf("%s, the new state holds: %v, but it said:\n%s", when, isNew, trace.Output)
	}
	r.WantNoDebris(when)
	return isNew
}

func TestFullDiskAtEveryStep(t *testing.T) {
	testkit.Slow(t)
	rehearsal.ForEach(t, testkit.SmallHome, func(t *testing.T, r rehearsal.Rehearsal) {
		var free func()
		var failures int
		// On a tmpfs, only a write takes space.
		r.AtEveryStep([]tracer.Kind{tracer.Write}, func() tracer.Verdict {
			free = r.FillDisk(r.Home, 0)
			return tracer.Verdict{}
		}, func(trace tracer.Trace, when string) {
			free()
			if !wantOutcomeReported(r, trace, when, "no space left") {
				failures++
				r.WantRecovery(when)
			}
		})
		// A change that adds no tree can use the reserved space.
		if r.AddsTree() != (failures > 0) {
			t.Errorf("it failed %d times", failures)
		}
	}, "first install", "update", "use", "uninstall", "link", "repair")
}

func TestFullDiskErrorsAreNeverTakenForSuccess(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	for _, c := range []struct {
		name      string
		errno     syscall.Errno
		kinds     []tracer.Kind
		scenarios []string
	}{
		{"ENOSPC", syscall.ENOSPC, []tracer.Kind{tracer.Write, tracer.Close, tracer.Rename}, []string{"install"}},
		{"ENOSPC", syscall.ENOSPC, []tracer.Kind{tracer.Write, tracer.Close, tracer.Rename, tracer.Create},
			[]string{"use", "rollback"}},
		{"EDQUOT", syscall.EDQUOT, []tracer.Kind{tracer.Write, tracer.Close, tracer.Flush, tracer.FlushAll},
			[]string{"install", "use", "rollback"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			rehearsal.ForEach(t, testkit.HomeInMemory, func(t *testing.T, r rehearsal.Rehearsal) {
				r.AtEveryStep(c.kinds, func() tracer.Verdict { return tracer.Verdict{Fail: c.errno} },
					func(trace tracer.Trace, when string) {
						// An injected failure of close loses no data, so only the status shows that rocmup noticed it.
						if failed := trace.Failed[0]; trace.Status == 0 && failed.IsUnder(r.InHome("trees")) {
							t.Fatalf("%s, it reported success:\n%s", when, trace.Output)
						}
						wantOutcomeReported(r, trace, when, c.errno.Error())
					})
			}, c.scenarios...)
		})
	}
}

func TestFullDiskIsNoticedBeforeDownloading(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, testkit.SmallHome, amdrepo.Releases("6.2.0", "6.2.4", "6.3.1"))
	w.Do("install 6.2.0 --profile runtime", "install --dry-run 6.3.1 --profile runtime")
	before, downloads := w.View(), w.PackageDownloads()
	w.FillDisk(w.Home, 16<<10)
	w.Line("install 6.3.1 --profile runtime").Exits(1).Says("free", "rocmup gc")
	if w.PackageDownloads() != downloads {
		t.Errorf("it downloaded %d packages first", w.PackageDownloads()-downloads)
	}
	w.WantView(before, "after the refusal")
}

func TestFullDiskCanBeEmptiedByUninstallAndGC(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, testkit.SmallHome, amdrepo.Releases("6.2.0", "6.2.4", "6.3.1"))
	w.InstallRuntimes("6.2.0", "6.3.1")
	// rocmup has been upgraded since, and has no room for its new shim.
	w.Sh(`printf older >> "$ROCMUP_HOME/bin/rocmup-shim"`).OK()
	w.FillDisk(w.Home, 0)
	w.Line("gc").OK().Prints("nothing to free")
	w.Do("use 6.3.1", "rollback", "uninstall 6.3.1")

	// Now without the reserve, and with every call that takes space failing.
	w.Must(os.Remove(w.InHome("reserve")))
	w.Must(os.Rename(w.InHome("filler"), w.InHome("first-filler")))
	w.FillDisk(w.Home, 0)
	trace := w.Trace("gc", func(call tracer.Call) tracer.Verdict {
		if _, err := os.Lstat(call.Path); call.Kind == tracer.Write || call.Kind == tracer.Create && err != nil {
			return tracer.Verdict{Fail: syscall.EDQUOT}
		}
		return tracer.Verdict{}
	})
	if trace.Status != 0 || len(w.Trees()) != 1 {
		t.Fatalf("gc exited %d and left %v:\n%s", trace.Status, w.Trees(), trace.Output)
	}
	w.WantInstalled("*6.2.0")
}

func TestFullDiskCacheOnAnotherFileSystem(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, testkit.SmallHome, amdrepo.Releases("6.2.0", "6.2.4", "6.3.1"))
	cache := w.Dir + "/cache"
	w.SmallDisk(cache, "8m")
	w.Env["ROCMUP_CACHE"] = cache
	w.InstallRuntimes("6.2.0")
	free := w.FillDisk(cache, 0)
	w.Line("install 6.3.1 --profile runtime").Exits(1).Says(cache)
	w.WantInstalled("*6.2.0")
	free()
	w.Do("install 6.3.1 --profile runtime", "verify", "uninstall 6.3.1", "gc")
	if _, err := os.Stat(w.InHome("cache")); err == nil {
		t.Error("the home has a cache too")
	}
}
