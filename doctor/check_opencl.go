package doctor

import (
	"fmt"
	"slices"
	"strings"

	"rocmup/machine/host"
	"rocmup/machine/loader"
)

const vendorsVariable = "OCL_ICD_VENDORS"

// icdFiles describes how OpenCL platforms are registered.
type icdFiles struct {
	// active are the files that the loader reads, and dangling those of AMD's whose library is not found.
	active, dangling []host.ICD
	// badVariable says that OCL_ICD_VENDORS leads nowhere.
	badVariable       bool
	toolchainFileGone bool
}

// checkICDs looks at what a program meets that is started without rocmup.
func checkICDs(f *facts) (findings []Finding) {
	amd, mesa := filter(f.opencl.active, host.ICD.IsAMD), filter(f.opencl.active, host.ICD.IsMesa)
	warn := func(summary, evidence, fix string) {
		findings = append(findings, Finding{ID: openCLICD, Severity: Warning, Summary: summary, Evidence: evidence, Fix: fix})
	}
	if f.opencl.badVariable {
		warn(vendorsVariable+" is not a single existing directory, so OpenCL finds no platform",
			f.env.show(vendorsVariable), "unset "+vendorsVariable)
	}
	for _, icd := range f.opencl.dangling {
		warn("an ICD file of AMD's names a library that is not found", showICDs(icd), f.danglingFix(icd))
		findings[len(findings)-1].fromText = slices.Contains(f.missedPaths, icd.Library)
	}
	if len(amd) > 1 {
		warn("AMD's OpenCL platform is registered more than once", showICDs(amd...), disable(amd[:len(amd)-1]))
	}
	if len(amd) > 0 && len(mesa) > 0 {
		warn("Mesa's OpenCL is registered as well as ROCm's, and loading both LLVMs can abort a program",
			showICDs(slices.Concat(mesa, amd)...), disable(mesa))
	}
	if !f.rocm.has(openCL) {
		return findings
	}
	library, _ := f.rocm.parts[openCL].main()
	if f.rocm.isSystem() && len(amd) == 0 && f.known.etc && !strings.Contains(f.env["OCL_ICD_FILENAMES"], "amdocl") &&
		len(findings) == 0 && !f.rocm.isWheels() {
		warn("ROCm's OpenCL is installed, but no ICD file registers it", "no file names "+library.Path, register(library))
	}
	if f.opencl.toolchainFileGone {
		warn("the toolchain's ICD file is gone", "there is none in "+f.rocm.OpenCLVendors, f.restoreCommand())
	}
	return findings
}

func (f *facts) isDanglingICD(library string) bool {
	return slices.ContainsFunc(f.opencl.dangling, func(icd host.ICD) bool { return icd.Library == library })
}

func (f *facts) danglingFix(icd host.ICD) string {
	if f.rocm.isSystem() && f.rocm.has(openCL) {
		library, _ := f.rocm.parts[openCL].main()
		return fmt.Sprintf("echo %s | sudo tee %s", quote(library.Path), quote(icd.Path))
	}
	return "sudo rm " + quote(icd.Path)
}

func register(library loader.Location) string {
	return fmt.Sprintf("sudo mkdir -p %s\necho %s | sudo tee %[1]s/amdocl64.icd", host.VendorsDir, quote(library.Path))
}

func disable(icds []host.ICD) (fix string) {
	for _, icd := range icds {
		fix = lines(fix, fmt.Sprintf("sudo mv %s %s", quote(icd.Path), quote(icd.Path+".disabled")))
	}
	return fix
}

func showICDs(icds ...host.ICD) (evidence string) {
	for _, icd := range icds {
		evidence = lines(evidence, fmt.Sprintf("%s names %s", icd.Path, quote(icd.Library)))
	}
	return evidence
}
