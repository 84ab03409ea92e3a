package doctor

import (
	"fmt"
	"slices"
	"strings"

	"rocmup/rocm"
)

func checkHidden(f *facts) []Finding {
	finding := Finding{ID: gpusHidden, Severity: Error}
	variable, among := f.hipVariable(), f.agents()
	switch {
	case len(f.reachable) == 0 || f.topology.Unreadable > 0:
		return nil
	case len(f.afterROCR()) == 0:
		variable, among = rocrVisible, f.reachable
		finding.Summary = variable + " hides every GPU"
	case len(among) == 0 && f.applied.has(rocrVisible) &&
		slices.ContainsFunc(f.reachable, func(n node) bool { return f.drives(n.gpu) }):
		variable, among = rocrVisible, f.reachable
		finding.Summary = fmt.Sprintf("%s hides every GPU that %s can drive", variable, f.releaseName())
	case len(among) == 0:
		return nil // checkSupport or checkOverride has the cause.
	case len(f.visible) == 0:
		finding.Summary = variable + " hides every GPU from HIP"
	case f.applied[openCLVisible] != "" && len(f.chosenBy(openCLVisible)) == 0:
		variable, finding.Severity = openCLVisible, Warning
		finding.Summary = variable + " hides every GPU from OpenCL"
	default:
		return nil
	}
	numbered := make([]string, len(among))
	for i, n := range among {
		numbered[i] = fmt.Sprintf("%d is %s", i, n.gpu.spec.Target)
	}
	finding.Evidence = fmt.Sprintf("%s, where %s", f.applied.show(variable), strings.Join(numbered, ", "))
	if variable != rocrVisible && f.applied.has(rocrVisible) {
		finding.Evidence = lines(finding.Evidence, "it counts only the GPUs that are left by "+f.applied.show(rocrVisible))
	}
	if variable != rocrVisible && len(among) < len(f.afterROCR()) {
		finding.Evidence = lines(finding.Evidence,
			fmt.Sprintf("it does not count the GPUs that %s cannot drive", f.releaseName()))
	}
	if finding.Fix = f.unsetFix(variable); variable != openCLVisible {
		finding.Fix = f.variablesFix(anyway, finding.Fix)
	}
	return []Finding{finding}
}

// checkAborting finds a GPU that takes the others with it. If there is no other, checkSupport or checkOverride has the cause.
func checkAborting(f *facts) []Finding {
	culprit, found := f.aborting()
	if !found {
		return nil
	}
	settings, helps := f.settingsFor(func(changed *facts) bool { return slices.ContainsFunc(changed.inView(), changed.drives) })
	if !helps {
		return nil
	}
	return []Finding{{
		ID: gpuUnsupported, Severity: Error, Fix: f.settingsFix(settings),
		Summary: fmt.Sprintf("%s aborts while it sees %s, even in a program that uses another GPU", f.releaseName(),
			culprit.gpu),
		Evidence: fmt.Sprintf("%s is GPU %s", culprit.gpu.where(), f.indices([]node{culprit})),
	}}
}

func checkIntegrated(f *facts) []Finding {
	integrated, found := first(filter(f.visible, func(n node) bool { return n.gpu.spec.Integrated }))
	cards := filter(f.visible, func(n node) bool { return isUsableCard(n.gpu) })
	if !found || len(cards) == 0 {
		return nil
	}
	finding := Finding{
		ID: integratedGPU, Severity: Warning, Fix: f.settingsFix(f.showing(cards)),
		Summary: fmt.Sprintf("the integrated %s is visible beside %s: programs may pick it, hang or abort",
			integrated.gpu, cards[0].gpu),
		Evidence: fmt.Sprintf("%s is GPU %s", integrated.gpu.where(), f.indices([]node{integrated})),
	}
	if !f.release.IsZero() && f.hardware.Behaves("tolerates-spare-apu", f.release) && f.isFirst(cards[0].gpu) &&
		f.overrideVariable(integrated.gpu) == "" {
		finding.Severity = Info
		finding.Summary = fmt.Sprintf("the integrated %s is visible after %s, which matters to programs that use every GPU",
			integrated.gpu, cards[0].gpu)
	}
	return []Finding{finding}
}

// overridesFor lists the values that are known to work on a GPU under the release.
func (f *facts) overridesFor(g gpu) (values []string) {
	for _, override := range g.spec.Overrides {
		if f.release.IsZero() || override.Releases.Matches(f.release) {
			values = append(values, override.Version)
		}
	}
	return values
}

// untriedOverride is a value that may help on a GPU that has no override yet, or nothing.
func (f *facts) untriedOverride(g gpu) string {
	if values := f.overridesFor(g); len(values) > 0 && f.overrideVariable(g) == "" {
		return values[0]
	}
	return ""
}

func (f *facts) isMalformed(name string) bool { return parseOverride(f.applied[name]) == "" }

func (f *facts) isWronglyOverridden(g gpu) bool {
	return g.known && f.target(g) != g.spec.Target && !slices.Contains(f.overridesFor(g), overrideFor(f.target(g)))
}

func checkOverride(f *facts) (findings []Finding) {
	for _, name := range filter(f.overrideVariables(), f.isMalformed) {
		read := slices.ContainsFunc(f.gpus, func(g gpu) bool { return f.overrideVariable(g) == name })
		finding := Finding{
			ID: gfxOverride, Severity: errorIf(read || f.wsl || !f.known.gpus), Evidence: f.applied.show(name),
			Summary: name + " is not three decimal numbers such as 10.3.0, which stops the runtime",
			Fix:     f.variablesFix(anyway, f.unsetFix(name)),
		}
		if value := overrideFor(rocm.Target("gfx" + strings.TrimPrefix(f.applied[name], "gfx"))); value != "" {
			finding.Evidence = lines(finding.Evidence, fmt.Sprintf("that GPU target is written as %s=%s", name, value))
		}
		findings = append(findings, finding)
	}
	for _, g := range filter(f.inView(), f.isWronglyOverridden) {
		findings = append(findings, f.wrongOverride(g))
	}
	return findings
}

func (f *facts) wrongOverride(g gpu) Finding {
	name, target := f.overrideVariable(g), f.target(g)
	finding := Finding{
		ID: gfxOverride, Severity: errorIf(f.isFirst(g) || len(f.visible) == 0), Fix: f.variablesFix(anyway, f.unsetFix(name)),
		Summary:  fmt.Sprintf("%s presents %s as %s, whose code it cannot run", name, g, target),
		Evidence: lines(f.applied.show(name), g.where()),
	}
	switch family := f.hardware.GenericOf(target); {
	case !f.drives(g):
		finding.Summary = fmt.Sprintf("%s presents %s as %s, which %s cannot drive", name, g, target, f.releaseName())
	case family != "" && family == f.hardware.GenericOf(g.spec.Target):
		finding.Severity = Warning
		finding.Summary = fmt.Sprintf("%s presents %s as %s, which is not known to work", name, g, target)
	}
	if name == overrideAll && len(f.inView()) > 1 {
		finding.Evidence = lines(finding.Evidence, "the variable applies to every GPU")
	}
	return finding
}
