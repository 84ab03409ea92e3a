package e2e

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"rocmup/testkit"
	"rocmup/testkit/rehearsal"
	"rocmup/testkit/tracer"
)

// A kill before a close or a lock leaves the same disk as one before the next of these.
var killPoints = []tracer.Kind{tracer.Create, tracer.Write, tracer.Modify, tracer.Rename, tracer.Remove, tracer.Flush,
	tracer.FlushAll}

func TestKillAtEveryStep(t *testing.T) {
	testkit.Slow(t)
	rehearsal.ForEach(t, testkit.HomeInMemory, func(t *testing.T, r rehearsal.Rehearsal) {
		r.AtEveryStep(killPoints, func() tracer.Verdict { return tracer.Verdict{Kill: true} },
			func(trace tracer.Trace, when string) {
				if trace.Status != -1 {
					t.Fatalf("%s, it was not killed:\n%s", when, trace.Output)
				}
				r.WantOldOrNew(when)
				if r.CommandLine == "gc" {
					wantHistoryIsWhole(r, when)
				}
				r.WantRecovery(when)
			})
	})
}

// wantHistoryIsWhole checks that gc never leaves a generation with half a tree.
func wantHistoryIsWhole(r rehearsal.Rehearsal, when string) {
	r.T.Helper()
	restore := r.Checkpoint()
	defer restore()
	if r.Line("rollback").Status == 0 {
		if result := r.Line("verify"); result.Status != 0 {
			r.T.Fatalf("%s, a rollback reaches a damaged tree:\n%s", when, result)
		}
	}
}

// Unlike the tracer, a timer also kills inside a call, and while other threads run.
func TestKillAtRandomMoments(t *testing.T) {
	testkit.Slow(t)
	const kills = 10
	rehearsal.ForEach(t, testkit.HomeInMemory, func(t *testing.T, r rehearsal.Rehearsal) {
		random := rand.New(rand.NewPCG(6, uint64(len(r.CommandLine))))
		r.Restore()
		started := time.Now()
		r.Do(r.CommandLine)
		duration := time.Since(started)
		for killed := 0; killed < kills; {
			r.Restore()
			command := r.Command("rocmup", strings.Fields(r.CommandLine)...)
			r.Must(command.Start())
			delay := time.Duration(random.Float64() * float64(duration))
			time.Sleep(delay)
			_ = command.Process.Kill() // It may have finished.
			if command.Wait() == nil {
				// The machine is less busy than when the command was timed.
				duration = duration * 9 / 10
				continue
			}
			killed++
			when := fmt.Sprintf("after a kill at %v", delay)
			diedHoldingLock := r.Exec("test", "-s", r.InHome("lock")).Status == 0
			// If the lock was released, the run had in effect finished, and there is nothing to recover.
			if isNew := r.WantOldOrNew(when); !isNew || diedHoldingLock {
				r.WantRecovery(when)
			}
		}
	})
}

// A kill cannot show what a power cut would lose, so this reads the order of the calls.
func TestKillFlushesComeBeforeRenames(t *testing.T) {
	rehearsal.ForEach(t, testkit.HomeInMemory, func(t *testing.T, r rehearsal.Rehearsal) {
		r.Restore()
		trace := r.Trace(r.CommandLine, func(tracer.Call) tracer.Verdict { return tracer.Verdict{} })
		// The cache is checked by hash on every use, and the locks and the reserve hold no state.
		calls := slices.DeleteFunc(trace.Calls, func(call tracer.Call) bool {
			return !call.IsUnder(r.Home) || call.IsUnder(r.InHome("cache")) ||
				slices.Contains([]string{r.InHome("lock"), r.InHome("trees.lock"), r.InHome("reserve")}, call.Path)
		})
		wantFlushOrder(r, calls)
	}, "first install", "install", "update", "use", "rollback", "uninstall", "link", "repair")
}

func wantFlushOrder(r rehearsal.Rehearsal, calls []tracer.Call) {
	isSwitch := func(call tracer.Call) bool { return call.Kind == tracer.Rename && call.Path == r.InHome("state") }
	if !slices.ContainsFunc(calls, isSwitch) {
		r.T.Fatalf("the state was never renamed: %v", calls)
	}
	// unflushed maps each file or directory to the call that last changed it.
	unflushed := map[string]tracer.Call{}
	for i, call := range calls {
		switch call.Kind {
		case tracer.Write:
			unflushed[call.Path] = call
		case tracer.Create:
			unflushed[filepath.Dir(call.Path)] = call
		case tracer.Flush:
			if call.IsUnder(r.InHome("trees")) && call.Path != r.InHome("trees") {
				r.T.Errorf("%s was flushed by itself, not in the batch", call.Path)
			}
			delete(unflushed, call.Path)
		case tracer.FlushAll:
			clear(unflushed)
		case tracer.Rename:
			if filepath.Dir(call.From) != filepath.Dir(call.Path) {
				r.T.Errorf("%s was not staged beside its destination, but at %s", call.Path, call.From)
			}
			// A new home first switches to its empty generation, which needs no tree.
			isLastSwitch := isSwitch(call) && !slices.ContainsFunc(calls[i+1:], isSwitch)
			for path, cause := range unflushed {
				// The entries directly in the home are flushed with the switch.
				if cause.IsUnder(call.From) && path != filepath.Dir(call.From) || isLastSwitch && path != r.Home {
					r.T.Errorf("%q comes before a flush of %q", call, cause)
				}
			}
			unflushed[filepath.Dir(call.Path)] = call
		}
	}
	if len(unflushed) > 0 {
		r.T.Errorf("never flushed: %v", unflushed)
	}
}

func TestKillGCFlushesGenerationsBeforeItTouchesTrees(t *testing.T) {
	rehearsal.ForEach(t, testkit.HomeInMemory, func(t *testing.T, r rehearsal.Rehearsal) {
		r.Restore()
		var order []string
		r.Trace(r.CommandLine, func(call tracer.Call) tracer.Verdict {
			for _, dir := range []string{"generations", "trees"} {
				if call.IsUnder(r.InHome(dir)) {
					order = append(order, string(call.Kind)+" "+dir)
				}
			}
			return tracer.Verdict{}
		})
		if got := strings.Join(slices.Compact(order), ", "); got != "remove generations, flush generations, remove trees" {
			t.Errorf("got %s", got)
		}
	}, "gc")
}
