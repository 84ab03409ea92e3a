package e2e

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"rocmup/rocm"
	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
	"rocmup/testkit/fakerepo"

	"pgregory.net/rapid"
)

var (
	modelReleases = []string{"6.2.0", "6.2.4", "6.3.1"}
	modelNames    = append([]string{"mine"}, modelReleases...)
	modelExtras   = []string{"rccl", "rocfft"}
	modelBase     = []string{"hsa-rocr", "rocblas"}
	modelGPUs     = []string{"gfx1100", "gfx906", "gfx90a"}
)

// modelServer has two builds of each release. Some packages hold a file that says which build they are from.
type modelServer struct {
	builds [2]http.Handler
	build  atomic.Int32
	// gate, if set, holds the next request until it has been read from and closed.
	gate atomic.Pointer[chan struct{}]
}

func newModelServer(t *testing.T) *modelServer {
	server := &modelServer{}
	for build := range server.builds {
		var served []amdrepo.Repository
		for _, release := range modelReleases {
			var edits []amdrepo.Edit
			for _, name := range slices.Concat(modelBase, modelExtras) {
				edits = append(edits, amdrepo.Change(name, func(p *fakerepo.Package) {
					p.Files = append(p.Files, fakerepo.File("./opt/rocm-"+release+"/builds/"+name, strconv.Itoa(build)))
				}))
			}
			served = append(served, amdrepo.Tiny(release, edits...))
		}
		server.builds[build] = amdrepo.Handler(t, served...)
	}
	return server
}

func (s *modelServer) ServeHTTP(reply http.ResponseWriter, request *http.Request) {
	if gate := s.gate.Swap(nil); gate != nil {
		*gate <- struct{}{}
		<-*gate
	}
	s.builds[s.build.Load()].ServeHTTP(reply, request)
}

// modelFiles is what a prefix holds.
type modelFiles struct {
	// builds gives the server's build of each package.
	builds           map[string]int
	kernels, targets rocm.Set[string]
}

func (f modelFiles) String() string { return fmt.Sprint(f.builds, f.kernels, f.targets) }

// modelToolchain is a toolchain as a user thinks of it.
type modelToolchain struct {
	modelFiles
	// tree is the number of the change that made its files. A link has 0.
	tree               int
	variable           string
	continuesAnUpdated bool
}

type modelGeneration struct {
	parent     int
	toolchains map[string]modelToolchain
	theDefault string
	// view is what the disk showed when the generation was made.
	view testkit.View
}

// homeModel predicts whether each command succeeds, and what the disk holds afterwards.
type homeModel struct {
	w           *testkit.World
	server      *modelServer
	generations map[int]*modelGeneration
	inForce     int
	trees       int
	// locked gives the builds in the project's lock file, and lockText its text.
	locked   map[string]int
	lockText string
}

// modelStep is a command, with what it does to the next generation and whether it succeeds.
type modelStep struct {
	line   string
	effect func(next *modelGeneration) (succeeds bool)
	// continues are the toolchains that it builds on. If one is removed while it runs, it may fail.
	continues []string
}

func (m *homeModel) now() *modelGeneration { return m.generations[m.inForce] }

func (g *modelGeneration) has(name string) bool { return g.toolchains[name].builds != nil }

func (g *modelGeneration) String() string {
	text := g.theDefault
	for _, name := range modelNames {
		t := g.toolchains[name]
		text += fmt.Sprint(g.has(name), t.tree, t.variable, t.continuesAnUpdated)
	}
	return text
}

// follow records a new generation, unless the step leaves everything as it is.
func (m *homeModel) follow(t *rapid.T, step modelStep, result testkit.Result) {
	t.Log("rocmup " + step.line)
	now := m.now()
	next := &modelGeneration{parent: m.inForce, toolchains: maps.Clone(now.toolchains), theDefault: now.theDefault}
	if succeeds := step.effect(next); result.Status != map[bool]int{true: 0, false: 1}[succeeds] {
		t.Fatalf("want success: %v\n%s", succeeds, result)
	}
	if next.String() != now.String() {
		m.inForce = slices.Max(slices.Collect(maps.Keys(m.generations))) + 1
		m.generations[m.inForce] = next
	}
}

func (m *homeModel) run(t *rapid.T, step modelStep) { m.follow(t, step, m.w.Line(step.line)) }

// edit changes a toolchain's files. Those that differ afterwards are a new tree.
func (m *homeModel) edit(g *modelGeneration, name string, change func(*modelFiles)) {
	t := g.toolchains[name]
	before := t.String()
	t.builds = maps.Collect(maps.All(t.builds))
	if change(&t.modelFiles); t.String() != before {
		m.trees++
		t.tree = m.trees
	}
	if len(g.toolchains) == 0 {
		g.theDefault = name
	}
	g.toolchains[name] = t
}

// add takes from the server the packages that are not there yet.
func (m *homeModel) add(f *modelFiles, packages ...string) {
	for _, name := range packages {
		if _, has := f.builds[name]; !has {
			f.builds[name] = int(m.server.build.Load())
		}
	}
}

func pick(t *rapid.T, from ...string) string { return rapid.SampledFrom(from).Draw(t, "") }

func (m *homeModel) install(t *rapid.T) modelStep {
	release, extra, gpu := pick(t, modelReleases...), pick(t, "rocblas", "rccl", "rocfft"), pick(t, "", "gfx90a", "gfx1100")
	line := "install " + release + " --profile runtime --with rocblas," + extra
	if gpu != "" {
		line += " --gpu " + gpu
	}
	return modelStep{line, func(g *modelGeneration) bool {
		m.edit(g, release, func(f *modelFiles) {
			if m.add(f, append(modelBase, extra)...); gpu != "" {
				f.kernels, f.targets = f.kernels.With([]string{gpu}), f.targets.With([]string{gpu})
			} else if len(f.kernels) == 0 {
				f.kernels = modelGPUs
			}
		})
		return true
	}, []string{release}}
}

func (m *homeModel) update(t *rapid.T) modelStep {
	name := pick(t, "6.2.0", "6.2.4")
	return modelStep{"update " + name, func(g *modelGeneration) bool {
		old := g.toolchains[name]
		if !g.has(name) {
			return false
		}
		m.edit(g, "6.2.4", func(f *modelFiles) {
			if name == "6.2.4" {
				clear(f.builds)
			}
			m.add(f, slices.Collect(maps.Keys(old.builds))...)
			f.kernels, f.targets = f.kernels.With(old.kernels), f.targets.With(old.targets)
		})
		if newer := g.toolchains["6.2.4"]; name == "6.2.0" && !newer.continuesAnUpdated {
			newer.variable, newer.continuesAnUpdated = cmp.Or(newer.variable, old.variable), true
			g.toolchains["6.2.4"] = newer
		}
		if g.theDefault == name {
			g.theDefault = "6.2.4"
		}
		return true
	}, []string{name, "6.2.4"}}
}

// quickStep is a command that needs no server.
func (m *homeModel) quickStep(t *rapid.T) modelStep {
	name, value := pick(t, modelNames...), pick(t, "1", "2")
	ifInstalled := func(line string, effect func(*modelGeneration, *modelToolchain)) modelStep {
		return modelStep{line: line, effect: func(g *modelGeneration) bool {
			toolchain, installed := g.toolchains[name]
			if installed {
				effect(g, &toolchain)
			}
			if g.has(name) {
				g.toolchains[name] = toolchain
			}
			return installed
		}}
	}
	returnTo := func(line string, number int) modelStep {
		return modelStep{line: line, effect: func(*modelGeneration) bool {
			if m.generations[number] == nil {
				return false
			}
			m.inForce = number
			return true
		}}
	}
	switch command := pick(t, "use", "use system", "set", "unset", "uninstall", "link", "rollback", "rollback N"); {
	case command == "use":
		return ifInstalled("use --force "+name, func(g *modelGeneration, _ *modelToolchain) { g.theDefault = name })
	case command == "set":
		return ifInstalled("set A="+value+" --for "+name, func(_ *modelGeneration, t *modelToolchain) { t.variable = value })
	case command == "unset":
		return ifInstalled("unset A --for "+name, func(_ *modelGeneration, t *modelToolchain) { t.variable = "" })
	case command == "uninstall":
		return ifInstalled("uninstall "+name, func(g *modelGeneration, _ *modelToolchain) {
			if delete(g.toolchains, name); g.theDefault == name {
				g.theDefault = "system"
			}
		})
	case command == "link" && !m.now().has("mine"):
		return modelStep{line: "link mine " + m.w.Dir + "/build", effect: func(g *modelGeneration) bool {
			m.edit(g, "mine", func(*modelFiles) {})
			return true
		}}
	case command == "rollback":
		return returnTo("rollback", m.now().parent)
	case command == "rollback N":
		number := rapid.IntRange(1, 6).Draw(t, "generation")
		return returnTo("rollback "+strconv.Itoa(number), number)
	}
	return modelStep{line: "use system", effect: func(g *modelGeneration) bool { g.theDefault = "system"; return true }}
}

func (m *homeModel) Install(t *rapid.T) { m.run(t, m.install(t)) }
func (m *homeModel) Update(t *rapid.T)  { m.run(t, m.update(t)) }
func (m *homeModel) Quick(t *rapid.T)   { m.run(t, m.quickStep(t)) }

func (m *homeModel) ReplaceTheServersFiles(*rapid.T) { m.server.build.Store(1 - m.server.build.Load()) }

// TwoAtOnce runs a quick command while a slow one waits for the server. They must act as if the quick one came first.
func (m *homeModel) TwoAtOnce(t *rapid.T) {
	slow, quick, before := m.install(t), m.quickStep(t), m.now()
	if rapid.Bool().Draw(t, "update") {
		slow = m.update(t)
	}
	gate, done := make(chan struct{}), make(chan testkit.Result, 1)
	m.server.gate.Store(&gate)
	defer m.server.gate.Store(nil)
	go func() { done <- m.w.Line(slow.line) }()
	select {
	case result := <-done:
		m.follow(t, slow, result)
		return
	case <-gate:
	}
	func() {
		defer close(gate)
		m.run(t, quick)
		m.Check(t)
	}()
	result := <-done
	isGone := func(name string) bool { return before.has(name) && !m.now().has(name) }
	if result.Status == 0 || !slices.ContainsFunc(slow.continues, isGone) {
		m.follow(t, slow, result)
	}
}

func (m *homeModel) TakeOut(t *rapid.T) {
	release, extra := pick(t, modelReleases...), pick(t, modelExtras...)
	if _, has := m.now().toolchains[release].builds[extra]; !has {
		t.Skip()
	}
	m.run(t, modelStep{line: "install " + release + " --offline --without " + extra, effect: func(g *modelGeneration) bool {
		m.edit(g, release, func(f *modelFiles) { delete(f.builds, extra) })
		return true
	}})
}

func (m *homeModel) Repair(t *rapid.T) {
	release := pick(t, modelReleases...)
	if !m.now().has(release) {
		t.Skip()
	}
	// The file returns afterwards, since earlier generations have the same tree.
	lost, err := filepath.EvalSymlinks(m.w.InHome("toolchains", release, "builds/hsa-rocr"))
	m.w.Must(cmp.Or(err, os.Rename(lost, m.w.InHome("lost"))))
	m.run(t, modelStep{line: "verify --repair " + release, effect: func(g *modelGeneration) bool {
		repaired := g.toolchains[release]
		m.trees++
		repaired.tree = m.trees
		g.toolchains[release] = repaired
		return true
	}})
	m.w.Must(os.Rename(m.w.InHome("lost"), lost))
}

func (m *homeModel) Sync(t *rapid.T) {
	m.w.WorkDir = m.w.Dir + "/project"
	defer func() { m.w.WorkDir = m.w.Dir }()
	m.run(t, modelStep{line: "sync", effect: func(g *modelGeneration) bool {
		m.edit(g, "6.3.1", func(f *modelFiles) {
			maps.Copy(f.builds, m.locked)
			m.add(f, modelBase...)
			f.kernels, m.locked = modelGPUs, map[string]int{"hsa-rocr": f.builds["hsa-rocr"], "rocblas": f.builds["rocblas"]}
		})
		return true
	}})
	text := m.w.Read("project/rocm-toolchain.lock")
	if m.lockText = cmp.Or(m.lockText, text); text != m.lockText {
		t.Fatalf("the lock file was rewritten:\n%s", text)
	}
}

func (m *homeModel) GC(t *rapid.T) {
	m.run(t, modelStep{line: "gc", effect: func(*modelGeneration) bool { return true }})
	kept := map[int]bool{0: true}
	for _, toolchain := range m.now().toolchains {
		kept[toolchain.tree] = true
	}
	maps.DeleteFunc(m.generations, func(_ int, g *modelGeneration) bool {
		return slices.ContainsFunc(modelNames, func(name string) bool { return !kept[g.toolchains[name].tree] })
	})
	if len(m.w.Trees()) != len(kept)-1 {
		t.Fatalf("want %d trees, got %v", len(kept)-1, m.w.Trees())
	}
}

func (m *homeModel) Check(t *rapid.T) {
	g := m.now()
	var want []string
	for _, name := range modelNames {
		if !g.has(name) {
			continue
		}
		want = append(want, map[bool]string{true: "*"}[name == g.theDefault]+name)
		if files, variable := m.onDisk(name); files.String() != g.toolchains[name].String() ||
			variable != g.toolchains[name].variable {
			t.Fatalf("%s has %v and A=%s, want %v and A=%s", name, files, variable, g.toolchains[name].modelFiles,
				g.toolchains[name].variable)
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

var modelGPU = regexp.MustCompile(`gfx[0-9a-f]+`)

func (m *homeModel) onDisk(name string) (files modelFiles, variable string) {
	prefix := m.w.InHome("toolchains", name)
	files.builds = map[string]int{}
	markers, _ := filepath.Glob(prefix + "/builds/*")
	for _, marker := range markers {
		files.builds[filepath.Base(marker)], _ = strconv.Atoi(m.w.Read(marker))
	}
	kernels, _ := filepath.Glob(prefix + "/lib/rocblas/library/*")
	files.kernels = rocm.SetOf(modelGPU.FindAllString(strings.Join(kernels, " "), -1)...)
	shown := m.w.Rocmup("run", name, "--", "sh", "-c", `echo "$A $HCC_AMDGPU_TARGET"`).OK().Stdout
	variable, targets, _ := strings.Cut(shown, " ")
	files.targets = rocm.SetOf(modelGPU.FindAllString(targets, -1)...)
	return files, variable
}

func TestModelAgreesWithAnySequenceOfCommands(t *testing.T) {
	testkit.Slow(t)
	// rapid takes its settings from flags alone. Those given on the command line win.
	given := map[string]bool{}
	flag.Visit(func(f *flag.Flag) { given[f.Name] = true })
	for name, value := range map[string]string{"rapid.seed": "6", "rapid.checks": "5", "rapid.steps": "30",
		"rapid.nofailfile": "true"} {
		if !given[name] {
			if err := flag.Set(name, value); err != nil {
				t.Fatal(err)
			}
		}
	}
	t.Parallel()
	server := newModelServer(t)
	w := testkit.NewWorld(t, testkit.HomeInMemory, testkit.NoGarbageCollection, amdrepo.ServedBy(server))
	w.LinkableTree()
	// In a home that others can read, gc waits for their jobs.
	w.Must(os.Chmod(w.Home, 0o700))
	restore := w.Checkpoint()
	rapid.Check(t, func(t *rapid.T) {
		restore()
		server.build.Store(0)
		w.Must(os.RemoveAll(w.Dir + "/project"))
		w.Write("project/rocm-toolchain.toml", "version = \"6.3.1\"\nprofile = \"runtime\"\ncomponents = [\"rocblas\"]\n")
		t.Repeat(rapid.StateMachineActions(&homeModel{w: w, server: server, generations: map[int]*modelGeneration{
			0: {parent: -1, toolchains: map[string]modelToolchain{}, theDefault: "system"}}}))
	})
}
