package doctor

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"rocmup/doctor/gpucode"
	"rocmup/internal/plain"
	"rocmup/manifest"
	"rocmup/rocm"
)

//go:embed probe.hip
var probeSource []byte

// probeFile has the ending that every release's hipcc takes for HIP.
const probeFile = "probe.cpp"

// compileAllowance is how much longer than a query a compiler may take.
const compileAllowance = 4

// Probe is one run of a program of the toolchain.
type Probe struct {
	// Name is the program, or "compile", "hipcc", "cmake" or "kernel". GPU is empty where there is none.
	Name string `json:"name"`
	GPU  string `json:"gpu,omitempty"`
	// Result is ok, failed, crashed, hung, or "skipped: " and a reason.
	Result string `json:"result"`
}

const passed = "ok"

type prober struct {
	*facts
	Request
	ctx      context.Context
	dir      string
	probes   []Probe
	findings []Finding
}

// probe runs the toolchain's programs, one GPU at a time, and adds to the findings.
func (f *facts) probe(ctx context.Context, request Request, findings []Finding) ([]Probe, []Finding) {
	dir, err := os.MkdirTemp("", "rocmup-probe-")
	if err == nil {
		defer os.RemoveAll(dir)
		err = os.WriteFile(filepath.Join(dir, probeFile), probeSource, 0o644)
	}
	if err != nil {
		return []Probe{{Name: "all", Result: "skipped: " + err.Error()}}, findings
	}
	p := &prober{facts: f, Request: request, ctx: ctx, dir: dir, findings: findings}
	programs := map[rocm.Target]string{}
	for _, target := range p.probeTargets() {
		programs[target] = p.compile(target)
	}
	if i := slices.IndexFunc(p.probeTargets(), func(target rocm.Target) bool { return programs[target] != "" }); i >= 0 {
		p.buildWithCMake(p.probeTargets()[i])
	}
	// The runtime starts up every GPU that it can reach, whichever one is asked for.
	if i := slices.IndexFunc(f.gpus, func(g gpu) bool { return g.spec.Hazard != "" && !isPassedThrough(g) }); i >= 0 {
		p.probes = append(p.probes, Probe{
			Name: "queries", GPU: f.gpus[i].String(), Result: "skipped: " + f.gpus[i].spec.Hazard,
		})
		return p.probes, merge(p.findings)
	}
	// Of a partitioned card, probing one partition is enough.
	nodes := slices.CompactFunc(slices.Clone(f.visible), func(a, b node) bool {
		return a.gpu.Nodes[0].Number == b.gpu.Nodes[0].Number
	})
	if len(nodes) == 0 {
		p.query(nil)
	}
	for _, n := range nodes {
		if p.query(&n); programs[f.target(n.gpu)] != "" {
			p.runKernel(programs[f.target(n.gpu)], &n)
		}
	}
	if len(nodes) > 0 && len(Errors(p.findings)) == 0 && p.rocm.has(hipcc) {
		p.buildAndRunAsAUserWould()
	}
	return p.probes, merge(p.findings)
}

// buildAndRunAsAUserWould gives hipcc no GPU target, and runs its program with every visible GPU.
func (p *prober) buildAndRunAsAUserWould() {
	program := filepath.Join(p.dir, "probe")
	fix := p.setFix(buildTargetVariable, strings.Join(plain.Strings(p.visibleTargets()), ","))
	built := p.attempt(attempt{
		Probe: Probe{Name: "hipcc", GPU: "its choice"}, subject: "hipcc with no --offload-arch", mustSucceed: true,
		path: p.rocm.commands["hipcc"].Path, args: []string{probeFile, "-o", program}, fix: fix,
		timeout: compileAllowance * p.ProbeTimeout * time.Duration(len(p.gpus)),
	})
	if !built {
		return
	}
	if code, _ := gpucode.Read(program); len(code.Targets) > 0 && !p.runsCode(code.Targets) {
		p.probes[len(p.probes)-1].Result = "failed"
		p.findings = append(p.findings, Finding{
			ID: noBuildTarget, Severity: Error, Summary: "plain hipcc builds programs that do not run here", Fix: fix,
			Evidence: fmt.Sprintf("it builds for %s, but the runtime needs %s", plain.Join(code.Targets),
				plain.Join(p.visibleTargets())),
		})
		return
	}
	p.attempt(attempt{
		Probe: Probe{Name: "kernel", GPU: "all visible"}, subject: "a test kernel with every visible GPU",
		path: program, mustSucceed: true, timeout: p.ProbeTimeout,
	})
}

// probeTargets falls back on the oldest target that the release supports, for a build machine.
func (p *prober) probeTargets() []rocm.Target {
	if !p.rocm.has(hipcc) {
		return nil
	}
	targets := filter(p.buildTargets(), func(target rocm.Target) bool { return overrideFor(target) != "" })
	i := slices.IndexFunc(p.hardware.GPUs, func(spec manifest.GPU) bool {
		return !spec.Integrated && !spec.Official.IsZero() &&
			spec.Official.Matches(cmp.Or(p.release, p.Manifest.Newest().Version))
	})
	if len(targets) == 0 && i >= 0 {
		return []rocm.Target{p.hardware.GPUs[i].Target}
	}
	return targets
}

// compile returns the program that it built, or nothing.
func (p *prober) compile(target rocm.Target) string {
	flag := "--amdgpu-target="
	if p.hardware.Behaves("offload-arch", p.release) {
		flag = "--offload-arch="
	}
	command := p.rocm.commands["hipcc"]
	program := filepath.Join(p.dir, "probe-"+string(target))
	run := attempt{
		Probe: Probe{Name: "compile", GPU: string(target)}, subject: "hipcc for " + string(target), mustSucceed: true,
		path: command.Path, args: []string{flag + string(target), probeFile, "-o", program},
		timeout: compileAllowance * p.ProbeTimeout,
	}
	if !p.attempt(run) {
		return ""
	}
	code, err := gpucode.Read(program)
	holds := slices.ContainsFunc(code.Targets, func(id gpucode.TargetID) bool { return id.Processor() == target })
	// Old releases keep their code where it is not looked for.
	if errors.Is(err, fs.ErrNotExist) || len(code.Targets) > 0 && !holds {
		p.probes[len(p.probes)-1].Result = "unknown: hipcc made no program for it"
		return ""
	}
	return program
}

// query asks the runtime about one GPU, or about none.
func (p *prober) query(n *node) {
	for _, name := range []string{"rocminfo", "clinfo"} {
		command, found := p.rocm.commands[name]
		if !found && name == "clinfo" && p.rocm.has(openCL) {
			command, found = p.commands[name]
		}
		if found && !p.isShim(command) {
			p.attempt(p.on(n, attempt{Probe: Probe{Name: name}, subject: name, path: command.Path, listsGPUs: true}))
		}
	}
}

func (p *prober) runKernel(program string, n *node) {
	p.attempt(p.on(n, attempt{Probe: Probe{Name: "kernel"}, subject: "a test kernel", path: program}))
}
