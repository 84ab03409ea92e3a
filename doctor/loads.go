package doctor

import (
	"path/filepath"
	"regexp"
	"slices"

	"rocmup/internal/loader"
	"rocmup/internal/toolchain"
	"rocmup/manifest"
)

const libraryPathVariable = "LD_LIBRARY_PATH"

// load is a process that the loader was asked to make.
type load struct {
	*loader.Process
	// component is empty for what is not a part of the installation.
	component toolchain.Component
	// severity is that of its problems.
	severity Severity
	// imported says that its first object is loaded with dlopen.
	imported bool
}

// libraryPath is what the loader gets under the toolchain.
func (f *facts) libraryPath() []loader.File { return f.locateAll(f.applied.dirs(libraryPathVariable)) }

// usersLibraryPath is what it gets for a program that the user starts.
func (f *facts) usersLibraryPath() []loader.File {
	if f.OwnLibraryPath {
		return f.locateAll(f.env.dirs(libraryPathVariable))
	}
	return f.libraryPath()
}

func (f *facts) loadParts() {
	for _, part := range f.hardware.Parts {
		files := f.rocm.parts[part.Component]
		chosen := part.Core || f.rocm.isUnpacked() && slices.Contains(f.rocm.Components, part.Component)
		for _, file := range slices.Concat(files.libraries, files.commands, files.helpers) {
			// What amd-smi needs is no reason to refuse the rest.
			secondary := len(files.commands) > 1 && file == files.commands[1]
			f.addLoad(load{component: part.Component, severity: errorIf(chosen && !part.Optional && !secondary), imported: part.Component == openCL}, file, f.libraryPath())
		}
	}
	// Conda's python has a DT_RPATH, which puts the environment's libraries ahead of the host's.
	for _, prefix := range f.env.dirs("CONDA_PREFIX") {
		if file, found := first(f.rocm.parts[hsa].libraries); found && f.Machine.Exists(prefix+"/lib/libstdc++.so.6") {
			process := loader.New(f.Machine, f.libraryPath())
			process.Load(f.onMachine(prefix + "/lib/libstdc++.so.6"))
			process.Load(file)
			f.loads = append(f.loads, load{Process: process, severity: Warning})
		}
	}
}

// wheelLibraries lists the copies of a library that the active Python environment brings.
func (f *facts) wheelLibraries(name string) (files []loader.File) {
	for _, prefix := range slices.Concat(f.env.dirs("VIRTUAL_ENV"), f.env.dirs("CONDA_PREFIX")) {
		files = append(files, globIn(f.onMachine(prefix), "lib/python3*/site-packages/torch/lib/"+name)...)
	}
	return files
}

func (f *facts) loadWheels() {
	var conda []string
	for _, prefix := range f.env.dirs("CONDA_PREFIX") {
		conda = append(conda, filepath.Join(prefix, "lib"))
	}
	for _, file := range slices.Concat(f.wheelLibraries("libamdhip64.so"), f.wheelLibraries("libhsa-runtime64.so")) {
		f.addLoad(load{severity: Warning, imported: true}, file, append(f.locateAll(conda), f.usersLibraryPath()...))
	}
}

// addLoad loads a file with all that it needs and opens. It returns nil for what is not ELF.
func (f *facts) addLoad(l load, file loader.File, libraryPath []loader.File) *loader.Process {
	l.Process = loader.New(f.Machine, libraryPath)
	if l.Load(file) == nil && len(l.Problems) == 0 {
		return nil
	}
	f.followOpens(l.Process)
	f.loads = append(f.loads, l)
	return l.Process
}

func (f *facts) followOpens(process *loader.Process) {
	for i := 0; i < len(process.Objects); i++ {
		object := process.Objects[i]
		part, _ := f.hardware.PartOf(object.Name)
		if !part.Libraries.Match(object.Name) {
			continue
		}
		for _, open := range part.Opens {
			if name := f.openedName(process, object, open); name != "" {
				process.Open(object, name)
			}
		}
	}
}

var wholeSoname = regexp.MustCompile(`^[\w+-]+\.so(\.\d+)*$`)

// openedName is the name that an object gives dlopen, or nothing if it makes no such call.
func (f *facts) openedName(process *loader.Process, object *loader.Object, open manifest.Dlopen) string {
	names := filter(object.Machine.Mentions(object.Path, open.Library), wholeSoname.MatchString)
	if i := slices.IndexFunc(names, func(name string) bool { return process.CanOpen(object, name) }); i >= 0 {
		return names[i]
	}
	if len(names) > 0 {
		return names[0]
	}
	// The name may be put together at run time. checkComponents reports it if there is no such file.
	if part, _ := f.hardware.PartOf(open.Library); f.presumesOpen(open) && f.rocm != nil && f.rocm.holds(object.File) {
		if file, found := first(f.rocm.parts[part.Component].libraries); found {
			return "$ORIGIN/" + relativeTo(object.File, file)
		}
	}
	return ""
}

func relativeTo(from, to loader.File) string {
	path, _ := filepath.Rel(from.Join("..").Real().Path, to.Real().Path) // Both are absolute.
	return path
}

func (f *facts) presumesOpen(open manifest.Dlopen) bool {
	return !open.Releases.IsZero() && !f.release.IsZero() && open.Releases.Matches(f.release)
}
