package doctor

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"rocmup/doctor/gpucode"
	"rocmup/internal/plain"
	"rocmup/rocm"
)

// targetID writes a GPU as HIP's errors do: with its features, if it has ECC on or if only they differ.
func (f *facts) targetID(g gpu, ids []gpucode.TargetID) string {
	target, xnack := f.target(g), ":xnack-"
	if f.applied["HSA_XNACK"] == "1" {
		xnack = ":xnack+"
	}
	switch on, _ := g.SRAMECC(); {
	case on:
		return string(target) + ":sramecc+" + xnack
	case slices.ContainsFunc(ids, func(id gpucode.TargetID) bool {
		return id.Processor() == target && !id.Allows("sramecc", false)
	}):
		return string(target) + ":sramecc-" + xnack
	case slices.ContainsFunc(ids, func(id gpucode.TargetID) bool { return id.Processor() == target }):
		return string(target) + xnack
	}
	return string(target)
}

func checkBinaryCode(f *facts) (findings []Finding) {
	if f.binary == nil {
		return nil
	}
	for i, code := range f.binary.codes {
		if len(code.Targets)+len(code.Packs) == 0 || i == 0 && f.binary.unreadable != nil {
			continue
		}
		for _, g := range f.inView() {
			if g.spec.Target == "" || !f.drives(g) || f.runsAny(g, code.Targets) {
				continue
			}
			otherwise := f.kernelsFix(g)
			if i == 0 && len(code.Packs) == 0 {
				otherwise = f.rebuildFix()
			}
			finding := f.noCode(g, filepath.Base(code.path), code.Targets, otherwise)
			if len(code.Packs) > 0 {
				finding.Evidence = lines(finding.Evidence, "its code is looked up in "+plain.Join(code.Packs))
			}
			// A library that is loaded need not be called.
			if i > 0 {
				finding.Severity = Warning
			}
			findings = append(findings, finding)
		}
	}
	return findings
}

// visibleTargets lists once each the GPU targets that the runtime presents to a program.
func (f *facts) visibleTargets() (targets []rocm.Target) {
	for _, g := range filter(f.inView(), func(g gpu) bool { return g.spec.Target != "" && f.drives(g) }) {
		targets = appendNew(targets, f.target(g))
	}
	return targets
}

// rebuildFix names the GPUs as the runtime presents them, so that the program runs with any override in force.
func (f *facts) rebuildFix() string {
	targets := plain.Strings(f.visibleTargets())
	return fmt.Sprintf("hipcc --offload-arch=%s ...  # build it again; with CMake: -DCMAKE_HIP_ARCHITECTURES=%s",
		strings.Join(targets, " --offload-arch="), quote(strings.Join(targets, ";")))
}

// noCode prefers a change of variables to the other fix, where one makes the code run.
func (f *facts) noCode(g gpu, what string, ids []gpucode.TargetID, otherwise string) Finding {
	finding := Finding{
		ID: noCodeForGPU, Severity: errorIf(f.needsCode(g)), Fix: otherwise, Evidence: "it has code for: " + plain.Join(ids),
		Summary: fmt.Sprintf("%s has no code for %s", what, f.targetID(g, ids)),
	}
	if len(ids) == 0 {
		finding.Evidence = "it has no GPU code"
	}
	if f.target(g) != g.spec.Target {
		finding.Evidence = lines(finding.Evidence,
			fmt.Sprintf("%s presents %s as %s", f.applied.show(f.overrideVariable(g)), g, f.target(g)))
	}
	if f.needsCode(g) && !f.isFirst(g) && len(f.visible) > 0 {
		finding.Evidence = lines(finding.Evidence,
			f.releaseName()+" needs code for every visible GPU, even one that is not used")
	}
	runsEverywhere := func(changed *facts) bool {
		return !slices.ContainsFunc(changed.inView(), func(g gpu) bool { return changed.drives(g) && !changed.runsAny(g, ids) })
	}
	settings, found := f.settingsFor(runsEverywhere)
	if xnack := []setting{{name: "HSA_XNACK", value: "1"}}; runsEverywhere(f.after(xnack)) {
		settings, found = xnack, true
	}
	if found {
		finding.Fix = lines(f.settingsFix(settings), "# or:", commented(otherwise))
	}
	return finding
}

// kernelsFix gets a library's kernels for a GPU.
func (f *facts) kernelsFix(g gpu) string {
	if g.known && !f.release.IsZero() && !f.serves(g.spec.Target) && f.installFor(g) != "" {
		return f.installFor(g)
	}
	return fmt.Sprintf("%s --gpu %s", f.installCommand(), g.spec.Target)
}

func checkKernelFiles(f *facts) (findings []Finding) {
	if f.rocm == nil || len(f.rocm.kernelTargets) == 0 {
		return nil
	}
	unused := f.binary != nil && len(f.binary.codes[0].Targets) > 0 && !f.binary.loads("librocblas")
	for _, g := range f.inUse() {
		if f.isLeftOut(g) || f.runsAny(g, f.rocm.kernelTargets) {
			continue
		}
		finding := f.noCode(g, "rocBLAS", f.rocm.kernelTargets, f.kernelsFix(g))
		// rocBLAS reads its files only for the GPU in use.
		finding.Severity = errorIf(!unused && f.inUse()[0].Address == g.Address)
		findings = append(findings, finding)
	}
	return findings
}

// isLeftOut reports whether the toolchain was installed for other GPUs than this one.
func (f *facts) isLeftOut(g gpu) bool {
	chosen := f.rocm.Selection.GPUs
	return len(chosen) > 0 && !slices.Contains(f.hardware.KernelTargets(f.build(), chosen), f.target(g))
}

func checkOmittedGPUs(f *facts) (findings []Finding) {
	if f.rocm == nil {
		return nil
	}
	for _, g := range filter(f.inUse(), f.isLeftOut) {
		finding := Finding{
			ID: noCodeForGPU, Severity: Warning,
			Summary:  fmt.Sprintf("%s was installed for other GPUs than %s", f.rocm.Name, g),
			Evidence: "it has kernels and build targets for: " + plain.Join(f.rocm.Selection.GPUs),
			Fix:      fmt.Sprintf("%s --gpu %s", f.installCommand(), f.target(g)),
		}
		if slices.Contains(f.rocm.omittedGPUs, f.target(g)) {
			finding.Severity, finding.loses = Error, []string{g.Address}
			finding.Evidence = lines(finding.Evidence, fmt.Sprintf("the kernel files for %s were left out", f.target(g)))
		}
		findings = append(findings, finding)
	}
	return findings
}
