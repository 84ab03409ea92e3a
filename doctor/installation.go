package doctor

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"rocmup/doctor/internal/bitcode"
	"rocmup/internal/host"
	"rocmup/internal/loader"
	"rocmup/internal/toolchain"
	"rocmup/manifest"
)

// The components that checks ask for by name.
const (
	hsa        toolchain.Component = "hsa"
	hip        toolchain.Component = "hip"
	openCL     toolchain.Component = "opencl"
	hipcc      toolchain.Component = "hipcc"
	deviceLibs toolchain.Component = "device-libs"
)

// installation is a tree of ROCm: a toolchain, or what a machine has by itself.
type installation struct {
	toolchain.Toolchain
	root, realRoot loader.File
	// parts holds the files that were found of each component: its library, commands and helpers.
	parts map[toolchain.Component]partFiles
	// llvm is the compiler's major version, if the tree says.
	llvm int
	// staged says that it is not yet committed.
	staged bool
}

type partFiles struct{ libraries, commands, helpers []loader.File }

func (p partFiles) main() (loader.File, bool) { return first(slices.Concat(p.commands, p.libraries)) }

func first(files []loader.File) (loader.File, bool) {
	if len(files) == 0 {
		return loader.File{}, false
	}
	return files[0], true
}

func (f *facts) inspect(t toolchain.Toolchain, machine *host.Machine) *installation {
	in := &installation{Toolchain: t, root: loader.File{Machine: machine, Path: t.Prefix}, parts: map[toolchain.Component]partFiles{}}
	in.realRoot = in.root.Real()
	libraries := in.libraries()
	for _, part := range f.hardware.Parts {
		in.parts[part.Component] = in.findPart(part, libraries)
	}
	if t.Layout.Bitcode != "" {
		in.parts[deviceLibs] = partFiles{libraries: bitcodeIn(in.root.Join(t.Layout.Bitcode))}
	}
	if compiler, found := in.compiler(); found {
		in.llvm = llvmOf(compiler)
	}
	return in
}

// isSystem reports whether rocmup has no hand in it.
func (in *installation) isSystem() bool { return in.Name == toolchain.System }

// isUnpacked reports whether rocmup made the tree, and so can change it.
func (in *installation) isUnpacked() bool { return !in.isSystem() && in.Source != toolchain.Linked }

func (in *installation) has(component toolchain.Component) bool {
	_, found := in.parts[component].main()
	return found
}

// holds reports whether a file lies in the tree.
func (in *installation) holds(file loader.File) bool {
	if file.Machine != in.root.Machine && (!file.Machine.IsLocal() || !in.root.Machine.IsLocal()) {
		return false
	}
	// /usr also has the libraries that a user added for one program.
	if in.Prefix == distroPrefix {
		return host.IsDefaultLibraryDir(filepath.Dir(file.Path)) || within(file.Path, distroPrefix) && !within(file.Path, "/usr/local") && !strings.Contains(file.Path, "-packages/")
	}
	return within(file.Path, in.Prefix) || within(file.Real().Path, in.realRoot.Path)
}

// libraries lists the files that may be ROCm's, each directory's in the order of their names.
func (in *installation) libraries() (files []loader.File) {
	for _, dir := range in.Layout.Libraries {
		files = append(files, in.root.Join(dir).Find("lib[ahMr]*.so*")...)
	}
	if in.Layout.OpenCL != "" {
		files = append(files, in.root.Join(in.Layout.OpenCL))
	}
	return files
}

func (in *installation) findPart(part manifest.Part, libraries []loader.File) (files partFiles) {
	for _, pattern := range part.Libraries {
		if i := slices.IndexFunc(libraries, func(file loader.File) bool {
			return manifest.Patterns{pattern}.Match(filepath.Base(file.Path)) && file.Exists()
		}); i >= 0 {
			files.libraries = append(files.libraries, libraries[i])
		}
	}
	for _, name := range part.Commands {
		if file, found := in.command(name); found {
			files.commands = append(files.commands, file)
		}
	}
	if _, present := files.main(); present {
		for _, pattern := range part.Helpers {
			// One of a name: /usr may have several LLVMs.
			if file, found := first(in.glob(pattern)); found && !slices.ContainsFunc(files.helpers, func(other loader.File) bool {
				return filepath.Base(other.Path) == filepath.Base(file.Path)
			}) {
				files.helpers = append(files.helpers, file)
			}
		}
	}
	return files
}

func (in *installation) command(name string) (loader.File, bool) {
	file := in.root.Join(cmp.Or(in.Layout.Commands[name], "bin/"+name))
	return file, file.Exists()
}

// glob takes a pattern relative to the prefix, whose own characters are no pattern.
func (in *installation) glob(pattern string) []loader.File { return globIn(in.root, pattern) }

func globIn(dir loader.File, pattern string) []loader.File {
	files := []loader.File{dir}
	for name := range strings.SplitSeq(pattern, "/") {
		var next []loader.File
		for _, file := range files {
			next = append(next, file.Find(name)...)
		}
		files = next
	}
	return filter(files, loader.File.Exists)
}

// compiler is the clang behind hipcc. That of /usr is unknown: any of several may be meant.
func (in *installation) compiler() (loader.File, bool) {
	if in.Prefix == distroPrefix {
		return loader.File{}, false
	}
	return first(filter(in.parts[hipcc].helpers, func(file loader.File) bool { return filepath.Base(file.Path) == "clang" }))
}

// bitcodeIn returns a device library of a directory, if it has any.
func bitcodeIn(dir loader.File) []loader.File {
	for _, pattern := range []string{"ocml*.bc", "*.bc"} {
		if file, found := first(globIn(dir, pattern)); found {
			return []loader.File{file}
		}
	}
	return nil
}

// producerOf names the LLVM that wrote a bitcode file, or nothing.
func producerOf(file loader.File) string { return bitcode.Producer(file.Machine.Head(file.Path)) }

var compilerMajor = regexp.MustCompile(`(?:/clang/|/clang-|/llvm-|^clang version )(\d{1,2})(?:[./]|$)`)

// llvmOf tells a clang's major version from its name or from the directory of its headers, or gives zero.
func llvmOf(clang loader.File) int {
	resolved := clang.Real()
	hints := []string{"/" + filepath.Base(resolved.Path)}
	for _, dir := range slices.Backward(resolved.Join("../../lib/clang").Find("[0-9]*")) {
		hints = append(hints, "/clang/"+filepath.Base(dir.Path))
	}
	hints = append(hints, "/"+filepath.Base(resolved.Join("../..").Path))
	if major := firstNumber(compilerMajor, hints); major != 0 {
		return major
	}
	return firstNumber(compilerMajor, clang.Machine.Mentions(clang.Path, "clang version "))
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
