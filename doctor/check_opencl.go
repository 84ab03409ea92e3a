package doctor

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"rocmup/internal/host"
	"rocmup/internal/loader"
)

const vendorsVariable = "OCL_ICD_VENDORS"

// checkICDs looks at what a program meets that is started without rocmup.
func checkICDs(f *facts) []Finding {
	icds, findings := f.activeICDs()
	amd, mesa := filter(icds, host.ICD.IsAMD), filter(icds, host.ICD.IsMesa)
	warn := func(summary, evidence, fix string) {
		findings = append(findings, Finding{ID: openCLICD, Severity: Warning, Summary: summary, Evidence: evidence, Fix: fix})
	}
	for _, icd := range amd {
		if f.dangles(icd) {
			warn("an ICD file of AMD's names a library that is not found", showICDs(icd), f.danglingFix(icd))
		}
	}
	if len(amd) > 1 {
		warn("AMD's OpenCL platform is registered more than once", showICDs(amd...), disable(amd[:len(amd)-1]))
	}
	if len(amd) > 0 && len(mesa) > 0 {
		warn("Mesa's OpenCL is registered beside ROCm's: their two LLVMs can abort a program", showICDs(slices.Concat(mesa, amd)...), disable(mesa))
	}
	if f.rocm == nil || !f.rocm.has(openCL) {
		return findings
	}
	library, _ := f.rocm.parts[openCL].main()
	if f.rocm.isSystem() && len(amd) == 0 && f.Machine.Exists("/etc") && !strings.Contains(f.env["OCL_ICD_FILENAMES"], "amdocl") && len(findings) == 0 {
		warn("ROCm's OpenCL is installed, but no ICD file registers it", "no file names "+library.Path, register(library))
	}
	if dir := f.rocm.OpenCLVendors; dir != "" && !slices.ContainsFunc(f.here.ICDsIn(dir), host.ICD.IsAMD) {
		warn("the toolchain's ICD file is gone", "there is none in "+dir, f.restoreCommand())
	}
	return findings
}

// activeICDs follows the user's OCL_ICD_VENDORS, unless that is rocmup's.
func (f *facts) activeICDs() ([]host.ICD, []Finding) {
	value := f.env[vendorsVariable]
	file := f.locate(value)
	switch {
	case value == "" || file.Machine != f.Machine || f.setByRocmup(value) || within(value, f.Installed.Home.Dir):
		return f.Machine.ICDs(), nil
	case strings.Contains(value, ":") || filepath.IsAbs(value) && isAbsent(file):
		return nil, []Finding{{
			ID: openCLICD, Severity: Warning, Summary: vendorsVariable + " is not one directory that exists, so OpenCL finds no platform",
			Evidence: f.env.show(vendorsVariable), Fix: "unset " + vendorsVariable,
		}}
	case f.Machine.IsDir(value):
		return f.Machine.ICDsIn(value), nil
	case strings.HasSuffix(value, ".icd"):
		if !strings.Contains(value, "/") {
			value = filepath.Join(host.VendorsDir, value)
		}
		return []host.ICD{f.Machine.ReadICD(value)}, nil
	}
	return []host.ICD{{Path: vendorsVariable, Library: value}}, nil
}

func (f *facts) dangles(icd host.ICD) bool {
	switch {
	case icd.Library == "":
		return true
	case filepath.IsAbs(icd.Library):
		return !f.locate(icd.Library).Exists() && (f.Machine.LibrariesKnown() || !host.IsDefaultLibraryDir(filepath.Dir(icd.Library)))
	}
	return f.Machine.LibrariesKnown() && !loader.New(f.Machine, f.locateAll(f.env.dirs(libraryPathVariable))).CanOpen(nil, icd.Library)
}

func (f *facts) danglingFix(icd host.ICD) string {
	if f.rocm != nil && f.rocm.isSystem() && f.rocm.has(openCL) {
		library, _ := f.rocm.parts[openCL].main()
		return fmt.Sprintf("echo %s | sudo tee %s", quote(library.Path), quote(icd.Path))
	}
	return "sudo rm " + quote(icd.Path)
}

func register(library loader.File) string {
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
