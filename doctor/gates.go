package doctor

import (
	"cmp"
	"slices"
	"strings"

	"rocmup/doctor/checks"
	"rocmup/doctor/facts"
	"rocmup/internal/set"
	"rocmup/machine/host"
	"rocmup/manifest"
	"rocmup/rocm"
)

// CheckHardware compares a release with a machine's GPUs before it is
// downloaded. It needs no driver, and returns only warnings.
func CheckHardware(machine *host.Machine, m *manifest.Manifest, release rocm.Version) []Finding {
	findings := checks.Run(read(Request{Machine: machine, Manifest: m, Release: release}, true),
		checks.Hardware...).Findings()
	// An install has asked the server about an unknown GPU, and has said what came of that.
	findings = slices.DeleteFunc(findings, func(f Finding) bool { return f.Cause == checks.UnknownGPU })
	for i := range findings {
		findings[i].Severity = Warning
	}
	return findings
}

// CheckStaged examines a tree that is not yet committed, in dir, without
// the user's variables. Only what surely breaks a chosen component is an error.
// It also returns the sonames that the tree takes from the host.
func CheckStaged(
	machine *host.Machine, m *manifest.Manifest, t rocm.Toolchain, dir string,
) (findings []Finding, hostLibraries []string) {
	// The staged directory will not last, so findings name the prefix.
	toPrefix := strings.NewReplacer(dir, t.Prefix).Replace
	t.Prefix = dir
	f := read(Request{Machine: machine, Manifest: m, Toolchain: t}, false)
	f.ROCm.Staged = true
	for _, found := range checks.Run(f, checks.Tree...).Findings() {
		found.Summary, found.Evidence = toPrefix(found.Summary), toPrefix(found.Evidence)
		for i, step := range found.Steps {
			found.Steps[i].Command, found.Steps[i].Note = toPrefix(step.Command), toPrefix(step.Note)
		}
		if found.Severity == Error {
			found.ErrorIf(found.Breaks)
		}
		findings = append(findings, found.Finished())
	}
	for _, load := range f.Loads {
		for _, object := range load.Objects {
			if !f.ROCm.Holds(object.Location) {
				hostLibraries = append(hostLibraries, object.Name)
			}
		}
	}
	slices.SortStableFunc(findings, func(a, b Finding) int { return a.Severity.Rank() - b.Severity.Rank() })
	return findings, set.Union(hostLibraries)
}

// CheckSwitch runs the checks that execute nothing. A switch is blocked if the new
// toolchain is broken, or would lose a GPU that from can use; other findings are
// notes. A toolchain without a prefix is the system's, to which any switch is allowed.
func CheckSwitch(machine *host.Machine, m *manifest.Manifest, from, to rocm.Toolchain) (blocking, notes []Finding) {
	if to.Prefix == "" {
		return nil, nil
	}
	request := Request{Machine: machine, Manifest: m, Toolchain: to, Current: from, OwnLibraryPath: true}
	findings := checks.Run(read(request, true), checks.All...).Findings()
	// What only the user's variables break is not the toolchain's fault.
	broken := slices.ContainsFunc(findings, isBreaking) &&
		slices.ContainsFunc(checks.Run(read(request, false), checks.Tree...).Findings(), isBreaking)
	for _, f := range findings {
		switch {
		case broken && isBreaking(f) || len(f.Loses) > 0 &&
			usesAny(Request{Machine: machine, Manifest: m, Toolchain: from}, f.Loses):
			blocking = append(blocking, *f.ErrorIf(true))
		case f.Severity != Info:
			notes = append(notes, f)
		}
	}
	return blocking, notes
}

func isBreaking(f Finding) bool { return f.Breaks && f.Severity == Error }

// usesAny reports whether a ROCm is known, and not known to lose all the GPUs at some addresses.
func usesAny(request Request, addresses []string) bool {
	f := read(request, true)
	for _, found := range checks.Run(f, checks.Hardware...).Findings() {
		addresses = set.Without(addresses, found.Loses)
	}
	return !f.Release().IsZero() && len(addresses) > 0
}

// read takes the facts with or without the user's variables. A nil machine is this one.
func read(request Request, withVariables bool) *facts.Facts {
	request.Machine = cmp.Or(request.Machine, host.Local())
	var shell []string
	if withVariables {
		shell = request.Machine.Environ()
	}
	f, _ := facts.Read(facts.Request(request), shell) // Only a Binary or a Python can make it fail.
	return f
}
