package doctor

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"rocmup/internal/toolchain"
	"rocmup/internal/tree"
	"rocmup/manifest"
)

func checkComponents(f *facts) (findings []Finding) {
	if f.rocm == nil {
		return nil
	}
	if !f.rocm.root.Exists() {
		finding := Finding{
			ID: missingComponent, Severity: Error, Summary: fmt.Sprintf("the directory of %s is gone", f.rocm.Name),
			Evidence: "there is no " + f.rocm.realRoot.Path, Fix: f.restoreCommand(), breaks: true,
		}
		if !f.rocm.isUnpacked() {
			finding.Fix = fmt.Sprintf("rocmup uninstall %s  # or put the directory back", quote(f.rocm.Name))
		}
		return []Finding{finding}
	}
	findings = slices.Concat(f.deletedFiles(), f.unopenableParts(), f.absentDeviceLibraries())
	for _, component := range f.wanted {
		if _, known := f.rocm.parts[component]; known && !f.rocm.has(component) {
			findings = append(findings, f.absent(component, Error, "the error asks for it"))
		}
	}
	return findings
}

func (f *facts) absent(component toolchain.Component, severity Severity, evidence string) Finding {
	where := "is not installed"
	if f.rocm != nil {
		where = "is absent from " + f.releaseName()
		evidence = lines(evidence, "it is not in "+f.rocm.Prefix)
	}
	return Finding{
		ID: missingComponent, Severity: severity, Evidence: evidence, Fix: f.addCommand(component),
		Summary: fmt.Sprintf("%s (%s) %s", component, f.Manifest.Components[component], where),
	}
}

// deletedFiles finds what was there when the toolchain was made. Only `rocmup verify` looks at every file.
func (f *facts) deletedFiles() []Finding {
	layout := f.rocm.Layout
	paths := slices.Concat(slices.Sorted(maps.Values(layout.Commands)), []string{layout.OpenCL, layout.Bitcode})
	var lacking manifest.Patterns
	for _, part := range f.hardware.Parts {
		if slices.Contains(f.rocm.Components, part.Component) && len(f.rocm.parts[part.Component].libraries) == 0 {
			lacking = append(lacking, part.Libraries...)
		}
	}
	if lacking != nil && f.rocm.isUnpacked() {
		paths = append(paths, filter(unpackedFiles(f.rocm.Prefix), func(path string) bool { return lacking.Match(filepath.Base(path)) })...)
	}
	gone := filter(paths, func(path string) bool { return path != "" && !f.rocm.root.Join(path).Exists() })
	if len(gone) == 0 {
		return nil
	}
	finding := Finding{
		ID: missingComponent, Severity: Error, Summary: fmt.Sprintf("%s has lost %s", f.rocm.Name, filepath.Base(gone[0])),
		Evidence: fmt.Sprintf("gone from %s: %v", f.rocm.Prefix, gone), Fix: f.restoreCommand(), breaks: true,
	}
	if !f.rocm.isUnpacked() {
		finding.Fix = fmt.Sprintf("rocmup link %s %s", quote(f.rocm.Name), quote(f.rocm.realRoot.Path))
		if !f.release.IsZero() {
			finding.Fix += " --version " + f.release.String()
		}
		finding.Fix += "  # takes the tree as it is now"
	}
	return []Finding{finding}
}

// unpackedFiles lists what the packages brought, as far as the tree's records can be read.
func unpackedFiles(prefix string) (paths []string) {
	receipt, _ := toolchain.ReadReceipt(prefix)
	inventory, _ := tree.ReadInventory(prefix)
	for _, unpacked := range receipt.Packages {
		paths = append(paths, inventory.Files(unpacked.Name)...)
	}
	return paths
}

// unopenableParts goes by the manifest where a library's own file does not say what it opens.
func (f *facts) unopenableParts() (findings []Finding) {
	for _, part := range f.hardware.Parts {
		opener, present := first(f.rocm.parts[part.Component].libraries)
		for _, open := range part.Opens {
			opened, _ := f.hardware.PartOf(open.Library)
			if !present || !f.presumesOpen(open) || f.rocm.has(opened.Component) || mentionsAny(opener, open.Library) {
				continue
			}
			// A stand-in that is no ELF file opens nothing, but a recorded machine may hold only names.
			if _, err := opener.Machine.Object(opener.Path); err != nil && f.rocm.isUnpacked() {
				continue
			}
			findings = append(findings, f.absent(opened.Component, Error, fmt.Sprintf("%s opens %s as it runs", opener.Path, open.Library)))
		}
	}
	return findings
}

func (f *facts) absentDeviceLibraries() []Finding {
	if _, found := f.bitcode(); found || !f.rocm.has(hipcc) {
		return nil
	}
	// Without a clang in sight, hipcc may find both elsewhere.
	_, sure := f.rocm.compiler()
	if !sure && f.rocm.isUnpacked() && slices.Contains(f.rocm.Components, deviceLibs) {
		return nil
	}
	return []Finding{f.absent(deviceLibs, errorIf(sure), "hipcc cannot compile a kernel without ocml.bc")}
}
