package doctor

import (
	_ "embed"
	"os"
	"path/filepath"
	"regexp"

	"rocmup/rocm"
)

// cmakeProject uses HIP in the two ways that projects do: as a package for the host's compiler, and as a language.
//
//go:embed probe.cmake
var cmakeProject []byte

// buildWithCMake configures and builds a small project, where cmake is installed and the toolchain has CMake files.
// A failure is only a warning, because hipcc and the runtime do not depend on CMake.
func (p *prober) buildWithCMake(target rocm.Target) {
	cmake, installed := p.commands["cmake"]
	if !installed || !p.rocm.hasCMake {
		return
	}
	if err := os.WriteFile(filepath.Join(p.dir, "CMakeLists.txt"), cmakeProject, 0o644); err != nil {
		p.probes = append(p.probes, Probe{Name: "cmake", Result: "skipped: " + err.Error()})
		return
	}
	// CMake compiles several test programs of its own before the project's.
	const programs = 3
	p.attempt(attempt{
		Probe: Probe{Name: "cmake", GPU: string(target)}, subject: "a CMake build for " + string(target), mustSucceed: true,
		path: "/bin/sh", timeout: programs * compileAllowance * p.ProbeTimeout, optional: true,
		args: []string{"-c", `"$0" -S . -B build -DTARGET="$1" -DCMAKE_PREFIX_PATH="$2" && "$0" --build build`,
			cmake.Path, string(target), p.rocm.Prefix},
	})
}

// cmakeLacksTools matches what CMake prints on a machine that cannot build any project, with or without ROCm.
var cmakeLacksTools = regexp.MustCompile(
	`CMAKE_MAKE_PROGRAM is not set|No CMAKE_CXX_COMPILER could be found|or higher is required`)
