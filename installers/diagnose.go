package installers

import (
	"errors"
	"strings"

	"rocmup/doctor"
	"rocmup/internal/toolchain"
	"rocmup/manifest"
)

// warnOfHardware tells, before any download, of GPUs that the release cannot serve.
func (in *Installer) warnOfHardware(build manifest.Build) {
	for _, finding := range doctor.CheckHardware(in.options.Machine, in.options.Manifest, build.Release.Version) {
		in.say("%s", finding)
	}
}

// checkStaged refuses the tree in dir if it would not work, and returns the libraries that it takes from the host.
func (in *Installer) checkStaged(t toolchain.Toolchain, dir string) (hostLibraries []string, _ error) {
	// The staged directory will not last, so findings name the prefix that it would have had.
	prefix := t.Prefix
	t.Prefix = dir
	findings, hostLibraries := doctor.CheckStaged(in.options.Machine, in.options.Manifest, t)
	var lines []string
	for _, finding := range findings {
		lines = append(lines, strings.ReplaceAll(finding.String(), dir, prefix))
	}
	if len(doctor.Errors(findings)) > 0 {
		return nil, errors.New("it would not work on this machine, so nothing was changed\n" + strings.Join(lines, "\n"))
	}
	for _, line := range lines {
		in.say("%s", line)
	}
	return hostLibraries, nil
}
