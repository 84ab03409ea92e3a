package doctor

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"rocmup/doctor/bitcode"
	"rocmup/machine/loader"
)

func (g gatherer) readCompilers() {
	if g.binary != nil && g.binary.llvm != 0 {
		g.compilers = append(g.compilers, compiler{
			llvm: g.binary.llvm, name: "the program", source: isLLVM(g.binary.llvmFile, g.binary.llvm),
		})
	}
	if clang, found := g.clang(); found {
		g.compilers = append(g.compilers, clang)
	}
	for _, dir := range slices.Concat(mapped(bitcodeVariables, g.applied.dirs)...) {
		if file, found := bitcodeIn(g.locate(dir)); found {
			g.bitcode = deviceLibrary{file.Locate(), producerOf(file)}
			return
		}
	}
	if g.rocm.has(deviceLibs) {
		g.bitcode = deviceLibrary{g.rocm.parts[deviceLibs].libraries[0], g.rocm.producer}
	}
}

// clang is the compiler that hipcc runs.
func (g gatherer) clang() (compiler, bool) {
	for _, dir := range g.applied.dirs("HIP_CLANG_PATH") {
		if clang := g.locate(dir).Join("clang"); clang.Exists() && llvmOf(clang) != 0 && !g.rocm.holds(clang.Locate()) {
			return compiler{
				llvm: llvmOf(clang), name: "the clang in HIP_CLANG_PATH", source: g.applied.show("HIP_CLANG_PATH"),
			}, true
		}
	}
	c := compiler{name: "the toolchain's clang", bundled: true}
	if g.rocm != nil && g.rocm.llvm != 0 {
		c.llvm, c.source = g.rocm.llvm, isLLVM(g.rocm.clang.Path, g.rocm.llvm)
	} else if g.rocm == nil || g.rocm.has(hipcc) {
		c.llvm, c.presumed = g.listedLLVM(), true
		c.source = fmt.Sprintf("%s comes with LLVM %d", g.releaseName(), c.llvm)
	}
	return c, c.llvm != 0
}

func isLLVM(path string, major int) string { return fmt.Sprintf("%s is LLVM %d", path, major) }

// bitcodeIn returns one of a directory's device libraries.
func bitcodeIn(dir loader.File) (loader.File, bool) { return first(dir.Glob("ocml*.bc", "*.bc")) }

// producerOf names the LLVM that wrote a bitcode file, or nothing.
func producerOf(file loader.File) string { return bitcode.Producer(file.Machine.Head(file.Path)) }

var compilerMajor = regexp.MustCompile(`(?:/clang/|/clang-|/llvm-|^clang version )(\d{1,2})(?:[./]|$)`)

// llvmOf reads a clang's major version from its name or from the directory of its headers. It is zero if unknown.
func llvmOf(clang loader.File) int {
	resolved := clang.Program().Real()
	hints := []string{"/" + filepath.Base(resolved.Path)}
	for _, dir := range slices.Backward(resolved.Join("../../lib/clang").Find("[0-9]*")) {
		hints = append(hints, "/clang/"+filepath.Base(dir.Path))
	}
	hints = append(hints, "/"+filepath.Base(resolved.Join("../..").Path))
	if major := firstNumber(compilerMajor, hints); major != 0 {
		return major
	}
	return firstNumber(compilerMajor, clang.Machine.Mentions(resolved.Path, "clang version "))
}

// firstNumber returns what the pattern's group holds in the first text that matches, or zero.
func firstNumber(pattern *regexp.Regexp, texts []string) int {
	for _, text := range texts {
		if match := pattern.FindStringSubmatch(text); match != nil {
			number, _ := strconv.Atoi(match[1]) // The group holds a few digits.
			return number
		}
	}
	return 0
}
