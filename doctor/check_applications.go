package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"rocmup/machine/host"
	"rocmup/rocm"
)

func checkApplications(f *facts) (findings []Finding) {
	aboutAnother := slices.ContainsFunc(f.applications, func(app application) bool { return app.inText })
	for _, app := range f.applications {
		asked := app.inText || app.named
		if len(f.gpus) == 0 && !f.dxg && !asked {
			continue
		}
		for _, finding := range slices.Concat(f.applicationFaults(app), f.serviceFaults(app)) {
			finding.Severity, finding.fromText = Warning, app.inText
			if !asked && !app.Certain {
				finding.Severity = Info
			}
			finding.aside = !asked && (!app.Certain || aboutAnother)
			findings = append(findings, finding)
		}
		// If a build fails on one of these, its text names the path, and checkText reports it.
		for _, file := range app.misplaced {
			findings = append(findings, Finding{
				ID: rocmNotFound, Severity: Info, Fix: f.misplacedFix(file), aside: true,
				Summary:  fmt.Sprintf("%s names %s in its build files, and that does not exist", app.Name, file.named),
				Evidence: lines("this matters only for building against it", "the file is at "+file.actual),
			})
		}
	}
	return findings
}

func (f *facts) applicationFaults(app application) (findings []Finding) {
	add := func(id ID, summary, evidence, fix string) {
		findings = append(findings, Finding{ID: id, Summary: app.Name + " " + summary, Evidence: evidence, Fix: fix})
	}
	if app.lacksBackendIn != "" {
		add(applicationFault, "is installed without its ROCm backend, so it does not use ROCm",
			fmt.Sprintf("%s has no %s", app.lacksBackendIn, filepath.Base(app.Backend.Libraries[0])), app.Backend.Fix)
	}
	if app.sandbox != "" {
		add(containerDevices, "is installed in a sandbox, which cannot see the host's ROCm", "it is in "+app.sandbox,
			"# install it from its archive or from your distro instead")
	}
	for _, l := range app.failedLookups {
		evidence := fmt.Sprintf("%s is not set, and it is not in %s", l.Variable, strings.Join(l.Defaults, " or "))
		if f.applied[l.Variable] != "" {
			evidence = f.applied.show(l.Variable) + ", and it is not there"
		}
		add(rocmNotFound, fmt.Sprintf("looks for %s through %s, and does not find it", filepath.Base(l.File), l.Variable),
			evidence, f.setFix(l.Variable, f.rocm.Path(l.Dir)))
	}
	if app.DistroFix != "" && app.inText && f.rocm.has(hip) && f.rocm.Prefix == distroPrefix {
		library, _ := f.rocm.parts[hip].main()
		add(rocmNotFound, "does not find the distro's ROCm, which is not laid out as AMD's is", "HIP is "+library.Path,
			lines(strings.ReplaceAll(app.DistroFix, "{libraries}", quote(filepath.Dir(library.Path))),
				"# or: rocmup install, and start it with: rocmup run -- COMMAND"))
	}
	if app.opensNothing && f.rocm.has(hip) {
		add(rocmNotFound, "opens HIP by a name that the loader does not find", "it tries "+strings.Join(app.Opens, ", "),
			f.reachLibraryFix(app.Opens[0]))
	} else if app.opensNothing && (app.inText || app.named) {
		add(missingComponent, "needs HIP, which is not installed", "it opens "+app.Opens[0], f.addCommand(hip))
	}
	if app.Needs == openCL && !f.rocm.has(openCL) && f.known.etc && !slices.ContainsFunc(f.opencl.active, host.ICD.IsAMD) {
		add(missingComponent, "needs OpenCL, and ROCm's is not installed", "no ICD file registers it", f.addCommand(openCL))
	}
	profile := "ml"
	if app.Needs == openCL {
		profile = "opencl"
	}
	for _, failure := range filter(app.Broken, f.suffers) {
		add(applicationFault, "is known to fail with "+f.releaseName(), "it is reported to work with AMD's "+failure.WorksWith,
			fmt.Sprintf("rocmup install %s --profile %s\nrocmup run %[1]s -- COMMAND", failure.WorksWith, profile))
	}
	return findings
}

func (f *facts) suffers(failure knownFailure) bool {
	affected := func(g gpu) bool { return failure.GPUs.Match(string(g.spec.Target)) }
	return !f.release.IsZero() && failure.With.Matches(f.release) &&
		(failure.GPUs == nil || slices.ContainsFunc(f.inUse(), affected)) &&
		(failure.Hosts == nil || f.rocm.isSystem() && failure.Hosts.Match(f.distro.Name()))
}

// serviceFaults checks a service's variables and groups, which are not those of the user's shell.
func (f *facts) serviceFaults(app application) (findings []Finding) {
	unit := f
	if app.service.Name != "" {
		changed := *f
		changed.applied, changed.service = parseEnvironment(app.service.Environ), app.service.Name
		changed.env = changed.applied
		if app.Backend.BundlesROCm {
			changed.release, changed.rocm = rocm.Version{}, nil
		}
		unit = changed.after(nil)
		findings = slices.Concat(checkHidden(unit), checkOverride(unit), unit.serviceGroups(app.service))
	}
	if g, found := first(unit.inUse()); found && len(app.kernelTargets) > 0 && !unit.runsAny(g, app.kernelTargets) {
		findings = append(findings,
			unit.noCode(g, app.Name+"'s rocBLAS", app.kernelTargets, "# get a version of it that supports this GPU"))
	}
	if unit == f {
		return findings
	}
	if findings == nil && app.kernelTargets == nil {
		findings = unit.lostVariables(f.applied)
	}
	for i := range findings {
		findings[i].Summary = fmt.Sprintf("in the service %s, %s", app.service.Name, findings[i].Summary)
	}
	return findings
}

func (f *facts) serviceGroups(service host.Service) []Finding {
	for _, path := range slices.Sorted(maps.Keys(f.devices)) {
		if device := f.devices[path]; service.Denied(device) {
			group := cmp.Or(device.Group, strconv.Itoa(device.GID))
			return []Finding{{
				ID:       devicePermission,
				Summary:  fmt.Sprintf("the user is not in the group %s, which may open the GPU's devices", group),
				Evidence: fmt.Sprintf("%s has mode %04o", path, uint32(device.Mode)),
				Fix:      f.serviceFix("SupplementaryGroups=" + group),
			}}
		}
	}
	return nil
}

// lostVariables finds the settings of the user's shell that a service or a process lacks, and needs.
func (f *facts) lostVariables(shell environment) []Finding {
	var lost []setting
	for _, name := range []string{overrideAll, rocrVisible, hipVisible} {
		if shell[name] != "" && !f.applied.has(name) {
			lost = append(lost, setting{name: name, value: shell[name]})
		}
	}
	changed := f.after(lost)
	overridden := slices.ContainsFunc(changed.inUse(), func(g gpu) bool { return changed.target(g) != f.target(g) })
	if lost == nil || !changed.isSetUpWell() || f.isSetUpWell() && !overridden {
		return nil
	}
	return []Finding{{
		ID: serviceEnvironment, Severity: Warning, Summary: lost[0].name + " is not set, although it is in this shell",
		Evidence: "this shell has " + shell.show(lost[0].name), Fix: f.settingsFix(lost),
	}}
}
