// Package rehearsal runs each command that changes the home once undisturbed, to learn its outcome, and then lets a
// test disturb it at every step.
package rehearsal

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
	"rocmup/testkit/fakerepo"
	"rocmup/testkit/tracer"
)

// scenario is a command that changes the home, and what leads up to it.
type scenario struct {
	name string
	// runtimes are installed first, and then prepare runs.
	runtimes []string
	prepare  func(*testkit.World)
	command  string
}

var scenarios = []scenario{
	{name: "first install", command: "install 6.2.0 --profile runtime"},
	{name: "install", runtimes: oneRelease, command: "install 6.3.1 --profile runtime"},
	{name: "update", runtimes: oneRelease, command: "update 6.2.0"},
	{name: "use", runtimes: twoReleases, command: "use 6.3.1"},
	{name: "rollback", runtimes: twoReleases, prepare: doing("use 6.3.1"), command: "rollback"},
	{name: "uninstall", runtimes: twoReleases, command: "uninstall 6"},
	{name: "link", runtimes: oneRelease, prepare: func(w *testkit.World) { w.LinkableTree() }, command: "link mine build"},
	{name: "gc", runtimes: twoReleases, prepare: doing("uninstall 6.3.1"), command: "gc"},
	{name: "repair", runtimes: oneRelease, command: "verify --repair", prepare: func(w *testkit.World) {
		w.Must(os.Remove(w.InHome("current", ".info/version")))
	}},
	{name: "archiving", runtimes: twoReleases, prepare: switchOften, command: "use 6.3.1"},
	{name: "rollback to an archive", runtimes: twoReleases, prepare: switchOften, command: "rollback 1"},
	{name: "recovery", runtimes: twoReleases, command: "use 6.3.1", prepare: func(w *testkit.World) {
		w.Trace("install 6.2.4 --profile runtime", func(call tracer.Call) tracer.Verdict {
			return tracer.Verdict{Kill: call.Kind == tracer.Rename && call.Path == w.InHome("state")}
		})
		if len(w.Trees()) != 3 {
			w.T.Fatalf("want the tree of a killed install, got %v", w.Trees())
		}
	}},
}

var oneRelease, twoReleases = []string{"6.2.0"}, []string{"6.2.0", "6.3.1"}

// releases lack two small packages, which would add steps but no new kind of step.
var releases = []amdrepo.Repository{shorter("6.2.0"), shorter("6.2.4"), shorter("6.3.1")}

func shorter(version string) amdrepo.Repository {
	return amdrepo.Tiny(version,
		amdrepo.Change("amd-smi-lib", func(p *fakerepo.Package) { p.Name = "not-wanted" }),
		amdrepo.Change("hip-runtime-amd", func(p *fakerepo.Package) { p.Depends = "hsa-rocr, comgr" }))
}

// switchOften makes enough generations for the first two to be archived.
func switchOften(w *testkit.World) { w.Do("use 6.3.1", "use system", "use 6.2.0") }

func doing(line string) func(*testkit.World) { return func(w *testkit.World) { w.Do(line) } }

// Rehearsal is a scenario whose outcome is known, from a run that nothing disturbed.
type Rehearsal struct {
	*testkit.World
	// CommandLine holds the arguments of the command under test.
	CommandLine string
	// Restore puts the home back as it was before the command.
	Restore                 func()
	old, new                testkit.View
	oldTreeCount, treeCount int
}

// ForEach runs test on the named scenarios, or on all, with the home on the given disk.
// It marks t as parallel.
func ForEach(t *testing.T, disk testkit.Option, test func(*testing.T, Rehearsal), names ...string) {
	t.Parallel()
	for _, s := range scenarios {
		if len(names) > 0 && !slices.Contains(names, s.name) {
			continue
		}
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			w := testkit.NewWorld(t, disk, testkit.NoGarbageCollection, amdrepo.Serving(releases...))
			w.InstallRuntimes(s.runtimes...)
			if s.prepare != nil {
				s.prepare(w)
			}
			r := Rehearsal{World: w, CommandLine: s.command, Restore: w.Checkpoint(), old: w.View(),
				oldTreeCount: len(w.Trees())}
			w.Do(r.CommandLine)
			r.new, r.treeCount = w.View(), len(w.Trees())
			if maps.Equal(r.old, r.new) && r.treeCount == r.oldTreeCount {
				t.Fatalf("%s changes nothing, so it tests nothing", r.CommandLine)
			}
			test(t, r)
		})
	}
}

// AtEveryStep runs the command from the same start again and again, disturbing
// its first call of the given kinds, then its second, until there is none left.
func (r Rehearsal) AtEveryStep(kinds []tracer.Kind, disturb func() tracer.Verdict,
	check func(trace tracer.Trace, when string)) {
	r.T.Helper()
	testkit.Slow(r.T)
	for step := 1; ; step++ {
		r.Restore()
		var seen int
		var when string
		trace := r.Trace(r.CommandLine, func(call tracer.Call) tracer.Verdict {
			if !slices.Contains(kinds, call.Kind) || removesNothing(call) {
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

// removesNothing is true of a call that leaves the disk as it is, so that the next step tests the same state.
func removesNothing(call tracer.Call) bool {
	_, err := os.Lstat(call.Path)
	return call.Kind == tracer.Remove && err != nil
}

// WantOldOrNew reports which of the two states holds.
func (r Rehearsal) WantOldOrNew(when string) (isNew bool) {
	r.T.Helper()
	view := r.View()
	if isNew = maps.Equal(view, r.new); !isNew && !maps.Equal(view, r.old) {
		r.T.Fatalf("%s, neither state holds. Against the old:\n%s\nAgainst the new:\n%s", when, cmp.Diff(r.old, view),
			cmp.Diff(r.new, view))
	}
	return isNew
}

// WantRecovery runs the command again, which must end as if nothing had happened.
func (r Rehearsal) WantRecovery(when string) {
	r.T.Helper()
	if result := r.Line(r.CommandLine); result.Status != 0 {
		r.T.Fatalf("%s, the same command fails:\n%s", when, result)
	}
	when += " and a second run"
	r.WantView(r.new, when)
	r.WantNoDebris(when)
	if len(r.Trees()) != r.treeCount {
		r.T.Fatalf("%s, want %d trees, got %v", when, r.treeCount, r.Trees())
	}
}

// AddsTree reports whether the command needs space for a new tree.
func (r Rehearsal) AddsTree() bool { return r.treeCount > r.oldTreeCount }
