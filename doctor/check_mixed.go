package doctor

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"rocmup/machine/host"
	"rocmup/machine/loader"
	"rocmup/rocm"
)

// knownCommands are those whose answers people compare.
var knownCommands = []string{"clinfo", "rocminfo", "hipcc", "hipconfig", "rocm-smi"}

// originOf names the installation that a library belongs to, by its directory.
func (f *facts) originOf(file loader.Location) string {
	dir := filepath.Dir(file.RealPath)
	switch {
	case f.rocm.holds(file):
		return f.rocm.Prefix
	case host.IsDefaultLibraryDir(dir):
		return distroPrefix
	case strings.HasPrefix(dir, "/opt/"):
		return filepath.Join("/opt", strings.Split(dir, "/")[2])
	}
	return dir
}

func (f *facts) originOfDir(dir string) string {
	named := f.paths[dir]
	return f.originOf(loader.Location{Path: dir + "/x", RealPath: named.RealPath + "/x", Local: named.Local})
}

func checkLoadedTogether(f *facts) (findings []Finding) {
	for _, l := range filter(f.loads, func(l load) bool { return !l.bundlesROCm }) {
		rocm := filter(l.objects, func(object *loader.Object) bool { return f.isROCmLibrary(object.Name) })
		if l.component != "" && len(l.objects) > 0 {
			rocm = slices.Insert(rocm, 0, l.objects[0])
		}
		if finding, found := f.shadowedCopy(l, rocm); found {
			findings = append(findings, finding)
		} else if i := slices.IndexFunc(rocm, func(object *loader.Object) bool {
			return f.originOf(object.Location) != f.originOf(rocm[0].Location)
		}); i >= 0 {
			findings = append(findings, f.mixture(rocm[0].Location, rocm[i].Location, chain(rocm[i])))
		} else if len(rocm) > 0 && f.rocm != nil && !f.rocm.isSystem() && !f.ownLibraryPath &&
			!f.rocm.holds(rocm[0].Location) {
			findings = append(findings, Finding{
				ID: mixedInstalls, Severity: Warning,
				Summary:  fmt.Sprintf("the application bundles a ROCm, and uses it instead of %s", f.releaseName()),
				Evidence: chain(rocm[0]), Fix: useBundledROCmFix,
			})
		}
	}
	if f.rocm != nil {
		for _, pair := range f.rocm.shadowed {
			findings = append(findings,
				f.mixture(pair[0], pair[1], fmt.Sprintf("the loader takes %s, not %s", pair[1].Path, pair[0].Path)))
		}
	}
	return findings
}

const useBundledROCmFix = "rocmup run system -- COMMAND  # or, to keep the toolchain's commands, set library_path = false in config.toml"

// shadowedCopy finds a library that an application brings, and that loses to the toolchain's.
func (f *facts) shadowedCopy(l load, rocm []*loader.Object) (Finding, bool) {
	if l.component != "" || f.rocm == nil || len(rocm) == 0 || f.rocm.holds(l.objects[0].Location) {
		return Finding{}, false
	}
	for _, object := range rocm {
		if copied, exists := l.bundled[object.Name]; exists && f.rocm.holds(object.Location) && !f.rocm.holds(copied) {
			return Finding{
				ID: mixedInstalls, Severity: Warning,
				Summary: fmt.Sprintf("%s of %s is loaded instead of the copy that the application bundles", object.Name,
					f.releaseName()),
				Evidence: lines(chain(object), "the bundled copy is "+copied.Path), Fix: useBundledROCmFix,
			}, true
		}
	}
	return Finding{}, false
}

func (f *facts) mixture(one, other loader.Location, evidence string) Finding {
	finding := Finding{
		ID: mixedInstalls, Severity: Warning, Evidence: evidence, Fix: useBundledROCmFix,
		Summary: fmt.Sprintf("%s from %s would be loaded with the ROCm in %s", filepath.Base(other.Path),
			f.originOf(other), f.originOf(one)),
	}
	if !f.rocm.holds(one) {
		return finding
	}
	finding.Fix = f.installCommand() + "  # a toolchain from rocmup has all of its libraries"
	if path := f.rocm.libraries[filepath.Base(other.Path)]; path != "" {
		finding.Fix = searchFirst(filepath.Dir(path))
	} else if f.rocm.isUnpacked() {
		finding.Fix = f.restoreCommand()
	}
	if f.originOf(other) == distroPrefix && !f.rocm.isUnpacked() {
		finding.Fix = lines(finding.Fix, "# or: "+strings.TrimPrefix(f.remedy("remove-owner", quote(other.Path)), "# "))
	}
	return finding
}

// checkSearchPaths finds another release's directories behind the toolchain's, where they fill its gaps.
func checkSearchPaths(f *facts) (findings []Finding) {
	for _, variable := range []string{libraryPathVariable, "PATH"} {
		var seen string
		for _, dir := range f.applied.dirs(variable) {
			named := f.paths[dir]
			foreign := strings.HasPrefix(dir, "/opt/rocm") && !named.absent ||
				variable == libraryPathVariable && named.hasRuntime
			if !foreign || f.setByRocmup(dir) || f.rocm.holds(named.Location) || host.IsDefaultLibraryDir(dir) {
				continue
			}
			if f.rocm != nil {
				seen = f.rocm.Prefix
			}
			// Without an installation to compare with, only two numbered releases are surely two.
			if seen == "" || f.rocm == nil &&
				(versionInPath(seen) == versionInPath(dir) || versionInPath(seen).IsZero() || versionInPath(dir).IsZero()) {
				seen = dir
				continue
			}
			kept := filter(strings.Split(f.env[variable], ":"), func(entry string) bool {
				return entry != "" && f.originOfDir(filepath.Clean(entry)) != f.originOfDir(dir)
			})
			finding := Finding{
				ID: mixedInstalls, Severity: Warning,
				Summary:  fmt.Sprintf("%s also leads to another ROCm, in %s", variable, f.originOfDir(dir)),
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

func (f *facts) isShim(command loader.Location) bool {
	return filepath.Base(command.RealPath) == "rocmup-shim" || f.home.Dir != "" && within(command.Path, f.home.Shims())
}

func checkCommands(f *facts) (findings []Finding) {
	if f.rocm == nil {
		return nil
	}
	for _, name := range knownCommands {
		own, has := f.rocm.commands[name]
		found, onPath := f.commands[name]
		if !has || !onPath || f.isShim(found) || f.rocm.holds(found) || f.setByRocmup(found.Path) || f.rocm.launchedBy(found) {
			continue
		}
		finding := Finding{
			ID: mixedInstalls, Severity: Warning,
			Summary: fmt.Sprintf("the %s on PATH does not belong to %s, and may give different results", name,
				f.releaseName()),
			Evidence: fmt.Sprintf("PATH leads to %s, not to %s", found.Path, own.Path), Fix: `eval "$(rocmup env)"`,
		}
		if f.rocm.Name == rocm.System {
			finding.Fix = fmt.Sprintf(`export PATH=%s:"$PATH"`, quote(filepath.Dir(own.Path)))
		}
		findings = append(findings, finding)
	}
	return findings
}
