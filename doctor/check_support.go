package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"rocmup/machine/host"
	"rocmup/manifest"
	"rocmup/rocm"
)

func checkSupport(f *facts) (findings []Finding) {
	for _, g := range f.inView() {
		finding, found := f.judge(g)
		// For an integrated GPU beside a card, checkIntegrated has the better advice.
		if !found || f.isSpareAPU(g) && !g.neverSupported() {
			continue
		}
		finding.ID, finding.Evidence = gpuUnsupported, lines(g.where(), finding.Evidence)
		// The toolchain still works if it serves another card, and the examined program if it has any GPU.
		served := slices.ContainsFunc(f.inView(), func(other gpu) bool {
			verdict, faulted := f.judge(other)
			return other.spec.Target != "" && (!f.isSpareAPU(other) || f.runsBinary()) &&
				(!faulted || verdict.Severity != Error)
		})
		if served {
			finding.Severity = Warning
		}
		findings = append(findings, finding)
	}
	return findings
}

// judge is false for a GPU that the release serves, and for one of which nothing is known.
func (f *facts) judge(g gpu) (Finding, bool) {
	switch {
	case g.neverSupported():
		return Finding{
			Severity: Error, Summary: fmt.Sprintf("no ROCm release has ever supported %s", g),
			Evidence: cmp.Or(g.spec.Hazard, g.spec.Caveat),
			Fix:      "# use another GPU; for OpenCL alone, Mesa's Rusticl may drive this one", loses: []string{g.Address},
		}, true
	case !g.known || f.release.IsZero() || f.target(g) != g.spec.Target:
		return Finding{}, false // With an override in force, checkOverride says whether it is a good one.
	case f.serves(g.spec.Target):
		return Finding{}, false
	}
	finding := Finding{
		Severity: Warning, Evidence: cmp.Or(g.spec.Caveat, "its libraries have no code for it"), Fix: f.installFor(g),
		Summary: fmt.Sprintf("%s can drive %s, but its libraries do not support it", f.releaseName(), g),
	}
	if !f.drives(g) {
		finding.Severity, finding.Summary = Error, fmt.Sprintf("%s cannot drive %s", f.releaseName(), g)
		finding.Evidence = fmt.Sprintf("the runtime knows it in releases %s", g.spec.Runtime)
		finding.loses = []string{g.Address}
	}
	if enable := g.spec.Enable; enable.Variable != "" && enable.Releases.Matches(f.release) {
		finding.Fix = lines(f.setFix(enable.Variable, enable.Value), "# that is for OpenCL", orElse(finding.Fix))
		return finding, f.applied[enable.Variable] != enable.Value
	}
	settings, found := f.settingsFor(func(changed *facts) bool {
		return changed.target(g) != g.spec.Target && changed.serves(changed.target(g)) &&
			(changed.isVisible(g) || len(g.Nodes) == 0)
	})
	if !found {
		return finding, true
	}
	finding.Fix = lines(f.settingsFix(settings), orElse(finding.Fix))
	if changed := f.after(settings); f.runsBinary() && !changed.runsBinary() {
		finding.Fix = lines(f.settingsFix(settings), changed.rebuildFix())
	}
	return finding, true
}

func orElse(fix string) string {
	if fix == "" {
		return ""
	}
	return "# or: " + strings.Replace(fix, "  # ", "; ", 1)
}

func checkFaults(f *facts) (findings []Finding) {
	for _, fault := range f.hardware.Faults {
		if !fault.Releases.IsZero() && (f.release.IsZero() || !fault.Releases.Matches(f.release)) {
			continue
		}
		for _, g := range f.exposedTo(fault) {
			evidence, applies := f.showFault(fault, g)
			if !applies {
				continue
			}
			finding := Finding{
				ID: ID(fault.Finding), Severity: errorIf(fault.Fatal), Evidence: evidence, Fix: f.faultFix(fault, g),
				Summary: strings.NewReplacer("{gpu}", g.String(), "{release}", f.releaseName()).Replace(fault.Summary),
			}
			for _, other := range f.gpus {
				if fault.Fatal && (fault.Spreads || other.Address == g.Address) {
					finding.loses = append(finding.loses, other.Address)
				}
			}
			findings = append(findings, finding)
		}
	}
	return findings
}

func (f *facts) faultFix(fault manifest.Fault, g gpu) string {
	switch {
	case !fault.NeedsKernel.IsZero() && f.driver.Version != "" && g.spec.Integrated:
		return lines(strings.TrimSuffix(f.newerDriverFix(g, fault.NeedsKernel), "\n"+restartFix), f.removeDKMSFix())
	case !fault.NeedsKernel.IsZero():
		return lines(f.newerDriverFix(g, fault.NeedsKernel), fault.Fix)
	case fault.FirmwarePackage != "":
		return lines(f.firmwareFix(), fault.Fix)
	}
	return fault.Fix
}

// exposedTo lists the cards on which a fault would show.
func (f *facts) exposedTo(fault manifest.Fault) []gpu {
	gpus := f.inView()
	if fault.Spreads {
		gpus = filter(f.gpus, func(g gpu) bool {
			unknown := !f.topology.Present && !isPassedThrough(g) && g.Driver != "radeon"
			return len(f.gpus) > 1 &&
				(unknown || slices.ContainsFunc(f.reachable, func(n node) bool { return n.gpu.Address == g.Address }))
		})
	}
	return filter(gpus, func(g gpu) bool { return fault.Targets == nil || slices.Contains(fault.Targets, g.spec.Target) })
}

// showFault returns the evidence for each of a fault's conditions, and false if one does not hold.
func (f *facts) showFault(fault manifest.Fault, g gpu) (string, bool) {
	var evidence []string
	holds := true
	condition := func(asked, met bool, format string, args ...any) {
		if asked {
			evidence, holds = append(evidence, fmt.Sprintf(format, args...)), holds && met
		}
	}
	kernel := f.upstreamKernel()
	condition(fault.Targets != nil, true, "%s", g.where())
	condition(!fault.Kernels.IsZero(), !kernel.IsZero() && fault.Kernels.Matches(kernel),
		"the kernel is %s, with its own driver", f.driver.Kernel)
	condition(fault.MESFirmware != 0 && g.MESFirmware != 0, g.MESFirmware&mesVersionMask == fault.MESFirmware,
		"its MES firmware is %#x", g.MESFirmware)
	if fault.MESFirmware != 0 && g.MESFirmware == 0 {
		condition(true, f.hasFirmwarePackage(fault.FirmwarePackage), "the firmware package is that of %s",
			fault.FirmwarePackage)
	}
	condition(fault.LacksProperty != "", slices.ContainsFunc(g.Nodes, func(n host.Node) bool {
		_, has := n.Properties[fault.LacksProperty]
		return !has
	}), "its KFD node has no %s", fault.LacksProperty)
	condition(fault.MemorylessNode, f.topology.FirstNodeMemoryless, "NUMA node 0 has no memory")
	return lines(evidence...), holds
}

// mesVersionMask leaves out the interface's version, which the driver keeps in the upper bits.
const mesVersionMask = 0xfff

func (f *facts) hasFirmwarePackage(date string) bool {
	return date != "" && slices.ContainsFunc(f.packages, func(p host.DpkgPackage) bool {
		return strings.Contains(p.Name, "firmware") && strings.Contains(p.Version, date)
	})
}

func checkDriverWindow(f *facts) []Finding {
	module, err := rocm.ParseVersion(f.driver.Version)
	if err != nil || f.release.IsZero() {
		return nil
	}
	i := slices.IndexFunc(f.hardware.Drivers,
		func(window manifest.DriverWindow) bool { return window.Module.Matches(module) })
	if i < 0 || f.hardware.Drivers[i].Releases.Matches(f.release) {
		return nil
	}
	window := f.hardware.Drivers[i]
	card, _ := first(f.inUse())
	driverFix := f.removeDKMSFix()
	if install := f.dkmsFix(card); install != "" {
		driverFix = lines(install, restartFix)
	}
	install := f.installWhere(func(r manifest.Release) bool { return window.Releases.Matches(r.Version) },
		"releases for this driver")
	return []Finding{{
		ID: driverMismatch, Severity: Warning, Evidence: "/sys/module/amdgpu/version is " + f.driver.Version,
		Summary: fmt.Sprintf("AMD did not test %s with its driver %s", f.releaseName(), window.Name),
		Fix:     lines(driverFix, orElse(install)),
	}}
}
