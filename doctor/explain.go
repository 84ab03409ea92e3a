package doctor

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"rocmup/machine/host"
	"rocmup/rocm"
)

// explain puts first the causes that fit the text and that the machine confirms. Then come its other errors, the causes
// that it cannot check (as info), its other findings, and last the causes that it rules out.
func (f *facts) explain(sightings []sighting, findings []Finding) []Finding {
	var confirmed, suspects, ruledOut []Finding
	confirm := func(fits func(Finding) bool) {
		for _, finding := range filter(findings, fits) {
			finding.Explains = Confirmed
			confirmed = append(confirmed, finding)
		}
		findings = slices.DeleteFunc(findings, fits)
	}
	confirm(func(finding Finding) bool { return finding.fromText })
	for _, s := range sightings {
		for _, name := range s.Causes {
			c := loadCatalogue().Causes[name]
			fits := s.confirms(c)
			confirm(fits)
			// Several symptoms may point to one cause.
			suspect := f.suspect(s, c)
			repeated := func(other Finding) bool { return other.Summary == suspect.Summary }
			switch {
			case slices.ContainsFunc(confirmed, fits) || slices.ContainsFunc(slices.Concat(suspects, ruledOut), repeated):
			case suspect.RuledOut:
				ruledOut = append(ruledOut, suspect)
			default:
				suspects = append(suspects, suspect)
			}
		}
	}
	slices.SortStableFunc(confirmed, func(a, b Finding) int { return cmp.Compare(a.rank(), b.rank()) })
	others := filter(findings, func(f Finding) bool { return f.Severity != Error })
	return slices.Concat(confirmed, Errors(findings), suspects, others, ruledOut)
}

// rank puts a cause that stops every program ahead of one that the text points to, and that ahead of the rest.
func (f Finding) rank() int {
	if f.fromText && f.Severity != Error {
		return 2*Error.rank() + 1
	}
	return 2 * f.Severity.rank()
}

func (s sighting) confirms(c cause) func(Finding) bool {
	proof := regexp.MustCompile("(?i)" + strings.ReplaceAll(c.ConfirmedBy, "{subject}", regexp.QuoteMeta(s.subject)))
	return func(f Finding) bool { return f.ID == c.ID && !f.aside && proof.MatchString(f.Summary+"\n"+f.Evidence) }
}

// checked holds, for each value of a cause's ruled_out_by, whether the checks saw enough to have found that cause.
var checked = map[string]func(*facts, sighting) bool{
	"gpus":    func(f *facts, _ sighting) bool { return len(f.gpus) > 0 || f.dxg },
	"nodes":   func(f *facts, _ sighting) bool { return len(f.reachable) > 0 },
	"devices": func(f *facts, _ sighting) bool { return f.devices[kfdDevice].Open != "" || f.wsl },
	"release": func(f *facts, _ sighting) bool {
		return !f.release.IsZero() && len(f.gpus) > 0 && !slices.ContainsFunc(f.gpus, func(g gpu) bool { return !g.known })
	},
	// A kernel that is older than the driver which came with the release may lack something that no table lists.
	"kernel":         func(f *facts, _ sighting) bool { return !f.kernel().IsZero() && f.kernelBehindRelease().IsZero() },
	"rocm":           func(f *facts, _ sighting) bool { return f.rocm != nil },
	"opencl":         func(f *facts, _ sighting) bool { return f.rocm.has(openCL) && f.known.libraries },
	"library":        func(f *facts, s sighting) bool { return f.rocm != nil && f.isROCmLibrary(s.subject) },
	"binary":         func(f *facts, _ sighting) bool { return f.binary != nil && len(f.binary.codes[0].Targets) > 0 },
	"sources":        func(f *facts, _ sighting) bool { return len(f.repositories) > 0 },
	"distro-sources": func(f *facts, _ sighting) bool { return len(f.otherSources()) > 0 },
	"wheels":         func(f *facts, _ sighting) bool { return len(f.python.frameworks) > 0 },
	"no-wsl":         func(f *facts, _ sighting) bool { return !f.wsl },
	"selinux":        func(f *facts, _ sighting) bool { return f.container == "" && !f.selinuxDeniesDevices },
	"probes":         func(f *facts, _ sighting) bool { return f.probed },
}

// kernelBehindRelease is the kernel from which AMD took the release's driver, if the running one is older.
func (f *facts) kernelBehindRelease() rocm.Version {
	for _, window := range f.hardware.Drivers {
		module, _ := window.Module.Lowest()
		needed, kernel := rocm.Version{Major: module.Major, Minor: module.Minor}, f.upstreamKernel()
		if window.Name == f.release.Series() && !kernel.IsZero() && kernel.Compare(needed) < 0 {
			return needed
		}
	}
	return rocm.Version{}
}

const builtInDriver = "the message is wrong: the driver is built in, and works"

func (f *facts) suspect(s sighting, c cause) Finding {
	finding := Finding{
		ID: c.ID, Severity: Info, Explains: Unconfirmed, Summary: strings.ReplaceAll(c.Summary, "{subject}", s.subject),
		Evidence: "the text says: " + s.quoted, RuledOut: c.RuledOutBy != "" && checked[c.RuledOutBy](f, s),
		Fix: strings.NewReplacer("{subject}", quote(s.subject), "{install}", f.installCommand(),
			"{firmware}", f.firmwareFix(), "{remove-dkms}", f.removeDKMSFix(), "{enrol-key}", f.remedy("enrol-key", ""),
			"{kernel-headers}", f.remedy("headers", f.driver.Kernel),
		).Replace(c.Fix),
	}
	part, isROCm := f.hardware.PartOf(s.subject)
	card, _ := first(f.inUse())
	switch needed := f.kernelBehindRelease(); {
	case c.ID == missingComponent && (isROCm || s.Needs != ""):
		finding.Fix = f.addCommand(cmp.Or(s.Needs, part.Component))
	case c.ID == missingLibrary && s.Loads && !isROCm:
		finding.Fix = f.hostLibraryFix(s.subject)
	case c.RuledOutBy == "kernel" && !needed.IsZero():
		finding.Summary = fmt.Sprintf("Linux %s may be too old for %s", f.kernel().Series(), f.releaseName())
		finding.Evidence = lines(finding.Evidence, "the driver that came with the release is from Linux "+needed.Series())
		finding.Fix = f.newerDriverFix(card, needed)
	case c.RuledOutBy == "binary" && c.ID == noCodeForGPU && !finding.RuledOut && f.untriedOverride(card) != "":
		finding.Evidence = lines(finding.Evidence, fmt.Sprintf("few programs are built for %s, which can pass for %s",
			card, parseOverride(f.untriedOverride(card))))
		finding.Fix = lines(f.setFix(overrideAll, f.untriedOverride(card)), orElse(finding.Fix))
	case c.ID == driverUnusable && strings.Contains(strings.ToLower(s.quoted), "loaded") &&
		f.driver.State == host.DriverBuiltIn && len(f.reachable) > 0:
		finding.Summary, finding.RuledOut = builtInDriver, false
		finding.Evidence = lines(finding.Evidence,
			"such tools look only for a module; /sys/module/amdgpu is there, and KFD has the GPU")
		finding.Fix = "# nothing to fix; rocminfo knows a built-in driver from 6.3 on"
	case finding.RuledOut:
		finding.Evidence = lines(finding.Evidence, "this machine rules it out")
	default:
		finding.Evidence = lines(finding.Evidence, "this machine does not confirm it")
	}
	return finding
}

// whatToTry is for an error whose cause was not found.
const whatToTry = `rocmup doctor --pid PID  # if the program still runs: it may have other variables or groups than this shell
rocmup doctor --binary PROGRAM  # checks its GPU code and its libraries
AMD_LOG_LEVEL=3 PROGRAM 2>&1 | rocmup doctor --explain -  # makes the runtime say more
rocmup doctor --record machine.json  # to attach to a bug report`
