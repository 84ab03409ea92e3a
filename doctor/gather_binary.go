package doctor

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"rocmup/doctor/gpucode"
	"rocmup/internal/fault"
	"rocmup/machine/host"
	"rocmup/machine/loader"
)

// binary is the file given to --binary.
type binary struct {
	path string
	// codes holds its own GPU code first, then that of the libraries that it loads.
	codes []fileCode
	// unreadable says why its own list may not be whole.
	unreadable error
	objects    []*loader.Object
	// llvm is the major version of the LLVM inside it, or zero, and llvmFile the file that says so.
	llvm     int
	llvmFile string
}

type fileCode struct {
	gpucode.Code
	path string
}

func (g gatherer) readBinary() error {
	if g.Binary == "" {
		return nil
	}
	path, err := filepath.Abs(g.Binary)
	if err == nil {
		err = checkReadable(path)
	}
	if err != nil {
		return fault.Errorf("cannot examine %q: %w", g.Binary, err).
			Next("give --binary the path of a program or library")
	}
	file := loader.File{Machine: g.here, Path: path}
	code, err := gpucode.Read(path)
	b := &binary{path: path, codes: []fileCode{{code, path}}, unreadable: err}
	// A damaged file is reported as unknown, and not held against the toolchain.
	if object, err := g.here.Object(path); err == nil {
		b.objects = g.addLoad(load{severity: Error, imported: object.Interpreter == ""}, file, g.usersLibraryPath())
	}
	for _, object := range filter(b.objects,
		func(object *loader.Object) bool { return object.Parent != nil && object.Local }) {
		if code, err := gpucode.Read(object.Path); err == nil && len(code.Targets)+len(code.Packs) > 0 {
			b.codes = append(b.codes, fileCode{code, object.Path})
		}
	}
	for _, file := range append(g.llvmLibraries(file, b.objects), file) {
		if b.llvm, b.llvmFile = embeddedLLVM(file), file.Path; b.llvm != 0 {
			break
		}
	}
	g.binary = b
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

// llvmLibraries lists the LLVMs that a program uses itself, and not through ROCm.
func (g gatherer) llvmLibraries(program loader.File, objects []*loader.Object) (files []loader.File) {
	if len(objects) == 0 {
		return nil
	}
	for _, object := range objects[1:] {
		throughROCm := slices.ContainsFunc(object.Chain()[1:],
			func(link *loader.Object) bool { return g.isROCmLibrary(link.Name) })
		if strings.HasPrefix(object.Name, "libLLVM") && !throughROCm {
			files = append(files, g.fileAt(object.Location))
		}
	}
	// Julia opens its LLVM only later, from a private directory.
	for _, path := range slices.Concat(objects[0].ELF.RPath, objects[0].ELF.RunPath) {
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

func (b *binary) loads(library string) bool {
	return slices.ContainsFunc(b.objects, func(object *loader.Object) bool { return strings.HasPrefix(object.Name, library) })
}
