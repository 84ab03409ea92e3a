package doctor

import (
	"fmt"
	"path/filepath"
	"slices"

	"rocmup/internal/plain"
	"rocmup/rocm"
)

func checkComponents(f *facts) (findings []Finding) {
	if f.rocm == nil {
		return nil
	}
	if f.rocm.gone {
		finding := Finding{
			ID: missingComponent, Severity: Error, Summary: fmt.Sprintf("the directory of %s is gone", f.rocm.Name),
			Evidence: "there is no " + f.rocm.root.RealPath, Fix: f.restoreCommand(), breaks: true,
		}
		if !f.rocm.isUnpacked() {
			finding.Fix = fmt.Sprintf("rocmup uninstall %s  # or put the directory back", quote(f.rocm.Name))
		}
		return []Finding{finding}
	}
	findings = slices.Concat(f.deletedFiles(), f.absentDeviceLibraries())
	for _, open := range f.rocm.unopenable {
		findings = append(findings, f.absent(open.component, Error,
			fmt.Sprintf("%s opens %s at run time", open.by, open.library)))
	}
	for _, component := range f.wanted {
		if _, known := f.rocm.parts[component]; known && !f.rocm.has(component) {
			findings = append(findings, f.absent(component, Error, "the error message needs it"))
		}
	}
	return findings
}

func (f *facts) absent(component rocm.Component, severity Severity, evidence string) Finding {
	where := "is not installed"
	if f.rocm != nil {
		where = "is missing from " + f.releaseName()
		evidence = lines(evidence, "it is not in "+f.rocm.Prefix)
	}
	return Finding{
		ID: missingComponent, Severity: severity, Evidence: evidence, Fix: f.addCommand(component),
		Summary: fmt.Sprintf("%s (%s) %s", component, f.manifest.Components[component], where),
	}
}

func (f *facts) deletedFiles() []Finding {
	gone := f.rocm.lost
	if len(gone) == 0 {
		return nil
	}
	finding := Finding{
		ID: missingComponent, Severity: Error, Summary: fmt.Sprintf("%s has lost %s", f.rocm.Name, filepath.Base(gone[0])),
		Evidence: fmt.Sprintf("missing from %s: %s", f.rocm.Prefix, plain.Join(gone)), Fix: f.restoreCommand(), breaks: true,
	}
	if !f.rocm.isUnpacked() {
		finding.Fix = fmt.Sprintf("rocmup link %s %s", quote(f.rocm.Name), quote(f.rocm.root.RealPath))
		if !f.release.IsZero() {
			finding.Fix += " --version " + f.release.String()
		}
		finding.Fix += "  # links the directory again, as it is now"
	}
	return []Finding{finding}
}

func (f *facts) absentDeviceLibraries() []Finding {
	if f.bitcode.Path != "" || !f.rocm.has(hipcc) {
		return nil
	}
	// If the tree has no clang, hipcc may find both elsewhere.
	sure := f.rocm.clang.Path != ""
	if !sure && f.rocm.isUnpacked() && slices.Contains(f.rocm.Components, deviceLibs) {
		return nil
	}
	return []Finding{f.absent(deviceLibs, errorIf(sure), "hipcc cannot compile a kernel without ocml.bc")}
}
