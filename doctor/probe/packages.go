package probe

import (
	"regexp"
	"slices"
	"strings"

	"rocmup/doctor/explain"
	"rocmup/doctor/finding"
	"rocmup/doctor/gpus"
	"rocmup/doctor/probe/supervise"
	"rocmup/internal/set"
)

// The causes that the checks infer from the sources, for a dependency that is in none and for one of another version.
var (
	whyAbsent       = []finding.Key{"package-manager/dependency", "package-manager/other-distro"}
	whyOtherVersion = []finding.Key{"mixed-repositories", "package-manager/updates"}
)

// askPackageManager puts the packages of a failed install to apt or dnf again. Neither needs root for that, changes
// anything or asks a server.
func (p *prober) askPackageManager() {
	names := set.Without(p.Text.Subjects(explain.Package), []string{""})
	if apt, has := p.Commands["apt-get"]; has && len(names) > 0 {
		p.askApt(apt.Path, names)
	}
	if dnf, has := p.Commands["dnf"]; has && len(p.Text.Subjects(explain.Capability)) > 0 {
		p.askDnf(dnf.Path, p.Text.Subjects(explain.Capability))
	}
}

// ask is false if the program gave no answer.
func (p *prober) ask(name string, argv ...string) (supervise.Outcome, bool) {
	english := p.With(gpus.Setting{Name: "LC_ALL", Value: "C"}, gpus.Setting{Name: "LANGUAGE", Unset: true}).Env
	outcome, _, err := p.run(attempt{subject: "a dry run of " + name, argv: argv, env: english, allowance: compileAllowance})
	return outcome, err == nil && !outcome.Hung && outcome.Signal == 0
}

var (
	aptPutsOff  = regexp.MustCompile(`Depends: ([a-z0-9][\w.+:-]*)(?: \(.*\))? but it is not (?:going to be installed|installable)`)
	aptLacks    = regexp.MustCompile(`Unable to locate package (\S+)|Package '(\S+)' has no installation candidate`)
	aptConflict = regexp.MustCompile(`Depends: (\S+ \(.*\)) but (\S+) is (?:to be )?installed`)
	aptRefusal  = regexp.MustCompile(`(?m)^ \S+ : (?:Breaks|Conflicts): .*|^(?:E|Error): .*`)
)

func (p *prober) askApt(path string, names []string) {
	// apt calls a dependency "not installable" even if it only conflicts, and says why once that is asked for by name.
	const maxDepth = 8
	var outcome supervise.Outcome
	asked, answered := names, false
	for range maxDepth {
		argv := []string{path, "--simulate", "-o", "Dir::Cache::pkgcache=", "-o", "Dir::Cache::srcpkgcache=",
			"-o", "APT::Cmd::Pattern-Only=true", "install", "--"}
		outcome, answered = p.ask("apt", append(argv, asked...)...)
		putOff := set.Map(aptPutsOff.FindAllStringSubmatch(outcome.Output, -1), func(match []string) string {
			return match[1]
		})
		if len(set.Without(putOff, asked)) == 0 {
			break
		}
		asked = set.Union(asked, putOff)
	}
	lacks, conflict := aptLacks.FindStringSubmatch(outcome.Output), aptConflict.FindStringSubmatch(outcome.Output)
	switch refusal := aptRefusal.FindString(outcome.Output); {
	case answered && outcome.Status == 0:
		p.answer("apt", slices.Concat(whyAbsent, whyOtherVersion), "package-manager/solved", "apt", names)
	case conflict != nil:
		// One that is too old, such as libc6, speaks of packages for another release, so that refutes nothing.
		p.answer("apt", nil, "package-manager/conflict", names, conflict[1], conflict[2], conflict[0])
	case lacks != nil:
		p.answer("apt", whyOtherVersion, "package-manager/unmet", "apt", names, strings.Join(lacks[1:], "")).
			Because("it printed: %s", lacks[0])
	case refusal != "":
		p.answer("apt", whyAbsent, "package-manager/refused", names, strings.TrimSpace(refusal))
	default:
		p.probes = append(p.probes, Probe{Name: "apt", Result: "skipped: its dry run gave no answer"})
	}
}

// askDnf asks for what the text says that nothing provides. Its dry run of an install would need root.
func (p *prober) askDnf(path string, capabilities []string) {
	const mark = "rocmup-provider"
	for _, capability := range capabilities {
		outcome, answered := p.ask("dnf", path, "--cacheonly", "--quiet", "--setopt=*.skip_if_unavailable=0",
			"repoquery", "--queryformat", mark, "--whatprovides", capability)
		if !answered || outcome.Status != 0 {
			p.probes = append(p.probes, Probe{Name: "dnf", Result: "skipped: it has no lists that this user may read"})
			return
		} else if !strings.Contains(outcome.Output, mark) {
			p.answer("dnf", whyOtherVersion, "package-manager/unmet", "dnf", "the packages", capability)
			return
		}
	}
	p.answer("dnf", whyAbsent, "package-manager/solved", "dnf", capabilities)
}

// answer reports what the package manager said, in place of the inferences that it refutes.
func (p *prober) answer(manager string, refuted []finding.Key, cause finding.Key, words ...any) *finding.Finding {
	p.Dismiss(refuted...)
	f := p.Found(cause, words...).Because("this is from a dry run of %s", manager)
	result := "ok"
	if f.Severity != finding.Info {
		f.Explains, result = finding.Confirmed, "failed"
	}
	p.probes = append(p.probes, Probe{Name: manager, Result: result})
	return f
}
