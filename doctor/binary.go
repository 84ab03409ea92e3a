package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"rocmup/doctor/internal/gpucode"
	"rocmup/internal/host"
	"rocmup/internal/loader"
)

// binary is the file given to --binary.
type binary struct {
	file loader.File
	// codes holds its own GPU code first, then that of the libraries that it loads.
	codes []fileCode
	// unreadable says why its own list may not be whole.
	unreadable error
	process    *loader.Process
	// llvm is the major version of the LLVM inside it, or zero, and llvmFile the file that says so.
	llvm     int
	llvmFile string
}

type fileCode struct {
	gpucode.Code
	path string
}

func (f *facts) addBinary(path string) error {
	absolute, err := filepath.Abs(path)
	if err == nil {
		err = checkReadable(absolute)
	}
	if err != nil {
		return fmt.Errorf("cannot examine %q: %w\n\tgive --binary the path of a program or library", path, err)
	}
	b := &binary{file: loader.File{Machine: f.here, Path: absolute}}
	var code gpucode.Code
	code, b.unreadable = gpucode.Read(absolute)
	b.codes = []fileCode{{code, absolute}}
	// A damaged file is reported as unknown, and not held against the toolchain.
	if object, err := f.here.Object(absolute); err == nil {
		b.process = f.addLoad(load{severity: Error, imported: object.Interpreter == ""}, b.file, f.usersLibraryPath())
	}
	llvmFiles := []loader.File{b.file}
	if b.process != nil {
		for _, object := range b.process.Objects[1:] {
			if code, err := gpucode.Read(object.Path); object.Machine.IsLocal() && err == nil && len(code.Targets)+len(code.Packs) > 0 {
				b.codes = append(b.codes, fileCode{code, object.Path})
			}
		}
		llvmFiles = append(f.llvmLibraries(b.process), b.file)
	}
	for _, file := range llvmFiles {
		if b.llvm, b.llvmFile = embeddedLLVM(file), file.Path; b.llvm != 0 {
			break
		}
	}
	f.binary = b
	return nil
}

func checkReadable(path string) error {
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		return errors.New("it is not a regular file")
	}
	if err == nil {
		var file *os.File
		if file, err = os.Open(path); err == nil {
			file.Close()
		}
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return cause.Err
	}
	return err
}

// llvmLibraries lists the LLVMs that are a program's own, not ROCm's.
func (f *facts) llvmLibraries(process *loader.Process) (files []loader.File) {
	for _, object := range process.Objects[1:] {
		throughROCm := slices.ContainsFunc(object.Chain()[1:], func(link *loader.Object) bool { return f.isROCmLibrary(link.Name) })
		if strings.HasPrefix(object.Name, "libLLVM") && !throughROCm {
			files = append(files, object.File)
		}
	}
	// Julia opens its LLVM only later, from a directory of its own.
	program := process.Objects[0]
	for _, path := range slices.Concat(program.ELF.RPath, program.ELF.RunPath) {
		rest, relative := strings.CutPrefix(strings.Replace(path, "${ORIGIN}", "$ORIGIN", 1), "$ORIGIN")
		if dir := program.Real().Join("..").Join(rest); relative && !host.IsDefaultLibraryDir(dir.Path) {
			files = append(files, dir.Find("libLLVM*.so*")...)
		}
	}
	return files
}

var llvmVersion = regexp.MustCompile(`^(?:lib)?LLVM(?:[ _-]?|\.so\.| version:? )(\d{1,2})(?:\.\d|\.so|jl|git|$)`)

// embeddedLLVM reads the version that LLVM has in its library's name, its symbols and its messages.
func embeddedLLVM(file loader.File) int {
	if major := firstNumber(llvmVersion, []string{filepath.Base(file.Real().Path)}); major != 0 {
		return major
	}
	return firstNumber(llvmVersion, file.Machine.Mentions(file.Path, "LLVM"))
}

func (f *facts) isROCmLibrary(name string) bool {
	_, known := f.hardware.PartOf(filepath.Base(name))
	return known
}
