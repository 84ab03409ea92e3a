package e2e

import (
	"flag"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/amdrepo"

	"pgregory.net/rapid"
)

// modelGeneration is a generation as a user thinks of it.
type modelGeneration struct {
	parent int
	// files maps each name to the number of the install that made its files. A link has 0.
	files      map[string]int
	theDefault string
	// view is what the disk showed when the generation was made.
	view testkit.View
}

// homeModel predicts whether each command succeeds, and what is installed afterwards.
type homeModel struct {
	w           *testkit.World
	generations map[int]*modelGeneration
	inForce     int
	installs    int
}

// change records a new generation, unless edit leaves everything as it is.
func (m *homeModel) change(edit func(*modelGeneration)) {
	now := m.generations[m.inForce]
	next := &modelGeneration{parent: m.inForce, files: maps.Clone(now.files), theDefault: now.theDefault}
	edit(next)
	if next.theDefault != now.theDefault || !maps.Equal(next.files, now.files) {
		m.inForce = slices.Max(slices.Collect(maps.Keys(m.generations))) + 1
		m.generations[m.inForce] = next
	}
}

func (m *homeModel) has(name string) bool {
	_, installed := m.generations[m.inForce].files[name]
	return installed
}

func (m *homeModel) run(t *rapid.T, line string, succeeds bool) bool {
	t.Log("rocmup " + line)
	if result := m.w.Line(line); result.Status != map[bool]int{true: 0, false: 1}[succeeds] {
		t.Fatalf("want success: %v\n%s", succeeds, result)
	}
	return succeeds
}

func (m *homeModel) add(name string, files int) {
	m.change(func(g *modelGeneration) {
		if len(g.files) == 0 {
			g.theDefault = name
		}
		g.files[name] = files
	})
}

var modelReleases = []string{"6.2.0", "6.2.4", "6.3.1"}

func (m *homeModel) Install(t *rapid.T) {
	release := rapid.SampledFrom(modelReleases).Draw(t, "release")
	if m.run(t, "install "+release+" --profile runtime", true); !m.has(release) {
		m.installs++
		m.add(release, m.installs)
	}
}

func (m *homeModel) Link(t *rapid.T) {
	if m.has("mine") {
		t.Skip()
	}
	m.run(t, "link mine build", true)
	m.add("mine", 0)
}

func (m *homeModel) Update(t *rapid.T) {
	if m.has("6.2.4") {
		t.Skip()
	}
	if m.run(t, "update 6.2.0", m.has("6.2.0")) {
		m.installs++
		m.change(func(g *modelGeneration) {
			g.files["6.2.4"] = m.installs
			if g.theDefault == "6.2.0" {
				g.theDefault = "6.2.4"
			}
		})
	}
}

func (m *homeModel) Use(t *rapid.T) {
	name := rapid.SampledFrom(append([]string{"system", "mine"}, modelReleases...)).Draw(t, "name")
	if m.run(t, "use --force "+name, name == "system" || m.has(name)) {
		m.change(func(g *modelGeneration) { g.theDefault = name })
	}
}

func (m *homeModel) Uninstall(t *rapid.T) {
	name := rapid.SampledFrom(append([]string{"mine"}, modelReleases...)).Draw(t, "name")
	if m.run(t, "uninstall "+name, m.has(name)) {
		m.change(func(g *modelGeneration) {
			delete(g.files, name)
			if g.theDefault == name {
				g.theDefault = "system"
			}
		})
	}
}

func (m *homeModel) Rollback(t *rapid.T) {
	parent := m.generations[m.inForce].parent
	if m.run(t, "rollback", m.inForce != 0 && m.generations[parent] != nil) {
		m.inForce = parent
	}
}

func (m *homeModel) RollbackTo(t *rapid.T) {
	number := rapid.IntRange(1, 6).Draw(t, "generation")
	if m.run(t, "rollback "+strconv.Itoa(number), m.generations[number] != nil) {
		m.inForce = number
	}
}

func (m *homeModel) GC(t *rapid.T) {
	m.run(t, "gc", true)
	kept := slices.Collect(maps.Values(m.generations[m.inForce].files))
	maps.DeleteFunc(m.generations, func(_ int, g *modelGeneration) bool {
		return slices.ContainsFunc(slices.Collect(maps.Values(g.files)),
			func(files int) bool { return files != 0 && !slices.Contains(kept, files) })
	})
	if trees := slices.DeleteFunc(kept, func(files int) bool { return files == 0 }); len(m.w.Trees()) != len(trees) {
		t.Fatalf("want %d trees, got %v", len(trees), m.w.Trees())
	}
}

func (m *homeModel) Check(t *rapid.T) {
	g := m.generations[m.inForce]
	var want []string
	for _, name := range append([]string{"mine"}, modelReleases...) {
		if name == g.theDefault {
			want = append(want, "*"+name)
		} else if m.has(name) {
			want = append(want, name)
		}
	}
	if got := m.w.Installed(); got != strings.Join(want, " ") {
		t.Fatalf("got %q, want %q", got, want)
	}
	if view := m.w.View(); g.view == nil {
		g.view = view
	} else if !maps.Equal(view, g.view) {
		t.Fatalf("generation %d is not as it was:\nthen %v\nnow  %v", m.inForce, g.view, view)
	}
}

func TestModelAgreesWithAnySequenceOfCommands(t *testing.T) {
	testkit.Slow(t)
	// rapid takes its settings from flags alone. Those given on the command line win.
	given := map[string]bool{}
	flag.Visit(func(f *flag.Flag) { given[f.Name] = true })
	for name, value := range map[string]string{"rapid.seed": "6", "rapid.checks": "15", "rapid.steps": "25",
		"rapid.nofailfile": "true"} {
		if !given[name] {
			if err := flag.Set(name, value); err != nil {
				t.Fatal(err)
			}
		}
	}
	t.Parallel()
	w := testkit.NewWorld(t, testkit.HomeInMemory, testkit.NoGarbageCollection,
		amdrepo.Releases("6.2.0", "6.2.4", "6.3.1"))
	w.LinkableTree()
	restore := w.Checkpoint()
	rapid.Check(t, func(t *rapid.T) {
		restore()
		t.Repeat(rapid.StateMachineActions(&homeModel{w: w,
			generations: map[int]*modelGeneration{0: {files: map[string]int{}, theDefault: "system"}}}))
	})
}
