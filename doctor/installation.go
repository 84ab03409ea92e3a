package doctor

import (
	"path/filepath"
	"slices"
	"strings"

	"rocmup/doctor/gpucode"
	"rocmup/machine/host"
	"rocmup/machine/loader"
	"rocmup/rocm"
)

// The components that checks ask for by name.
const (
	hsa        rocm.Component = "hsa"
	hip        rocm.Component = "hip"
	openCL     rocm.Component = "opencl"
	hipcc      rocm.Component = "hipcc"
	deviceLibs rocm.Component = "device-libs"
)

// distroPrefix is where a distro's packages put ROCm.
const distroPrefix = "/usr"

// installation is a tree of ROCm: a toolchain, or the ROCm that a machine has without rocmup.
type installation struct {
	rocm.Toolchain
	root loader.Location
	// gone says that its directory does not exist, and staged that it is not yet committed.
	gone, staged bool
	// parts holds the files that were found of each component.
	parts map[rocm.Component]partFiles
	// commands holds those of knownCommands that it has.
	commands map[string]loader.Location
	// libraries maps the name of each library that some load asks for to the tree's copy, if it has one.
	libraries map[string]string
	// lost lists the files that it had when it was made, and no longer has.
	lost []string
	// unopenable lists the libraries that, by the manifest, one of its parts opens and that it lacks.
	unopenable []dlopen
	// shadowed pairs its core libraries with the copies that the loader takes in their place.
	shadowed [][2]loader.Location

	// clang is the compiler behind hipcc and llvm its major version. Either is zero if the tree does not say.
	clang loader.Location
	llvm  int
	// producer names the LLVM that wrote its device libraries.
	producer string
	// hasGCC says that clang finds C++ headers inside the tree, and hasTargetList that it names build targets.
	hasGCC, hasTargetList bool
	// hasTopBitcode says that it has amdgcn/bitcode, and hasCMake that it has HIP's CMake package.
	hasTopBitcode, hasCMake bool

	// kernelTargets are the GPUs that rocBLAS has files for, and omittedGPUs those that --gpu left out.
	kernelTargets []gpucode.TargetID
	omittedGPUs   []rocm.Target
}

type partFiles struct{ libraries, commands, helpers []loader.Location }

// dlopen is a library of a component, and the file that opens it at run time.
type dlopen struct {
	by, library string
	component   rocm.Component
}

func (p partFiles) main() (loader.Location, bool) {
	return first(slices.Concat(p.commands, p.libraries))
}

// isSystem reports whether it is the machine's ROCm, and not a toolchain.
func (in *installation) isSystem() bool { return in != nil && in.Name == rocm.System }

// isUnpacked reports whether rocmup made the tree, and so can change it.
func (in *installation) isUnpacked() bool {
	return in != nil && !in.isSystem() && in.Source != rocm.Linked
}

// isWheels reports whether pip installed it into a Python environment, which the whole machine should not depend on.
func (in *installation) isWheels() bool {
	return strings.HasPrefix(filepath.Base(in.root.RealPath), "_rocm_sdk_")
}

// launchedBy reports whether a command is one of the launchers that its wheels put in their environment's bin.
func (in *installation) launchedBy(command loader.Location) bool {
	return in.isWheels() && within(in.root.RealPath, filepath.Join(command.RealPath, "../../lib"))
}

func (in *installation) has(component rocm.Component) bool {
	return in != nil && len(in.parts[component].commands)+len(in.parts[component].libraries) > 0
}

// holds reports whether a file is in the tree.
func (in *installation) holds(file loader.Location) bool {
	switch {
	case in == nil || file.Local != in.root.Local:
		return false
	case in.Prefix == distroPrefix:
		// /usr also has the libraries that a user added for one program.
		added := within(file.Path, "/usr/local") || strings.Contains(file.Path, "-packages/")
		return host.IsDefaultLibraryDir(filepath.Dir(file.Path)) || within(file.Path, distroPrefix) && !added
	}
	return within(file.Path, in.Prefix) || within(file.RealPath, in.root.RealPath)
}

// versionInPath reads /opt/rocm-6.4.1/lib and /opt/rocm/core-7.13. It is zero for other paths.
func versionInPath(path string) rocm.Version {
	for name := range strings.SplitSeq(path, "/") {
		if rest, ok := strings.CutPrefix(strings.Replace(name, "core-", "rocm-", 1), "rocm-"); ok {
			if v, err := rocm.ParseVersion(rest); err == nil {
				return v
			}
		}
	}
	return rocm.Version{}
}
