package e2e

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"rocmup/internal/testkit/tracer"
)

// storeScenario is a command that changes the home, and what leads up to it.
type storeScenario struct {
	name    string
	before  []string
	prepare func(storeWorld)
	command string
}

var storeScenarios = []storeScenario{
	{name: "first install", command: "install " + oldPatch + lean},
	{name: "install", before: []string{"install " + oldPatch + lean}, command: "install " + otherRelease + lean},
	{name: "update", before: []string{"install " + oldPatch + lean}, command: "update " + oldPatch},
	{name: "use", before: installTwo, command: "use " + otherRelease},
	{name: "rollback", before: slices.Concat(installTwo, []string{"use " + otherRelease}), command: "rollback"},
	{name: "uninstall", before: installTwo, command: "uninstall 6"},
	{name: "link", before: []string{"install " + oldPatch + lean}, prepare: func(w storeWorld) { w.ownBuild() }, command: "link mine build"},
	{name: "gc", before: slices.Concat(installTwo, []string{"uninstall " + otherRelease}), command: "gc"},
	{name: "repair", before: []string{"install " + oldPatch + lean}, command: "verify --repair", prepare: func(w storeWorld) {
		w.must(os.Remove(w.inHome("current", ".info/version")))
	}},
	{name: "recovery", before: installTwo, command: "use " + otherRelease, prepare: func(w storeWorld) {
		w.trace("install "+newPatch+lean, func(call tracer.Call) tracer.Verdict {
			return tracer.Verdict{Kill: call.Kind == tracer.Rename && call.Path == w.inHome("state")}
		})
		if len(w.trees()) != 3 {
			w.T.Fatalf("want the tree of a killed install, got %v", w.trees())
		}
	}},
}

var installTwo = []string{"install " + oldPatch + lean, "install " + otherRelease + lean}

// rehearsal is a scenario whose outcome is known, from a run that nothing disturbed.
type rehearsal struct {
	storeWorld
	command                 string
	restore                 func()
	old, new                diskView
	oldTreeCount, treeCount int
}

// forEachScenario runs test on the named scenarios, or on all.
func forEachScenario(t *testing.T, world func(*testing.T) storeWorld, test func(*testing.T, rehearsal), names ...string) {
	t.Parallel()
	for _, scenario := range storeScenarios {
		if len(names) > 0 && !slices.Contains(names, scenario.name) {
			continue
		}
		t.Run(scenario.name, func(t *testing.T) {
			t.Parallel()
			w := world(t)
			w.do(scenario.before...)
			if scenario.prepare != nil {
				scenario.prepare(w)
			}
			r := rehearsal{storeWorld: w, command: scenario.command, restore: w.checkpoint(), old: w.view(), oldTreeCount: len(w.trees())}
			w.do(r.command)
			r.new, r.treeCount = w.view(), len(w.trees())
			if maps.Equal(r.old, r.new) && r.treeCount == r.oldTreeCount {
				t.Fatalf("%s changes nothing, so it tests nothing", r.command)
			}
			test(t, r)
		})
	}
}

// atEveryStep runs the command from the same start again and again, disturbing
// its first call of the given kinds, then its second, until there is none left.
func (r rehearsal) atEveryStep(kinds []tracer.Kind, disturb func() tracer.Verdict, check func(trace tracer.Trace, when string)) {
	r.T.Helper()
	for step := 1; ; step++ {
		r.restore()
		var seen int
		var when string
		trace := r.trace(r.command, func(call tracer.Call) tracer.Verdict {
			if !slices.Contains(kinds, call.Kind) {
				return tracer.Verdict{}
			}
			if seen++; seen != step {
				return tracer.Verdict{}
			}
			when = fmt.Sprintf("after step %d (%s)", step, strings.ReplaceAll(call.String(), r.Home+"/", ""))
			return disturb()
		})
		if when == "" {
			if trace.Status != 0 || step == 1 {
				r.T.Fatalf("undisturbed, it took %d steps and exited %d:\n%s", seen, trace.Status, trace.Output)
			}
			r.T.Logf("%d steps", seen)
			return
		}
		check(trace, when)
	}
}

// wantOldOrNew reports which of the two states holds.
func (r rehearsal) wantOldOrNew(when string) (isNew bool) {
	r.T.Helper()
	view := r.view()
	if isNew = maps.Equal(view, r.new); !isNew && !maps.Equal(view, r.old) {
		r.T.Fatalf("%s, neither state holds. Against the old:\n%s\nAgainst the new:\n%s", when, cmp.Diff(r.old, view), cmp.Diff(r.new, view))
	}
	return isNew
}

// wantRecovery runs the command again, which must end as if nothing had happened.
func (r rehearsal) wantRecovery(when string) {
	r.T.Helper()
	if result := r.line(r.command); result.Status != 0 {
		r.T.Fatalf("%s, the same command fails:\n%s", when, result)
	}
	when += " and a second run"
	r.wantView(r.new, when)
	r.wantNoDebris(when)
	if len(r.trees()) != r.treeCount {
		r.T.Fatalf("%s, want %d trees, got %v", when, r.treeCount, r.trees())
	}
}
