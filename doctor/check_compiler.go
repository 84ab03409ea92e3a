package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rocmup/doctor/bitcode"
	"rocmup/internal/plain"
	"rocmup/machine/host"
	"rocmup/machine/loader"
	"rocmup/manifest"
	"rocmup/rocm"
)

const buildTargetVariable = "HCC_AMDGPU_TARGET"

// compiler is an LLVM that reads device libraries and makes GPU code.
type compiler struct {
	llvm int
	// name is for a summary, and source says how the version is known.
	name, source string
	// bundled marks the toolchain's clang, and presumed one that is known only from the manifest.
	bundled, presumed bool
}

// listedLLVM is the version of the release's compiler according to the manifest, or zero.
func (f *facts) listedLLVM() int {
	if f.release.IsZero() {
		return 0
	}
	builds := f.builds()
	if i := slices.IndexFunc(builds,
		func(b manifest.Build) bool { return f.rocm != nil && b.Platform == f.rocm.Build }); i >= 0 {
		return builds[i].LLVM
	}
	if len(builds) == 0 {
		return 0
	}
	return builds[0].Release.LLVM
}

// deviceLibrary is a bitcode file that clang would read. Its Path is empty if there is none.
type deviceLibrary struct {
	loader.Location
	producer string
}

func checkBitcode(f *facts) (findings []Finding) {
	var writer int
	var evidence string
	file, found := f.bitcode, f.bitcode.Path != ""
	if found {
		writer, evidence = bitcode.Major(file.producer), fmt.Sprintf("%s was written by %s", file.Path, file.producer)
	} else if f.judgedByManifest() {
		writer = f.listedLLVM()
		evidence = fmt.Sprintf("%s comes with LLVM %d", f.releaseName(), writer)
	}
	ours := !found || f.rocm.holds(file.Location)
	for _, reader := range f.compilers {
		if writer <= reader.llvm || reader.presumed && ours &&
			(f.rocm == nil || f.rocm.isUnpacked() || writer == reader.llvm+1) {
			continue
		}
		finding := Finding{
			ID: bitcodeMismatch, Severity: Error, breaks: reader.bundled && !reader.presumed && ours,
			Evidence: lines(evidence, reader.source),
			Summary: fmt.Sprintf("the device libraries were written by LLVM %d, but %s reads them with LLVM %d", writer,
				reader.name, reader.llvm),
			Fix: lines(f.installWhere(func(r manifest.Release) bool { return r.LLVM <= reader.llvm },
				fmt.Sprintf("releases up to LLVM %d", reader.llvm)),
				fmt.Sprintf("# or use a program that has LLVM %d", writer)),
		}
		if !ours && f.rocm != nil {
			finding.Fix = "unset " +
				strings.Join(filter(bitcodeVariables, func(name string) bool { return f.env[name] != "" }), " ")
		}
		findings = append(findings, finding)
	}
	return findings
}

// buildTargets lists what code will be built for: the GPUs, and those that are asked for by name.
func (f *facts) buildTargets() []rocm.Target {
	targets := f.targets()
	for _, name := range strings.FieldsFunc(f.applied[buildTargetVariable],
		func(r rune) bool { return r == ',' || r == ';' || r == ' ' }) {
		processor, _, _ := strings.Cut(name, ":")
		targets = appendNew(targets, rocm.Target(processor))
	}
	return targets
}

func checkCompilerAge(f *facts) (findings []Finding) {
	for _, target := range f.buildTargets() {
		spec, _ := f.hardware.GPU(target)
		for _, c := range f.compilers {
			if c.llvm >= spec.LLVM || c.presumed && f.serves(target) {
				continue
			}
			finding := Finding{
				ID: compilerTooOld, Severity: Error, Evidence: c.source,
				Fix:     fmt.Sprintf("# use a build of it with LLVM %d or later", spec.LLVM),
				Summary: fmt.Sprintf("%s needs LLVM %d, but %s has LLVM %d", target, spec.LLVM, c.name, c.llvm),
			}
			if c.bundled {
				finding.Fix = cmp.Or(f.installFor(gpu{spec: spec}), finding.Fix)
			}
			findings = append(findings, finding)
		}
	}
	return findings
}

func checkHeaders(f *facts) []Finding {
	gccs := f.gccs
	compiles := f.rocm.has(hipcc) || slices.Contains(f.wanted, hipcc)
	if f.rocm != nil && f.rocm.hasGCC {
		return nil
	}
	entry, _ := f.manifest.HostPackage("C++ headers", "")
	finding := Finding{ID: cxxHeaders, Severity: errorIf(compiles), Fix: cmp.Or(f.distro.CommandFor(entry), "# install g++")}
	if len(gccs) == 0 {
		finding.Summary, finding.Evidence = "there is no GCC from which clang could take the C++ headers", "/usr/lib/gcc has none"
		if compiles && f.known.noHeaders {
			return []Finding{finding}
		}
		return nil
	}
	picked := gccs[0]
	other := slices.IndexFunc(gccs, func(gcc host.GCC) bool { return gcc.Headers })
	// A machine with a C compiler alone, as DKMS needs, has no fault until it compiles HIP.
	if picked.Headers || !compiles && other < 0 && !f.judgedByManifest() {
		return nil
	}
	finding.Summary = fmt.Sprintf("clang will pick GCC %d, whose C++ headers are not installed", picked.Version.Major)
	finding.Evidence = picked.Dir + " is the newest GCC"
	if other >= 0 {
		finding.Evidence = lines(finding.Evidence, fmt.Sprintf("only GCC %d has headers", gccs[other].Version.Major))
	}
	finding.Fix = cmp.Or(f.remedy("cxx-headers", strconv.Itoa(picked.Version.Major)), finding.Fix)
	if picked.Toolset != "" {
		finding.Fix = cmp.Or(f.distro.InstallCommand(quote(picked.Toolset+"-libstdc++-devel")), finding.Fix)
	}
	return []Finding{finding}
}

func checkBuildTarget(f *facts) []Finding {
	if !f.rocm.has(hipcc) || len(f.afterROCR()) > 0 || f.wsl || f.topology.Unreadable > 0 || !f.known.gpus {
		return nil
	}
	named := slices.ContainsFunc([]string{buildTargetVariable, "AMDGPU_TARGETS", "GPU_TARGETS", "PYTORCH_ROCM_ARCH",
		"ROCM_TARGET_LST"}, func(name string) bool { return f.applied[name] != "" })
	if named || len(f.rocm.Selection.GPUs) > 0 || strings.Contains(f.applied["HIPCC_COMPILE_FLAGS_APPEND"], "gfx") ||
		f.rocm.hasTargetList {
		return nil
	}
	example := "gfx90a"
	if targets := f.targets(); len(targets) > 0 {
		example = strings.Join(plain.Strings(targets), ",")
	}
	finding := Finding{
		ID: noBuildTarget, Severity: Warning, Summary: "hipcc would guess a target, since none is set and no GPU is visible",
		Evidence: buildTargetVariable + " is not set",
		Fix:      fmt.Sprintf("export %s=%s  # name the GPUs that will run the program", buildTargetVariable, example),
	}
	if f.rocm.isUnpacked() {
		finding.Fix = lines(finding.Fix,
			fmt.Sprintf("# or, to keep it with the toolchain: %s --gpu %s", f.installCommand(), example))
	}
	return []Finding{finding}
}
