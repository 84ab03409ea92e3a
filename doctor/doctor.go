// Package doctor finds the reasons why ROCm would fail on a machine, and gives their fixes. It first gathers facts
// about the machine, and each check is then a function of those facts.
package doctor

import (
	"cmp"
	"context"
	"slices"
	"time"

	"rocmup/doctor/finding"
	"rocmup/home/project"
	"rocmup/machine/host"
	"rocmup/manifest"
	"rocmup/rocm"
	"rocmup/shims"
)

// Request says what to examine. The zero value examines the ROCm that this machine has without rocmup.
type Request struct {
	// Machine defaults to this one, and Manifest to the built-in one.
	Machine  *host.Machine
	Manifest *manifest.Manifest
	// Toolchain is on the machine that rocmup runs on. Without one, Release is
	// judged by the manifest; without that too, the ROCm that Machine has by itself is examined.
	Toolchain rocm.Toolchain
	Release   rocm.Version
	// Installed is the home, and Current the toolchain that applies there now.
	Installed shims.Installed
	Current   rocm.Toolchain
	// OwnLibraryPath says that the user's shell gets no LD_LIBRARY_PATH from a toolchain.
	OwnLibraryPath bool

	// Binary is a program or library to check against the GPUs, and Explain the text of an error.
	Binary, Explain string
	// Python is the directory of a Python environment to examine in place of the active one.
	Python string
	// Process, if set, is examined in place of this one: its variables, groups, files and libraries.
	Process *host.Running
	// Inherits says that Process was started under Toolchain and kept its variables, so that what is kept with the
	// toolchain reaches it.
	Inherits bool
	// Observed holds the causes that were seen as Process ran. They come first in the report.
	Observed []finding.Observation
	// ProbeTimeout limits each program that is run. With zero, nothing is run.
	ProbeTimeout time.Duration
	// Say, if set, is told of each probe as it starts.
	Say func(format string, args ...any)

	// unmet is set by Choose in a project whose toolchain is not installed.
	unmet project.NotInstalledError
}

type check func(*facts) []Finding

// treeChecks look at the toolchain's files, and machineChecks at everything else.
var (
	treeChecks = []check{checkComponents, checkLibraries, checkGlibc, checkExecutableStack, checkLoadedTogether,
		checkBitcode}
	machineChecks = []check{
		checkLockFile, checkNoGPU, checkDriver, checkUnbinders, checkDevices, checkWSL, checkHidden,
		checkAborting, checkOverride, checkSupport, checkFaults,
		checkDriverWindow, checkDKMSOnAPU, checkSharedMemory, checkCRAT, checkDevMount, checkAtomics, checkIOMMU,
		checkIntegrated,
		checkKernelFiles, checkOmittedGPUs, checkBinaryCode, checkCompilerAge, checkHeaders, checkBuildTarget,
		checkReleaseGlibc, checkVariables, checkBitcodeVariable, checkSearchPaths, checkCommands, checkPackages,
		checkRepositories, checkICDs,
		checkSources, checkSourcePlatform, checkDependencySources, checkDistroPackages, checkUnfinishedPackages,
		checkApplications, checkText, checkFindable,
		checkForeignHeaders, checkDockerDesktop, checkProcess,
		func(f *facts) []Finding { return f.python.findings(f) },
	}
)

// Examine runs every check. It fails only if Binary or Python cannot be read, or ctx ends.
func Examine(ctx context.Context, request Request) (Report, error) {
	request, err := request.withDefaults()
	if err != nil {
		return Report{}, err
	}
	sightings := matchSymptoms(request.Explain)
	f, err := gather(request, request.Machine.Environ(), sightings)
	if err != nil {
		return Report{}, err
	}
	report := f.report()
	report.Findings = f.run(machineChecks, treeChecks)
	for _, seen := range request.Observed {
		cause, fix := finding.Catalogue()[seen.Cause], seen.Fix
		if fix == nil {
			fix = finding.Shell(cause.Fix, seen.Words...)
		}
		report.Findings = append(report.Findings, Finding{
			ID: ID(cause.ID), Severity: Severity(cause.Severity), Summary: finding.Fill(cause.Summary, seen.Words...),
			Evidence: lines(finding.Fill(cause.Evidence, seen.Words...), seen.Evidence), Fix: fix.String(),
			fromText: cause.Severity != string(Info),
		})
	}
	if request.ProbeTimeout > 0 && request.Machine.IsLocal() && f.rocm != nil && f.process == nil {
		f.probed = true
		report.Probes, report.Findings = f.probe(ctx, request, report.Findings)
	}
	report.Findings = f.explain(sightings, report.Findings)
	for i, found := range report.Findings {
		report.Findings[i].Commands = f.automaticCommands(found)
		report.Findings[i].Actions = mapped(report.Findings[i].Commands, f.actionOf)
	}
	if request.Explain != "" && !slices.ContainsFunc(report.Findings, func(f Finding) bool { return f.Explains == Confirmed }) {
		report.Next = lines(report.Next, whatToTry)
	}
	return report, ctx.Err()
}

func (r Request) withDefaults() (_ Request, err error) {
	r.Machine = cmp.Or(r.Machine, host.Local())
	if r.Manifest == nil {
		r.Manifest, err = manifest.Load()
	}
	return r, err
}

func (f *facts) run(groups ...[]check) (findings []Finding) {
	for _, group := range groups {
		for _, check := range group {
			findings = append(findings, check(f)...)
		}
	}
	return merge(findings)
}
