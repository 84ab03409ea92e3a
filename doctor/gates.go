package doctor

import (
	"cmp"
	"slices"
	"strings"

	"rocmup/machine/host"
	"rocmup/manifest"
	"rocmup/rocm"
)

// CheckHardware compares a release with a machine's GPUs before it is
// downloaded. It needs no driver, and returns only warnings.
func CheckHardware(machine *host.Machine, m *manifest.Manifest, release rocm.Version) []Finding {
	f := factsFor(Request{Machine: machine, Manifest: m, Release: release}, true)
	findings := f.run([]check{checkSupport, checkFaults, checkCRAT, checkUncertainCRAT})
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
	f := factsFor(Request{Machine: machine, Manifest: m, Toolchain: t}, false)
	if f.rocm == nil {
		return nil, nil
	}
	f.rocm.staged = true
	findings = f.run(treeChecks)
	for i, finding := range findings {
		findings[i].Summary, findings[i].Evidence = toPrefix(finding.Summary), toPrefix(finding.Evidence)
		findings[i].Fix = toPrefix(finding.Fix)
		if finding.Severity == Error && !finding.breaks {
			findings[i].Severity = Warning
		}
	}
	for _, load := range f.loads {
		for _, object := range load.objects {
			if !f.rocm.holds(object.Location) {
				hostLibraries = appendNew(hostLibraries, object.Name)
			}
		}
	}
	slices.Sort(hostLibraries)
	return merge(findings), hostLibraries
}

// CheckSwitch runs the checks that execute nothing. A switch is blocked if the new
// toolchain is broken, or would lose a GPU that from can use; other findings are
// notes. A toolchain without a prefix is the system's, to which any switch is allowed.
func CheckSwitch(machine *host.Machine, m *manifest.Manifest, from, to rocm.Toolchain) (blocking, notes []Finding) {
	if to.Prefix == "" {
		return nil, nil
	}
	request := Request{Machine: machine, Manifest: m, Toolchain: to, Current: from, OwnLibraryPath: true}
	findings := filter(factsFor(request, true).run(machineChecks, treeChecks),
		func(f Finding) bool { return f.Severity != Info })
	// What only the user's variables break is not the toolchain's fault.
	broken := slices.ContainsFunc(findings, Finding.isBreaking) &&
		slices.ContainsFunc(factsFor(request, false).run(treeChecks), Finding.isBreaking)
	var usable []string
	if slices.ContainsFunc(findings, func(f Finding) bool { return len(f.loses) > 0 }) {
		usable = factsFor(Request{Machine: machine, Manifest: m, Toolchain: from}, true).usableGPUs()
	}
	for _, finding := range findings {
		if broken && finding.isBreaking() ||
			slices.ContainsFunc(finding.loses, func(address string) bool { return slices.Contains(usable, address) }) {
			finding.Severity = Error
			blocking = append(blocking, finding)
		} else {
			notes = append(notes, finding)
		}
	}
	return blocking, notes
}

func (f Finding) isBreaking() bool { return f.breaks && f.Severity == Error }

// usableGPUs lists the addresses of the GPUs that the toolchain is not known to lose.
func (f *facts) usableGPUs() (addresses []string) {
	if f.release.IsZero() {
		return nil
	}
	findings := f.run([]check{checkSupport, checkFaults, checkOmittedGPUs})
	for _, gpu := range f.gpus {
		if !slices.ContainsFunc(findings, func(finding Finding) bool { return slices.Contains(finding.loses, gpu.Address) }) {
			addresses = append(addresses, gpu.Address)
		}
	}
	return addresses
}

// factsFor gathers with or without the user's variables. A nil machine is this one.
func factsFor(request Request, withVariables bool) *facts {
	request.Machine = cmp.Or(request.Machine, host.Local())
	var environ []string
	if withVariables {
		environ = request.Machine.Environ()
	}
	f, _ := gather(request, environ, nil) // Only a Binary can make it fail.
	return f
}
