package doctor

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"rocmup/machine/host"
	"rocmup/manifest"
	"rocmup/rocm"
)

// neededRepository is an entry of applications.toml: a repository that the dependencies of AMD's packages are in.
type neededRepository struct {
	Name  string            `toml:"name"`
	Hosts manifest.Patterns `toml:"hosts"`
	IDs   manifest.Patterns `toml:"ids"`
	Fix   string            `toml:"fix"`
}

// checkSources finds the sources of AMD's on which the package manager's update fails.
func checkSources(f *facts) (findings []Finding) {
	for _, r := range filter(f.repositories, repository.isAMD) {
		failure, failed := first(filter(f.failedSources, r.isNamedBy))
		finding := Finding{
			ID: packageManager, Severity: Warning, Fix: f.disableSourceFix(r), fromText: failed,
			Evidence: strings.TrimSpace(fmt.Sprintf("%s: %s %s", r.file, r.url, r.suite)),
		}
		suites := f.suitesOf(r.release())
		switch {
		case r.suite == "" && !failed:
			continue
		case r.suite != "" && !amdRepositoryPath.MatchString(r.url):
			finding.Summary = "an apt source names a place on AMD's server that is no repository, so apt update fails"
		case r.suite != "" && suites != nil && !slices.Contains(suites, r.suite) && !strings.HasSuffix(r.suite, "/"):
			finding.Summary = fmt.Sprintf("AMD has no ROCm %s for %s, so apt update fails", r.release(), r.suite)
			finding.Evidence = lines(finding.Evidence, "it has that release for: "+strings.Join(suites, ", "))
		case r.lostKeyring != "":
			finding.Summary = "the keyring of an apt source of AMD's does not exist, so apt update fails"
			finding.Evidence = lines(finding.Evidence, "there is no "+r.lostKeyring)
		case failed:
			finding.Summary = "the package manager stops at a source of AMD's that it cannot read or verify"
			finding.Evidence = lines(finding.Evidence, "the text says: "+failure.quoted)
		default:
			continue
		}
		findings = append(findings, finding)
	}
	return findings
}

// isNamedBy reports whether the address in an error belongs to the source.
func (r repository) isNamedBy(s sighting) bool {
	base, _, hasVariable := strings.Cut(r.url, "$")
	rest, found := strings.CutPrefix(s.subject, strings.TrimSuffix(base, "/"))
	rest = strings.TrimPrefix(rest, "/")
	return found && (hasVariable || rest == "" || strings.HasPrefix(rest, "dists/") || strings.HasPrefix(rest, "repodata/"))
}

func (f *facts) disableSourceFix(r repository) string {
	shared := slices.ContainsFunc(f.repositories, func(other repository) bool {
		return other.file == r.file && other.url != r.url
	})
	switch {
	case shared && r.id != "":
		return fmt.Sprintf("sudoedit %s  # set enabled=0 under [%s]", quote(r.file), quote(r.id))
	case shared:
		return fmt.Sprintf("sudoedit %s  # remove that source", quote(r.file))
	}
	return fmt.Sprintf("sudo mv %s %s  # rocmup needs none of AMD's sources", quote(r.file), quote(r.file+".disabled"))
}

// amdRepositoryPath is at least two levels deep, as in /rocm/apt/7.2 and /amdgpu/31.70/ubuntu.
var amdRepositoryPath = regexp.MustCompile(`//[^/]+/[^/]+/[^/]+`)

// suitesOf lists the apt suites in which the manifest knows one of AMD's releases.
func (f *facts) suitesOf(name string) (suites []string) {
	v, err := rocm.ParseVersion(name)
	i := slices.IndexFunc(f.manifest.Releases, func(r manifest.Release) bool { return r.Version == v && !r.Inferred })
	if err != nil || i < 0 {
		return nil
	}
	for _, build := range f.manifest.Builds(f.manifest.Releases[i]) {
		if build.Source == rocm.AMD && build.Format == manifest.Deb {
			suites = appendNew(suites, build.Platform)
		}
	}
	return suites
}

// otherSources are those that are not AMD's.
func (f *facts) otherSources() []repository {
	return filter(f.repositories, func(r repository) bool { return !r.isAMD() })
}

// checkDependencySources finds a repository that AMD's packages depend on and that is not enabled. That matters only
// while they are being installed.
func checkDependencySources(f *facts) (findings []Finding) {
	amd, found := first(filter(f.repositories, repository.isAMD))
	others := f.otherSources()
	if !found || len(others) == 0 || f.rocm != nil && !f.aboutPackages {
		return nil
	}
	for _, needed := range loadCatalogue().Repositories {
		enabled := slices.ContainsFunc(others, func(r repository) bool {
			return needed.IDs.Match(r.id) || needed.IDs.Match(r.suite) || slices.ContainsFunc(r.components, needed.IDs.Match)
		})
		if !needed.Hosts.Match(f.distro.Name()) || enabled {
			continue
		}
		finding := Finding{
			ID: packageManager, Severity: Info, Evidence: fmt.Sprintf("%s enables %s", amd.file, amd.url), Fix: needed.Fix,
			Summary: fmt.Sprintf("AMD's packages depend on some in %s, which is not enabled", needed.Name),
		}
		if f.aboutPackages {
			finding.Severity = Warning
		}
		findings = append(findings, finding)
	}
	return findings
}

var enterpriseLinux = regexp.MustCompile(`/(?:(?:rh)?el|centos)(\d+)/`)

// foreignPlatform names the distro release that a source is built for, if that is known and is not this machine's.
func (f *facts) foreignPlatform(r repository) string {
	if match := enterpriseLinux.FindStringSubmatch(r.url); match != nil {
		if match[1] == f.distro.Release.Version {
			return ""
		}
		return "Enterprise Linux " + match[1]
	}
	isSuite := func(release manifest.DistroRelease) bool { return release.Codename == r.suite }
	hasSuite := func(d manifest.Distro) bool { return slices.ContainsFunc(d.Releases, isSuite) }
	if isSuite(f.distro.Release) || !slices.ContainsFunc(f.manifest.Distros, hasSuite) {
		return ""
	}
	return r.suite
}

// checkSourcePlatform finds a source of AMD's that is for another distro or release. Some of those install, so it is
// reported only when a dependency has failed.
func checkSourcePlatform(f *facts) (findings []Finding) {
	if !f.aboutPackages || f.distro.Distro.Name == "" {
		return nil
	}
	for _, r := range filter(f.repositories, func(r repository) bool { return r.release() != "" }) {
		if platform := f.foreignPlatform(r); platform != "" {
			findings = append(findings, Finding{
				ID: packageManager, Severity: Warning, Evidence: strings.TrimSpace(r.file + ": " + r.url + " " + r.suite),
				Summary: fmt.Sprintf("the packages of AMD's source are built for %s, and this is %s", platform,
					f.distro.Name()),
				Fix: lines("rocmup install  # finds the libraries that this distro lacks",
					"# or give the source the name of this release, if AMD builds for it"),
			})
		}
	}
	return findings
}

// checkDistroPackages finds the distro's packages that keep AMD's out: their versions are higher, and apt does not
// downgrade.
func checkDistroPackages(f *facts) []Finding {
	theirs := filter(f.packages, func(p host.DpkgPackage) bool { return originOfPackage(p) == distroOrigin })
	if !f.aboutPackages || len(theirs) == 0 || !slices.ContainsFunc(f.repositories, repository.isAMD) {
		return nil
	}
	names := strings.Join(mapped(theirs, func(p host.DpkgPackage) string { return quote(p.Name) }), " ")
	return []Finding{{
		ID: mixedRepositories, Severity: Warning, Evidence: "installed from the distro: " + names,
		Summary: "the distro's ROCm packages have higher versions than AMD's of the same names, so apt keeps them",
		Fix:     f.remedy("remove", names),
	}}
}

// checkUnfinishedPackages finds what makes every later run of the package manager fail, even while the GPU works.
func checkUnfinishedPackages(f *facts) (findings []Finding) {
	var dkms bool
	for _, p := range f.packages {
		if p.Configured || !rocmPackage.MatchString(p.Name) && !strings.HasPrefix(p.Name, "amdgpu") {
			continue
		}
		if dkms = dkms || p.Name == f.dkmsPackage(); !dkms {
			findings = append(findings, Finding{
				ID: packageManager, Severity: Warning, Summary: "the installation of ROCm's packages did not finish",
				Evidence: p.Name + " is not configured", Fix: f.remedy("finish", ""),
			})
		}
	}
	if !dkms && (f.driver.FailedBuild == "" || f.driver.Version != "") || len(f.reachable) == 0 {
		return findings // Without a working driver, checkDriver reports the build.
	}
	kernel, otherwise := "kernel "+f.driver.Kernel, "# or boot an earlier kernel, for which it builds"
	if f.driver.Version != "" {
		kernel, otherwise = "one of the installed kernels", "# or remove the kernel that `dkms status` does not list"
	}
	finding := Finding{
		ID: packageManager, Severity: Warning, Fix: lines(f.removeDKMSFix(), otherwise),
		Summary:  fmt.Sprintf("%s did not build for %s; the GPU works with the driver that is loaded", f.dkmsPackage(), kernel),
		Evidence: f.dkmsPackage() + " is half-configured, so apt fails until that is mended",
	}
	if !dkms {
		finding.Evidence = f.driver.FailedBuild + " has no module for this kernel"
	}
	return []Finding{finding}
}
