package doctor

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"rocmup/machine/host"
	"rocmup/rocm"
)

var (
	// From 4.1 on, AMD ends a package's version with the release: 1.0.0.50400-72 is of 5.4.
	releaseInVersion = regexp.MustCompile(`\.(\d{1,2})(\d\d)\d\d-`)
	// These have the release as their whole version.
	metapackage = regexp.MustCompile(`^rocm(-(dev|libs|utils|dkms|core))?$`)
	rocmPackage = regexp.MustCompile(
		`^(rocm|roc(blas|fft|rand|sparse|solver|prim|thrust|profiler|tracer)|hip(-|cc|blas|fft|rand|sparse|solver|cub)|hsa|comgr|miopen|rccl)`)
	// A package with the release in its name is meant to stand beside others.
	sideBySide = regexp.MustCompile(`\d+\.\d+`)
	// Distros use these names too.
	sharedPackages = []string{"rocminfo", "hipcc", "rocm-cmake", "rocm-device-libs", "rocm-smi"}
)

const distroOrigin = "the distro"

// originOfPackage names the release that a package of ROCm's is from, or nothing.
func originOfPackage(p host.DpkgPackage) string {
	if !rocmPackage.MatchString(p.Name) || sideBySide.MatchString(p.Name) {
		return ""
	}
	if match := releaseInVersion.FindStringSubmatch(p.Version); match != nil {
		minor, _ := strconv.Atoi(match[2]) // Two digits.
		return fmt.Sprintf("%s.%d", match[1], minor)
	}
	v, err := rocm.ParseVersion(p.Version)
	switch {
	case err != nil:
		return ""
	case metapackage.MatchString(p.Name):
		return v.Series()
	case slices.Contains(sharedPackages, p.Name) && v.Major >= 5:
		return distroOrigin // AMD numbers these from 0 or 1.
	}
	return ""
}

func checkPackages(f *facts) []Finding {
	origins := map[string][]string{}
	for _, p := range f.packages {
		if origin := originOfPackage(p); origin != "" {
			origins[origin] = append(origins[origin], p.Name)
		}
	}
	if len(origins) < 2 {
		return nil
	}
	names := slices.Sorted(maps.Keys(origins))
	finding := Finding{
		ID: mixedInstalls, Severity: Warning,
		Summary: "the system's ROCm packages come from " + strings.Join(names, " and from "),
	}
	var all []string
	for _, origin := range names {
		finding.Evidence = lines(finding.Evidence, fmt.Sprintf("from %s: %s", origin, strings.Join(origins[origin], " ")))
		for _, name := range origins[origin] {
			all = append(all, quote(name))
		}
	}
	finding.Fix = lines(f.remedy("upgrade", strings.Join(all, " ")), "# or remove them, and: rocmup install")
	return []Finding{finding}
}

// amdRepository finds the release in the address of one of AMD's repositories, or of a mirror of one.
var amdRepository = regexp.MustCompile(
	`(?:radeon\.com|/rocm)/(?:.*/)?(?:apt|yum|zyp|(?:rh)?el\d+|centos\d+)/(?:\.?[a-z]*_)?(\d+(?:\.\d+)*|latest|debian|rpm|zypper)(?:/|$)`)

// sharedRepository matches those that hold the amdrocm-* packages of many releases.
var sharedRepository = regexp.MustCompile(`amd\.com/rocm/((?:core/)?packages[\w-]*)`)

// repository is an enabled source of the system's package manager.
type repository struct {
	file, url string
	// id is dnf's, and the rest is apt's.
	id, lostKeyring string
	suite           string
	components      []string
}

var amdServer = regexp.MustCompile(`//[^/]*\b(radeon|amd)\.com(/|$)`)

func (r repository) isAMD() bool { return amdServer.MatchString(r.url) || r.release() != "" }

// release names what one of AMD's ROCm repositories holds. It is empty for any other source.
func (r repository) release() string {
	// The driver's repositories, under amdgpu/ and graphics/, are numbered differently.
	if match := amdRepository.FindStringSubmatch(r.url); match != nil && !strings.Contains(r.url, "/amdgpu/") &&
		!strings.Contains(r.url, "/graphics/") {
		return match[1]
	}
	if match := sharedRepository.FindStringSubmatch(r.url); match != nil {
		return match[1]
	}
	return ""
}

func checkRepositories(f *facts) (findings []Finding) {
	var releases, evidence, edits []string
	for _, r := range filter(f.repositories, func(r repository) bool { return r.release() != "" }) {
		releases, evidence, edits = appendNew(releases, r.release()), appendNew(evidence,
			r.file+": "+r.url), appendNew(edits, quote(r.file))
	}
	if len(releases) > 1 {
		findings = append(findings, Finding{
			ID: mixedRepositories, Severity: Warning, Evidence: lines(evidence...),
			Summary: "the package manager has several ROCm repositories: " + strings.Join(releases, ", "),
			Fix:     fmt.Sprintf("sudoedit %s  # keep one release; rocmup needs none of them", strings.Join(edits, " ")),
		})
	}
	// Only a distro that has packages with AMD's names has this remedy.
	if pin := f.remedy("pin-amd", ""); slices.ContainsFunc(evidence, amdRepository.MatchString) && pin != "" && !f.amdPinned {
		findings = append(findings, Finding{
			ID: mixedRepositories, Severity: Warning,
			Summary: "apt prefers the distro's ROCm packages to AMD's of the same names",
			Evidence: lines(evidence[0],
				"nothing in /etc/apt/preferences.d pins it; both have names such as rocminfo and rocm-cmake"),
			Fix: pin,
		})
	}
	return findings
}
