package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"rocmup/doctor/supervise"
)

// attempt is a program to run, and how to speak of it.
type attempt struct {
	Probe
	subject, path string
	args          []string
	timeout       time.Duration
	// mustSucceed says that a failing exit status is a fault. Without a GPU, a query's is not.
	mustSucceed bool
	// optional makes a failure a warning.
	optional bool
	// listsGPUs marks a query, which exits with 0 even if it finds none.
	listsGPUs bool
	// fix replaces the general advice.
	fix  string
	node *node
}

// listedGPU matches a device in the output of rocminfo, and of AMD's or the common clinfo.
var listedGPU = regexp.MustCompile(`gfx[0-9a-f]{3}|Device Type:?\s+(CL_DEVICE_TYPE_)?GPU`)

func (p *prober) on(n *node, run attempt) attempt {
	run.timeout = p.ProbeTimeout
	if n != nil {
		run.node, run.mustSucceed = n, true
		run.GPU, run.subject = fmt.Sprintf("%s at %s", n.gpu.spec.Target, n.gpu.Address), fmt.Sprintf("%s on %s",
			run.subject, n.gpu)
	}
	return run
}

func (p *prober) attempt(run attempt) bool {
	if p.ctx.Err() != nil {
		return false
	}
	env := maps.Clone(p.applied)
	if run.node != nil {
		env[rocrVisible] = p.indices([]node{*run.node})
		maps.DeleteFunc(env, func(name, _ string) bool {
			return name == hipVisible || name == cudaVisible || name == openCLVisible
		})
	}
	if p.Say != nil {
		p.Say("trying %s", run.subject)
	}
	outcome, err := supervise.Run(p.ctx, supervise.Command{
		Path: run.path, Args: run.args, Env: env.list(), Dir: p.dir, Timeout: run.timeout,
	})
	finding := Finding{
		ID: probeCrashed, Severity: errorIf(!run.optional), Evidence: lines(run.GPU, excerpt(outcome.Output)),
		Fix: cmp.Or(run.fix, p.probeFix(run)),
	}
	switch {
	case run.Name == "kernel" && errors.Is(err, fs.ErrPermission):
		run.Result = "skipped: programs cannot run in " + os.TempDir()
	case run.Name == "cmake" && cmakeLacksTools.MatchString(outcome.Output):
		run.Result = "skipped: it needs CMake 3.16, make and a C++ compiler"
	case err != nil:
		run.Result, finding.Summary, finding.Evidence = "failed", run.subject+" cannot be started", err.Error()
	case outcome.Hung:
		run.Result, finding.ID, finding.Summary = "hung", probeHung, fmt.Sprintf("%s did not end within %s",
			run.subject, run.timeout)
	case outcome.Signal != 0:
		run.Result, finding.Summary = "crashed", fmt.Sprintf("%s died of %s (%s)", run.subject,
			unix.SignalName(outcome.Signal), outcome.Signal)
	case outcome.Status != 0 && run.mustSucceed:
		run.Result, finding = "failed", p.failure(run, finding, outcome)
	case run.listsGPUs && run.node != nil && !listedGPU.MatchString(outcome.Output):
		run.Result, finding.Summary = "failed", run.subject+" lists no GPU"
	case outcome.Status != 0 || run.listsGPUs && !listedGPU.MatchString(outcome.Output):
		run.Result = "ran, and found no GPU"
	default:
		run.Result = passed
	}
	p.probes = append(p.probes, run.Probe)
	if finding.Summary != "" {
		finding.Evidence = cmp.Or(finding.Evidence, run.path+" printed nothing")
		p.findings = append(p.findings, finding)
	}
	return run.Result == passed
}

// failure names the cause that a program's output points to. It has no summary if that adds nothing.
func (p *prober) failure(run attempt, finding Finding, outcome supervise.Outcome) Finding {
	finding.Summary = fmt.Sprintf("%s failed with status %d", run.subject, outcome.Status)
	causes := filter(p.explain(matchSymptoms(outcome.Output), slices.Clone(p.findings)),
		func(f Finding) bool { return f.Explains != "" && !f.RuledOut })
	switch {
	case len(causes) == 0:
	case causes[0].Explains == Confirmed || causes[0].Summary == builtInDriver:
		return Finding{}
	case run.Name == "compile":
		finding.ID, finding.Summary, finding.Fix = causes[0].ID, fmt.Sprintf("%s fails: %s", run.subject,
			causes[0].Summary), causes[0].Fix
	}
	return finding
}

func (p *prober) probeFix(run attempt) string {
	if run.Name == "cmake" {
		return lines(p.restoreCommand(), "# if it still fails, try another version of CMake")
	}
	if run.node != nil && len(p.visible) > len(run.node.gpu.Nodes) {
		others := filter(p.visible, func(n node) bool { return n.gpu.Nodes[0].Number != run.node.gpu.Nodes[0].Number })
		return lines("# if the other GPUs pass, use only those:", p.settingsFix(p.showing(others)))
	}
	return lines("rocmup list --available  # try another release", "rocmup doctor --record machine.json  # for a bug report")
}

// excerpt is the line of a program's output that first speaks of an error, and its last line.
func excerpt(output string) string {
	const maxLength = 300
	all := filter(strings.Split(output, "\n"), func(line string) bool { return strings.TrimSpace(line) != "" })
	if len(all) == 0 {
		return ""
	}
	i := slices.IndexFunc(all, func(line string) bool { return strings.Contains(strings.ToLower(line), "error") })
	shown := []string{all[max(i, 0)], all[len(all)-1]}
	// CMake gives the place of an error on one line, and its cause on the next.
	if i >= 0 && i+1 < len(all) && strings.HasSuffix(all[i], ":") {
		shown[1] = strings.TrimSpace(all[i+1])
	}
	var kept []string
	for _, line := range shown {
		kept = appendNew(kept, "it printed: "+line[:min(len(line), maxLength)])
	}
	return lines(kept...)
}
