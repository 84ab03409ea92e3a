package doctor

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"rocmup/internal/plain"
	"rocmup/machine/host"
	"rocmup/manifest"
	"rocmup/rocm"
)

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// quote makes text one word of a fix, on one line, in which nothing looks like a comment.
func quote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.NewReplacer("'", `'\''`, "\n", `\n`, "#", `'\#'`).Replace(plain.Text(text)) + "'"
}

// remedy is a fix from the manifest for this distro, or nothing.
func (f *facts) remedy(name manifest.RemedyName, subject string) string {
	source := f.distroSource()
	return strings.NewReplacer(
		"{sources}", quote(cmp.Or(source.file, "/etc/apt/sources.list")), "{server}", quote(cmp.Or(source.url, "SERVER")),
	).Replace(f.hardware.Remedy(name, f.distro, subject))
}

// installCommand installs the release that is examined, as far as that is known.
func (f *facts) installCommand() string {
	switch {
	case f.rocm.isUnpacked():
		return "rocmup install " + quote(f.rocm.Name)
	case f.release.IsZero():
		return "rocmup install"
	}
	return "rocmup install " + f.release.Series()
}

// restoreCommand gets a whole tree in place of a damaged one.
func (f *facts) restoreCommand() string {
	if f.rocm.isUnpacked() && !f.rocm.staged {
		return fmt.Sprintf("rocmup verify %s --repair", quote(f.rocm.Name))
	}
	return f.installCommand()
}

// addCommand gets a component that is absent.
func (f *facts) addCommand(component rocm.Component) string {
	if f.rocm.isUnpacked() && slices.Contains(f.rocm.Components, component) && !f.rocm.staged {
		return f.restoreCommand()
	}
	return fmt.Sprintf("%s --with %s", f.installCommand(), component)
}

// hostLibraryFix gets a library that is not ROCm's.
func (f *facts) hostLibraryFix(soname string) string {
	if retired := f.remedy(manifest.RemedyName(soname), f.restoreCommand()); retired != "" &&
		strings.Contains(soname, ".so") {
		return retired
	}
	entry, _ := f.manifest.HostPackage(soname, f.distro.Distro.Format)
	fix := cmp.Or(f.distro.CommandFor(entry), f.remedy("library", quote(soname)))
	if f.rocm.isUnpacked() && !f.rocm.staged && !entry.HostOnly && f.distro.Distro.Format != "" {
		return lines(fix, withoutRoot+f.restoreCommand())
	}
	return fix
}

// installWhere names the newest release that passes a test, and the range of those that do.
func (f *facts) installWhere(suits func(manifest.Release) bool, what string) string {
	var runs [][2]rocm.Version
	joined := false
	for _, release := range filter(f.manifest.Releases, func(r manifest.Release) bool { return !r.Inferred }) {
		switch {
		case !suits(release):
			joined = false
		case joined:
			runs[len(runs)-1][1] = release.Version
		default:
			runs, joined = append(runs, [2]rocm.Version{release.Version, release.Version}), true
		}
	}
	if len(runs) == 0 {
		return ""
	}
	var ranges []string
	for _, run := range runs {
		ranges = append(ranges, strings.Join(slices.Compact([]string{run[0].Series(), run[1].Series()}), " to "))
	}
	return fmt.Sprintf("rocmup install %s  # %s: %s", runs[len(runs)-1][1].Series(), what, strings.Join(ranges, ", "))
}

// installFor names the releases that serve a GPU as it is, else those that do with an override.
func (f *facts) installFor(g gpu) string {
	if g.spec.Works.IsZero() {
		return f.installWhere(func(r manifest.Release) bool {
			return g.spec.DrivenBy(r.Version) &&
				g.spec.StandIns(r.Version) != nil
		}, "releases in which an override helps")
	}
	return f.installWhere(func(r manifest.Release) bool { return g.spec.WorksWith(r.Version) },
		"releases for "+string(g.spec.Target))
}

// nextCommands is for a machine that has a GPU and no ROCm yet, not even inside an application.
func (f *facts) nextCommands() string {
	targets := f.hardware.Targets(mapped(f.gpus, func(g gpu) host.GPU { return g.GPU }))
	if f.rocm != nil || !f.release.IsZero() || len(f.loads)+len(f.python.frameworks) > 0 || len(targets) == 0 {
		return ""
	}
	release, reason := f.manifest.Recommend(f.distro, targets)
	if release.Version.IsZero() {
		return "rocmup list --available  # " + reason
	}
	return lines(fmt.Sprintf("rocmup install %s --gpu auto  # %s", release.Version.Series(), reason),
		"rocmup doctor  # runs a test kernel on the GPU", f.nextWheels())
}

// commented turns an alternative fix into comments, so that pasting the whole runs only the first.
func commented(fix string) string {
	if fix == "" {
		return ""
	}
	return "#   " + strings.ReplaceAll(strings.ReplaceAll(fix, "  # ", " # "), "\n", "\n#   ")
}
