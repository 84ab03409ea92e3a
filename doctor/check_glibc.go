package doctor

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"rocmup/machine/loader"
	"rocmup/manifest"
	"rocmup/rocm"
)

const glibcPrefix = "GLIBC_"

// checkGlibc goes by the version, which is known even if the C library's file cannot be read.
func checkGlibc(f *facts) (findings []Finding) {
	for _, l := range f.loads {
		var neediest *loader.Object
		need := f.distro.Glibc
		for _, object := range l.objects {
			if v := glibcNeededBy(object); v.Compare(need) > 0 && !object.OnHost {
				neediest, need = object, v
			}
		}
		if neediest != nil && !f.distro.Glibc.IsZero() {
			findings = append(findings, Finding{
				ID: hostIncompatible, Severity: l.severity, breaks: l.component != "" && l.severity == Error,
				Summary: fmt.Sprintf("this build needs glibc %s, but the machine has %s", need.Series(),
					f.distro.Glibc.Series()),
				Evidence: lines(chain(neediest), "-> needs "+glibcPrefix+need.Series()), Fix: f.installForGlibc(),
			})
		}
	}
	return findings
}

func glibcNeededBy(object *loader.Object) (newest rocm.Version) {
	for _, names := range object.ELF.Requires {
		for _, name := range names {
			if number, ok := strings.CutPrefix(name, glibcPrefix); ok {
				if v, err := rocm.ParseVersion(number); err == nil && v.Compare(newest) > 0 {
					newest = rocm.Version{Major: v.Major, Minor: v.Minor}
				}
			}
		}
	}
	return newest
}

func (f *facts) installForGlibc() string {
	fix := f.installWhere(func(r manifest.Release) bool {
		return slices.ContainsFunc(f.manifest.Builds(r),
			f.distro.CanRun)
	}, "releases built for this glibc")
	if fix == "" {
		return "# use a newer distro, or a container of one"
	}
	return fix
}

func checkReleaseGlibc(f *facts) []Finding {
	if !f.judgedByManifest() {
		return nil
	}
	builds := f.builds()
	if len(builds) == 0 || f.distro.Glibc.IsZero() || slices.ContainsFunc(builds, f.distro.CanRun) {
		return nil
	}
	oldest := slices.MinFunc(builds, func(a, b manifest.Build) int { return a.Glibc.Compare(b.Glibc) })
	return []Finding{{
		ID: hostIncompatible, Severity: Error, Fix: f.installForGlibc(),
		Summary: fmt.Sprintf("%s needs glibc %s, but the machine has %s", f.releaseName(), oldest.Glibc.Series(),
			f.distro.Glibc.Series()),
		Evidence: fmt.Sprintf("its build for %s needs the oldest glibc", oldest.Platform),
	}}
}

func checkExecutableStack(f *facts) (findings []Finding) {
	const tunable = "glibc.rtld.execstack=2"
	if f.distro.Glibc.IsZero() || !f.hardware.Behaves("glibc-refuses-execstack", f.distro.Glibc) ||
		strings.Contains(f.env["GLIBC_TUNABLES"], tunable) {
		return nil
	}
	for _, l := range f.loads {
		for _, object := range l.objects {
			isProgram := l.objects[0].ELF.Interpreter != "" && !strings.Contains(l.objects[0].Name, ".so")
			opened := !isProgram && l.imported ||
				slices.ContainsFunc(object.Chain(), func(link *loader.Object) bool { return link.Opened })
			if !object.ELF.ExecutableStack || isProgram && (!opened || l.objects[0].ELF.ExecutableStack) {
				continue
			}
			finding := Finding{
				ID: hostIncompatible, Severity: errorIf(opened && l.severity == Error),
				Evidence: object.Path + " has an executable PT_GNU_STACK, or none",
				Summary: fmt.Sprintf("%s asks for an executable stack, so glibc %s will not dlopen it",
					filepath.Base(object.RealPath), f.distro.Glibc.Series()),
				Fix: "export GLIBC_TUNABLES=" + tunable,
			}
			if !f.rocm.isUnpacked() || !f.rocm.holds(object.Location) {
				finding.Fix = lines("patchelf --clear-execstack "+quote(object.Path), "# or: "+finding.Fix)
			}
			findings = append(findings, finding)
		}
	}
	return findings
}
