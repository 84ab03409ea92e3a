package rocm

import (
	"os"
	"path"
	"strings"
)

// LayoutRevision counts the improvements to how a prefix is arranged. A toolchain of an earlier revision keeps working,
// and a repair brings it up to date. Since revision 1, a prefix is relocated.
const LayoutRevision = 2

// BoundRevision is the first in which a prefix's libraries find each other whatever LD_LIBRARY_PATH says.
const BoundRevision = 2

const (
	// PrefixPlaceholder stands for the prefix in a layout's variables.
	PrefixPlaceholder = "{prefix}"
	// WholeDir leads from a view of a library directory, which lacks some libraries, to the directory itself.
	WholeDir = ".whole"
)

// BehindLauncher returns where a program lies if a launcher script has taken its place: bin/hipcc is in .bin/hipcc.
func BehindLauncher(program string) string {
	dir := path.Dir(program)
	return path.Join(path.Dir(dir), "."+path.Base(dir), path.Base(program))
}

// LLVMProgram returns the path of one of the toolchain's LLVM programs, such as clang++, or "" if it has none of that
// name. They stay off PATH, where they would replace the host's.
func (t Toolchain) LLVMProgram(name string) string {
	if _, isCommand := t.Layout.Commands[name]; isCommand || t.Prefix == "" || strings.Contains(name, "/") {
		return ""
	}
	for _, dir := range []string{t.Layout.PathVariables["HIP_CLANG_PATH"], "llvm/bin", "lib/llvm/bin", "hcc/bin"} {
		file := t.Path(path.Join(dir, name))
		if info, err := os.Stat(file); dir != "" && err == nil && !info.IsDir() {
			return file
		}
	}
	return ""
}

// IsVariableName reports whether every shell takes name as a variable's and nothing else.
func IsVariableName(name string) bool {
	const letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_"
	return name != "" && strings.Contains(letters, name[:1]) && strings.Trim(name, letters+"0123456789") == ""
}

// OpenCLVendorsDir is where OpenCL's loaders look unless a variable says otherwise.
const OpenCLVendorsDir = "/etc/OpenCL/vendors"

// IsOtherVendorsICD reports whether an ICD file registers a driver for hardware that is not AMD's.
func IsOtherVendorsICD(name, library string) bool {
	text := strings.ToLower(path.Base(library) + " " + path.Base(name))
	return library != "" &&
		!strings.Contains(text, "amdocl") && !strings.Contains(text, "mesa") && !strings.Contains(text, "rusticl")
}
