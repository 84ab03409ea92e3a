package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rocmup/doctor/internal/bitcode"
	"rocmup/internal/host"
	"rocmup/internal/loader"
	"rocmup/internal/plain"
	"rocmup/internal/toolchain"
	"rocmup/manifest"
)

const buildTargetVariable = "HCC_AMDGPU_TARGET"

// compiler is an LLVM that reads device libraries and makes GPU code.
type compiler struct {
	llvm int
	// name is for a summary, and source says how the version is known.
	name, source string
	// own marks the toolchain's clang, and presumed one that only the manifest tells of.
	own, presumed bool
}

func (f *facts) compilers() (compilers []compiler) {
	if f.binary != nil && f.binary.llvm != 0 {
		compilers = append(compilers, compiler{llvm: f.binary.llvm, name: "the program", source: fmt.Sprintf("%s is of LLVM %d", f.binary.llvmFile, f.binary.llvm)})
	}
	for _, dir := range f.applied.dirs("HIP_CLANG_PATH") {
		if clang := f.locate(dir).Join("clang"); clang.Exists() && llvmOf(clang) != 0 && (f.rocm == nil || !f.rocm.holds(clang)) {
			return append(compilers, compiler{llvm: llvmOf(clang), name: "the clang of HIP_CLANG_PATH", source: f.applied.show("HIP_CLANG_PATH")})
		}
	}
	if f.rocm != nil && f.rocm.llvm != 0 {
		clang, _ := f.rocm.compiler()
		return append(compilers, compiler{llvm: f.rocm.llvm, name: "the toolchain's clang", source: fmt.Sprintf("%s is of LLVM %d", clang.Path, f.rocm.llvm), own: true})
	}
	if llvm := f.listedLLVM(); llvm != 0 && (f.rocm == nil || f.rocm.has(hipcc)) {
		compilers = append(compilers, compiler{llvm: llvm, name: "the toolchain's clang", source: fmt.Sprintf("%s comes with LLVM %d", f.releaseName(), llvm), own: true, presumed: true})
	}
	return compilers
}

// listedLLVM is the manifest's word on the release's compiler, or zero.
func (f *facts) listedLLVM() int {
	if f.release.IsZero() {
		return 0
	}
	builds := f.builds()
	if i := slices.IndexFunc(builds, func(b manifest.Build) bool { return f.rocm != nil && b.Platform == f.rocm.Build }); i >= 0 {
		return builds[i].LLVM
	}
	if len(builds) == 0 {
		return 0
	}
	return builds[0].Release.LLVM
}

// bitcode is a device library that clang would read.
func (f *facts) bitcode() (loader.File, bool) {
	for _, name := range bitcodeVariables {
		for _, dir := range f.applied.dirs(name) {
			if file, found := first(bitcodeIn(f.locate(dir))); found {
				return file, true
			}
		}
	}
	if f.rocm == nil {
		return loader.File{}, false
	}
	return f.rocm.parts[deviceLibs].main()
}

func checkBitcode(f *facts) (findings []Finding) {
	var writer int
	var evidence string
	file, found := f.bitcode()
	if found {
		producer := producerOf(file)
		writer, evidence = bitcode.Major(producer), fmt.Sprintf("%s was written by %s", file.Path, producer)
	} else if f.judgedByManifest() {
		writer = f.listedLLVM()
		evidence = fmt.Sprintf("%s comes with LLVM %d", f.releaseName(), writer)
	}
	ours := !found || f.rocm != nil && f.rocm.holds(file)
	for _, reader := range f.compilers() {
		if writer <= reader.llvm || reader.presumed && ours && (f.rocm == nil || f.rocm.isUnpacked() || writer == reader.llvm+1) {
			continue
		}
		finding := Finding{
			ID: bitcodeMismatch, Severity: Error, breaks: reader.own && !reader.presumed && ours, Evidence: lines(evidence, reader.source),
			Summary: fmt.Sprintf("the device libraries are of LLVM %d, and %s reads them with LLVM %d", writer, reader.name, reader.llvm),
			Fix: lines(f.installWhere(func(r manifest.Release) bool { return r.LLVM <= reader.llvm }, fmt.Sprintf("releases up to LLVM %d", reader.llvm)),
				fmt.Sprintf("# or use a reader with LLVM %d", writer)),
		}
		if !ours && f.rocm != nil {
			finding.Fix = "unset " + strings.Join(filter(bitcodeVariables, func(name string) bool { return f.env[name] != "" }), " ")
		}
		findings = append(findings, finding)
	}
	return findings
}

// buildTargets lists what code will be built for: the GPUs, and those that are asked for by name.
func (f *facts) buildTargets() []toolchain.Target {
	targets := f.targets()
	for _, name := range strings.FieldsFunc(f.applied[buildTargetVariable], func(r rune) bool { return r == ',' || r == ';' || r == ' ' }) {
		processor, _, _ := strings.Cut(name, ":")
		targets = appendNew(targets, toolchain.Target(processor))
	}
	return targets
}

func checkCompilerAge(f *facts) (findings []Finding) {
	for _, target := range f.buildTargets() {
		spec, _ := f.hardware.GPU(target)
		for _, c := range f.compilers() {
			if c.llvm >= spec.LLVM || c.presumed && spec.WorksWith(f.release) {
				continue
			}
			finding := Finding{
				ID: compilerTooOld, Severity: Error, Evidence: c.source, Fix: fmt.Sprintf("# use a build of it with LLVM %d or later", spec.LLVM),
				Summary: fmt.Sprintf("%s needs LLVM %d, and %s has LLVM %d", target, spec.LLVM, c.name, c.llvm),
			}
			if c.own {
				finding.Fix = cmp.Or(f.installFor(gpu{spec: spec}), finding.Fix)
			}
			findings = append(findings, finding)
		}
	}
	return findings
}

func checkHeaders(f *facts) []Finding {
	gccs := f.Machine.GCCs()
	compiles := f.rocm != nil && f.rocm.has(hipcc) || slices.Contains(f.wanted, hipcc)
	// Clang prefers a GCC in its own prefix, as conda's has, and as one gets whose host had no headers.
	if f.rocm != nil && f.rocm.Prefix != distroPrefix && (f.rocm.root.Join("lib/gcc").Exists() || f.rocm.root.Join("llvm/lib/gcc").Exists()) {
		return nil
	}
	entry, _ := f.Manifest.HostPackage("C++ headers", "")
	finding := Finding{ID: cxxHeaders, Severity: errorIf(compiles), Fix: cmp.Or(f.distro.CommandFor(entry), "# install g++")}
	if len(gccs) == 0 {
		finding.Summary, finding.Evidence = "there is no GCC from which clang could take the C++ headers", "/usr/lib/gcc has none"
		if compiles && f.Machine.IsLocal() && !entry.On(f.Machine) {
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
	if f.rocm == nil || !f.rocm.has(hipcc) || len(f.visible) > 0 || f.wsl || f.topology.Unreadable > 0 || !f.Machine.GPUsKnown() {
		return nil
	}
	named := slices.ContainsFunc([]string{buildTargetVariable, "AMDGPU_TARGETS", "GPU_TARGETS", "PYTORCH_ROCM_ARCH", "ROCM_TARGET_LST"}, func(name string) bool { return f.applied[name] != "" })
	list := f.rocm.root.Join("bin/target.lst")
	if named || len(f.rocm.Selection.GPUs) > 0 || strings.Contains(f.applied["HIPCC_COMPILE_FLAGS_APPEND"], "gfx") || mentionsAny(list, "gfx") {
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
		finding.Fix = lines(finding.Fix, fmt.Sprintf("# or, for good: %s --gpu %s", f.installCommand(), example))
	}
	return []Finding{finding}
}
