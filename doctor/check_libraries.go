package doctor

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"rocmup/machine/host"
	"rocmup/machine/loader"
	"rocmup/manifest"
)

func checkLibraries(f *facts) (findings []Finding) {
	for _, l := range f.loads {
		for _, problem := range l.problems {
			finding, found := f.diagnose(problem)
			if found {
				finding.Severity, finding.breaks = l.severity, l.component != "" && l.severity == Error
				if problem.Found.Path == "" {
					finding.MissingLibrary, finding.NeededBy = problem.Library, problem.Library
					if needers := problem.NeededBy.Chain(); len(needers) > 0 {
						finding.NeededBy = needers[0].Path
					}
				}
				findings = append(findings, finding)
			}
		}
	}
	return findings
}

// chain shows how the loader came to an object, one step on each line.
func chain(object *loader.Object) string {
	var steps []string
	for _, link := range object.Chain() {
		steps = append(steps, step(link.Parent, link.Opened, link.Path))
	}
	return lines(steps...)
}

func step(parent *loader.Object, opened bool, what string) string {
	switch {
	case parent == nil:
		return what
	case opened:
		return "-> opens " + what
	}
	return "-> needs " + what
}

// diagnose is false where a recorded machine does not say enough.
func (f *facts) diagnose(p loader.Problem) (Finding, bool) {
	finding := Finding{ID: missingLibrary}
	trail := func(outcome string) string { return lines(chain(p.NeededBy), step(p.NeededBy, p.Opened, outcome)) }
	switch {
	case p.Damaged != nil:
		finding.Summary = filepath.Base(p.Library) + " is damaged"
		finding.Evidence = trail(p.Found.Path + ": it is truncated or corrupt")
		if finding.Fix = f.restoreCommand(); !f.rocm.holds(p.Found) {
			finding.Fix = "# reinstall the package that has " + quote(p.Found.Path)
		}
		return finding, true
	case p.Versions != nil:
		lacking := filter(p.Versions, func(name string) bool {
			return !strings.HasPrefix(name, glibcPrefix) || f.distro.Glibc.IsZero()
		})
		finding.Summary = fmt.Sprintf("%s is too old for %s: it lacks %s", p.Library, p.NeededBy.Name,
			strings.Join(lacking, ", "))
		finding.Evidence, finding.Fix = trail(p.Found.Path+", which lacks "+strings.Join(lacking, ", ")), f.newerLibraryFix(p)
		return finding, len(lacking) > 0 // checkGlibc has the rest.
	}
	finding.Summary, finding.Evidence = p.Library+" is not found", trail(p.Library+": not found")
	if p.NeededBy != nil {
		finding.Summary = fmt.Sprintf("%s needs %s, which is not found", filepath.Base(p.NeededBy.Name), p.Library)
	}
	if f.rocm != nil && f.rocm.libraries[p.Library] != "" {
		path := f.rocm.libraries[p.Library]
		finding.Summary = fmt.Sprintf("%s is installed, but the loader does not search its directory", p.Library)
		finding.Evidence, finding.Fix = lines(finding.Evidence, "it is "+path), searchFirst(filepath.Dir(path))
		return finding, true
	}
	if part, ours := f.hardware.PartOf(p.Library); ours {
		return f.diagnoseROCmLibrary(finding, part, p.Library)
	}
	finding.Fix = f.hostLibraryFix(p.Library)
	// A tree made by hand without the whole C library says nothing of those that always come with one.
	entry, _ := f.manifest.HostPackage(p.Library, "")
	return finding, f.known.libraries && (!entry.HostOnly || f.known.baseLibraries)
}

// diagnoseROCmLibrary explains a library of ROCm's that is nowhere in the tree.
func (f *facts) diagnoseROCmLibrary(finding Finding, part manifest.Part, soname string) (Finding, bool) {
	other, found := f.elsewhere[soname]
	switch {
	case found && other.toolchain != "":
		finding.Evidence = lines(finding.Evidence, fmt.Sprintf("the toolchain %s has it", other.toolchain))
		finding.Fix = fmt.Sprintf("rocmup run %s -- COMMAND  # or, to switch: rocmup use %[1]s", quote(other.toolchain))
	case found:
		finding.Evidence, finding.Fix = lines(finding.Evidence, "it is in "+other.dir), searchFirst(other.dir)
	case f.rocm == nil && (f.judgedByManifest() || !f.known.libraries):
		return finding, false
	case f.rocm == nil && part.Core:
		finding.Evidence = lines(finding.Evidence, "no ROCm is installed")
		finding.Fix = cmp.Or(f.installHaving(part, soname), f.installCommand())
	case !f.rocm.has(part.Component) || part.Libraries.Match(soname) && len(f.rocm.parts[part.Component].libraries) == 0:
		return f.absent(part.Component, "", finding.Evidence), true
	default:
		file, _ := f.rocm.parts[part.Component].main()
		finding.Evidence = lines(finding.Evidence,
			fmt.Sprintf("%s has %s instead", f.releaseName(), filepath.Base(file.RealPath)))
		finding.Fix = f.otherReleaseFix(part, soname)
		if strings.HasSuffix(soname, ".so") && part.Libraries.Match(soname) {
			finding.Summary = fmt.Sprintf("%s is not found, because %s has only its versioned name", soname, f.releaseName())
			finding.Fix = f.reachLibraryFix(soname)
		}
	}
	return finding, true
}

// installHaving names the releases that have a soname, or nothing if the manifest does not know it.
func (f *facts) installHaving(part manifest.Part, soname string) string {
	releases, known := part.Sonames[soname]
	targets := f.hardware.Targets(mapped(f.gpus, func(g gpu) host.GPU { return g.GPU }))
	return f.installWhere(func(r manifest.Release) bool {
		return known && releases.Matches(r.Version) && f.hardware.Suits(r.Version, targets...)
	}, "releases that have "+soname)
}

func (f *facts) otherReleaseFix(part manifest.Part, soname string) string {
	if part.Sonames[soname].Matches(f.release) && !part.Sonames[soname].IsZero() {
		return f.restoreCommand()
	}
	install := cmp.Or(f.installHaving(part, soname), "rocmup list --available")
	return lines("# the program was built for another release. Get its build for "+f.releaseName()+", or:", install)
}

// reachLibraryFix lets a program open one of the installation's libraries by its name without a version.
func (f *facts) reachLibraryFix(name string) string {
	part, _ := f.hardware.PartOf(name)
	library, _ := first(f.rocm.parts[part.Component].libraries)
	if filepath.Base(library.Path) == name {
		return searchFirst(filepath.Dir(library.Path))
	}
	const dir = `"$HOME/.local/lib/rocm-links"`
	return lines(fmt.Sprintf("mkdir -p %s && ln -sf %s %[1]s/%[3]s", dir, quote(library.Path), quote(name)),
		"export LD_LIBRARY_PATH="+dir+`"${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"`)
}

func searchFirst(dir string) string {
	return fmt.Sprintf(`export LD_LIBRARY_PATH=%s"${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"`, quote(dir))
}

func (f *facts) newerLibraryFix(p loader.Problem) string {
	dir := filepath.Dir(p.Found.Path)
	switch {
	case slices.ContainsFunc(f.env.dirs("CONDA_PREFIX"), func(prefix string) bool { return within(dir, prefix) }) &&
		strings.HasPrefix(p.Library, "libstdc++"):
		return "conda install -c conda-forge libstdcxx-ng"
	case f.isROCmLibrary(p.Library):
		return "rocmup list --available  # use the release that the program was built with, or a later one"
	case !host.IsDefaultLibraryDir(dir) && f.hostLibraries[p.Library] != "":
		return fmt.Sprintf("export LD_PRELOAD=%s  # the host's copy; or update the one in %s",
			quote(f.hostLibraries[p.Library]), quote(dir))
	}
	return "rocmup list --available  # take a release that was built for this distro, or get a newer " + quote(p.Library)
}
