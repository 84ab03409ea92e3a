package doctor

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"rocmup/internal/host"
	"rocmup/internal/loader"
	"rocmup/internal/toolchain"
)

// knownCommands are those whose answers people compare.
var knownCommands = []string{"clinfo", "rocminfo", "hipcc", "hipconfig", "rocm-smi"}

// originOf names the installation that a library belongs to, by its directory.
func (f *facts) originOf(file loader.File) string {
	dir := filepath.Dir(file.Real().Path)
	switch {
	case f.rocm != nil && f.rocm.holds(file):
		return f.rocm.Prefix
	case host.IsDefaultLibraryDir(dir):
		return distroPrefix
	case strings.HasPrefix(dir, "/opt/"):
		return filepath.Join("/opt", strings.Split(dir, "/")[2])
	}
	return dir
}

func checkLoadedTogether(f *facts) (findings []Finding) {
	for _, l := range f.loads {
		own := filter(l.Objects, func(object *loader.Object) bool { return f.isROCmLibrary(object.Name) })
		if l.component != "" && len(l.Objects) > 0 {
			own = slices.Insert(own, 0, l.Objects[0])
		}
		if finding, found := f.shadowedCopy(l, own); found {
			findings = append(findings, finding)
		} else if i := slices.IndexFunc(own, func(object *loader.Object) bool { return f.originOf(object.File) != f.originOf(own[0].File) }); i >= 0 {
			findings = append(findings, f.mixture(own[0].File, own[i].File, chain(own[i])))
		} else if len(own) > 0 && f.rocm != nil && !f.rocm.isSystem() && !f.OwnLibraryPath && !f.rocm.holds(own[0].File) {
			findings = append(findings, Finding{
				ID: mixedInstalls, Severity: Warning, Summary: fmt.Sprintf("the application brings its own ROCm, which it uses in place of %s", f.releaseName()),
				Evidence: chain(own[0]), Fix: keepWheelApart,
			})
		}
	}
	return append(findings, f.shadowedSystemLibraries()...)
}

const keepWheelApart = "rocmup run system -- COMMAND  # or, to keep the toolchain's commands, set library_path = false in config.toml"

// shadowedCopy finds a library that an application brings, and that loses to the toolchain's.
func (f *facts) shadowedCopy(l load, own []*loader.Object) (Finding, bool) {
	if l.component != "" || f.rocm == nil || len(own) == 0 || f.rocm.holds(l.Objects[0].File) {
		return Finding{}, false
	}
	for _, object := range own {
		if copied := l.Objects[0].Join("..").Join(object.Name); f.rocm.holds(object.File) && copied.Exists() && !f.rocm.holds(copied) {
			return Finding{
				ID: mixedInstalls, Severity: Warning, Summary: fmt.Sprintf("%s of %s is loaded in place of the application's own copy", object.Name, f.releaseName()),
				Evidence: lines(chain(object), "its own is "+copied.Path), Fix: keepWheelApart,
			}, true
		}
	}
	return Finding{}, false
}

func (f *facts) mixture(one, other loader.File, evidence string) Finding {
	finding := Finding{
		ID: mixedInstalls, Severity: Warning, Evidence: evidence, Fix: keepWheelApart,
		Summary: fmt.Sprintf("%s from %s would be loaded with the ROCm in %s", filepath.Base(other.Path), f.originOf(other), f.originOf(one)),
	}
	if f.rocm == nil || !f.rocm.holds(one) {
		return finding
	}
	finding.Fix = f.installCommand() + "  # a whole toolchain takes nothing of ROCm from elsewhere"
	if own, found := f.unsearched(filepath.Base(other.Path)); found {
		finding.Fix = searchFirst(filepath.Dir(own.Path))
	} else if f.rocm.isUnpacked() {
		finding.Fix = f.restoreCommand()
	}
	if f.originOf(other) == distroPrefix && !f.rocm.isUnpacked() {
		finding.Fix = lines(finding.Fix, "# or: "+strings.TrimPrefix(f.remedy("remove-owner", quote(other.Path)), "# "))
	}
	return finding
}

// shadowedSystemLibraries finds the core libraries that a program without an RPATH would take from another installation.
func (f *facts) shadowedSystemLibraries() (findings []Finding) {
	if f.rocm == nil || !f.rocm.isSystem() {
		return nil
	}
	for _, own := range f.rocm.libraries() {
		name := filepath.Base(own.Path)
		if part, _ := f.hardware.PartOf(name); !part.Core || strings.HasSuffix(name, ".so") {
			continue
		}
		if taken := loader.New(f.Machine, f.libraryPath()).Open(nil, name); taken != nil && !f.rocm.holds(taken.File) {
			findings = append(findings, f.mixture(own, taken.File, fmt.Sprintf("the loader takes %s, not %s", taken.Path, own.Path)))
		}
	}
	return findings
}

// checkSearchPaths finds another release's directories behind the toolchain's, where they fill its gaps.
func checkSearchPaths(f *facts) (findings []Finding) {
	for _, variable := range []string{libraryPathVariable, "PATH"} {
		var seen string
		for _, dir := range f.applied.dirs(variable) {
			file := f.locate(dir)
			foreign := strings.HasPrefix(dir, "/opt/rocm") && !isAbsent(file) || variable == libraryPathVariable && len(file.Find("libhsa-runtime64.so*")) > 0
			if !foreign || f.setByRocmup(dir) || f.rocm != nil && f.rocm.holds(file) || host.IsDefaultLibraryDir(dir) {
				continue
			}
			if f.rocm != nil {
				seen = f.rocm.Prefix
			}
			// Without an installation to compare with, only two numbered releases are surely two.
			if seen == "" || f.rocm == nil && (versionInPath(seen) == versionInPath(dir) || versionInPath(seen).IsZero() || versionInPath(dir).IsZero()) {
				seen = dir
				continue
			}
			kept := filter(strings.Split(f.env[variable], ":"), func(entry string) bool {
				return entry != "" && f.originOf(f.locate(entry+"/x")) != f.originOf(file.Join("x"))
			})
			finding := Finding{
				ID: mixedInstalls, Severity: Warning, Summary: fmt.Sprintf("%s also leads to another ROCm, in %s", variable, f.originOf(file.Join("x"))),
				Evidence: fmt.Sprintf("it has %s, and the ROCm in use is %s", dir, seen), Fix: "unset " + variable,
			}
			if len(kept) > 0 {
				finding.Fix = fmt.Sprintf("export %s=%s", variable, quote(strings.Join(kept, ":")))
			}
			findings = append(findings, finding)
		}
	}
	return findings
}

// lookPath finds a command as the user's shell would.
func (f *facts) lookPath(name string) (loader.File, bool) {
	dirs := f.env.dirs("PATH")
	if _, set := f.env["PATH"]; !set {
		dirs = []string{"/usr/local/bin", "/usr/bin", "/bin"}
	}
	for _, dir := range dirs {
		if file := f.locate(dir).Join(name); file.Exists() {
			return file, true
		}
	}
	return loader.File{}, false
}

func (f *facts) isShim(command loader.File) bool {
	return filepath.Base(command.Real().Path) == "rocmup-shim" || f.Installed.Home.Dir != "" && within(command.Path, f.Installed.Home.Shims())
}

func checkCommands(f *facts) (findings []Finding) {
	if f.rocm == nil {
		return nil
	}
	for _, name := range knownCommands {
		own, has := f.rocm.command(name)
		found, onPath := f.lookPath(name)
		if !has || !onPath || f.isShim(found) || f.rocm.holds(found) || f.setByRocmup(found.Path) {
			continue
		}
		finding := Finding{
			ID: mixedInstalls, Severity: Warning, Summary: fmt.Sprintf("the %s on PATH is not that of %s, and may answer differently", name, f.releaseName()),
			Evidence: fmt.Sprintf("PATH leads to %s, not to %s", found.Path, own.Path), Fix: `eval "$(rocmup env)"`,
		}
		if f.rocm.Name == toolchain.System {
			finding.Fix = fmt.Sprintf(`export PATH=%s:"$PATH"`, quote(filepath.Dir(own.Path)))
		}
		findings = append(findings, finding)
	}
	return findings
}
