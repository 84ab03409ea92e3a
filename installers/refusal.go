package installers

import (
	"fmt"
	"runtime"
	"slices"
	"strings"

	"rocmup/internal/plain"
	"rocmup/internal/toolchain"
	"rocmup/internal/version"
	"rocmup/manifest"
)

// checkMachine refuses a machine that can run no build at all.
func (in *Installer) checkMachine() error {
	machine := in.options.Machine
	switch {
	case machine.IsLocal() && runtime.GOARCH != "amd64":
		return fmt.Errorf("ROCm's builds are for x86-64, and this machine is %s\n\tto plan for another machine, use --sysroot", runtime.GOARCH)
	case in.host.Glibc.IsZero() && len(machine.Glob("/lib/ld-musl-*")) > 0:
		return fmt.Errorf("ROCm's builds need glibc, and %s has musl\n\tuse a container of a distro that has glibc", in.hostName())
	}
	return nil
}

func (in *Installer) glibcTooOld(build manifest.Build) error {
	refusal := fmt.Sprintf("%s needs glibc %s, and this machine has %s", describe(build), build.Glibc.Series(), in.host.Glibc.Series())
	var runnable []manifest.Build
	for _, other := range in.offered(in.options.Manifest.Releases, "") {
		if in.host.CanRun(other) && !other.Release.Inferred {
			runnable = append(runnable, other)
		}
	}
	if len(runnable) == 0 {
		return fmt.Errorf("%s; it can run no build of ROCm\n\tuse a newer distro, or a container", refusal)
	}
	sameRelease := slices.DeleteFunc(slices.Clone(runnable), func(b manifest.Build) bool { return b.Release.Version != build.Release.Version })
	if len(sameRelease) > 0 {
		var platforms []string
		for _, other := range sameRelease {
			platforms = append(platforms, other.Platform)
		}
		return fmt.Errorf("%s; it can run the builds for %s\n\trun: rocmup install %s", refusal, plain.Join(platforms), build.Release.Version)
	}
	oldest, newest := runnable[0].Release.Version, runnable[len(runnable)-1].Release.Version
	return fmt.Errorf("%s; it can run builds from %s to %s\n\trun: rocmup install %s", refusal, oldest, newest, newest)
}

func (in *Installer) notOffered(spec version.Spec, from string) error {
	if from == "" {
		return fmt.Errorf("the manifest has no repository for ROCm %s\n\tadd one in a site manifest", spec)
	}
	var versions []string
	for _, build := range in.offered(in.options.Manifest.Releases, from) {
		versions = append(versions, build.Release.Version.String())
	}
	switch versions = slices.Compact(versions); {
	case len(versions) == 0:
		return fmt.Errorf("the source %q has no ROCm for %s\n\tleave out --from, or run: rocmup list --available", from, in.hostName())
	case len(versions) > 4:
		versions = []string{versions[0] + " to " + versions[len(versions)-1]}
	}
	return fmt.Errorf("the source %q has no ROCm %s for %s, only %s%s\n\tleave out --from, or run: rocmup list --available",
		from, spec, in.hostName(), plain.Join(versions), in.laterDistroBuild(spec, from))
}

// laterDistroBuild explains a distro's build that exists, but for a newer release of the distro.
func (in *Installer) laterDistroBuild(spec version.Spec, from string) string {
	releases, _ := in.options.Manifest.Matching(spec) // choose has reported any error.
	for _, release := range releases {
		for _, build := range in.options.Manifest.Builds(release) {
			if from == string(toolchain.Distro) && strings.HasPrefix(build.Platform, in.host.Distro.Name+"-") && !in.host.CanRun(build) {
				return fmt.Sprintf("; that of %s needs glibc %s, and this machine has %s", build.Platform, build.Glibc.Series(), in.host.Glibc.Series())
			}
		}
	}
	return ""
}
