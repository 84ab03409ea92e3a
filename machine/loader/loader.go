// Package loader works out which files glibc's dynamic loader would map into a
// process, and where it would fail, without running anything.
package loader

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"rocmup/machine/elfinfo"
	"rocmup/machine/host"
	"rocmup/rocm"
)

// File is a path on a machine. A toolchain is on this one, while the libraries
// that it takes from the host may be on a recorded one.
type File struct {
	Machine *host.Machine
	Path    string
}

// Join returns the file at a path below f.
func (f File) Join(relative string) File { return File{f.Machine, filepath.Join(f.Path, relative)} }

// Exists reports whether the path leads to something.
func (f File) Exists() bool { return f.Machine != nil && f.Machine.Exists(f.Path) }

// Real is the same file with the links in its path resolved.
func (f File) Real() File { return File{f.Machine, f.Machine.RealPath(f.Path)} }

// Program is the program behind f if f is one of a toolchain's launchers, and else f.
func (f File) Program() File {
	if program := (File{f.Machine, rocm.BehindLauncher(f.Real().Path)}); program.Exists() {
		return program
	}
	return f
}

// Find lists the entries of a directory whose names match a pattern.
func (f File) Find(pattern string) (found []File) {
	for _, path := range f.Machine.Find(f.Path, pattern) {
		found = append(found, File{f.Machine, path})
	}
	return found
}

// Glob lists the files below a directory that match any of the patterns. The directory's name is not a pattern.
func (f File) Glob(patterns ...string) (found []File) {
	for _, pattern := range patterns {
		name, rest, deeper := strings.Cut(pattern, "/")
		for _, match := range f.Find(name) {
			if deeper {
				found = append(found, match.Glob(rest)...)
			} else if match.Exists() {
				found = append(found, match)
			}
		}
	}
	return found
}

// Location says where a file is. Unlike a File, it cannot be used to read a machine.
type Location struct {
	Path, RealPath string
	// Local says that it is on the machine that rocmup runs on.
	Local bool
}

// Locate resolves the file's path.
func (f File) Locate() Location { return Location{f.Path, f.Real().Path, f.Machine.IsLocal()} }

// Object is a file that has been mapped.
type Object struct {
	Location
	// Name is what it was asked for as.
	Name string
	// ELF is empty for a file that exists but whose contents are unknown.
	ELF elfinfo.Object
	// Parent is what first asked for it.
	Parent *Object
	// Opened says that it was asked for with dlopen.
	Opened bool
	// OnHost says that it is in one of the host's default library directories.
	OnHost bool

	// origin is what $ORIGIN means. It is resolved once, since every search below the object needs it.
	origin func() string
}

// Chain lists the objects that led to this one, itself last.
func (o *Object) Chain() []*Object {
	if o == nil {
		return nil
	}
	return append(o.Parent.Chain(), o)
}

// Problem is a reason why loading fails.
type Problem struct {
	// NeededBy is nil if the file was asked for directly.
	NeededBy *Object
	Library  string
	// Opened says that Library is asked for with dlopen.
	Opened bool
	// Found is the file that was taken for Library, if any. It is Damaged, or lacks Versions.
	Found    Location
	Damaged  error
	Versions []string
}

// Process is one program's address space in the making.
type Process struct {
	// preloaded maps sonames to the files of LD_PRELOAD.
	preloaded map[string]File

	Objects  []*Object
	Problems []Problem

	host        *host.Machine
	libraryPath []File
	byName      map[string]*Object
	files       map[*Object]File
}

// New starts an empty process on a machine, with the directories of LD_LIBRARY_PATH.
func New(machine *host.Machine, libraryPath []File) *Process {
	return &Process{host: machine, libraryPath: libraryPath, byName: map[string]*Object{}, files: map[*Object]File{}}
}

// FileOf returns the file of one of the process's objects.
func (p *Process) FileOf(object *Object) File { return p.files[object] }

// Load maps a program or library and all that it needs. It returns nil for a
// file that is not x86-64 ELF, such as a script.
func (p *Process) Load(file File) *Object {
	info, err := file.Machine.Object(file.Path)
	if errors.Is(err, elfinfo.ErrDamaged) {
		p.Problems = append(p.Problems, Problem{Library: filepath.Base(file.Path), Found: file.Locate(), Damaged: err})
	}
	if err != nil || info.Foreign {
		return nil
	}
	start := len(p.Objects)
	object := p.add(file, &Object{Name: filepath.Base(file.Path), ELF: *info})
	p.complete(start)
	return object
}

// Open does what dlopen does when the given object calls it, which may be nil.
// It returns nil if the library is not found.
func (p *Process) Open(by *Object, name string) *Object {
	start := len(p.Objects)
	object := p.require(by, name, true)
	p.complete(start)
	return object
}

// Preload makes the files answer for their sonames, as LD_PRELOAD does. One is loaded only if something needs it.
func (p *Process) Preload(files []File) {
	p.preloaded = map[string]File{}
	for _, file := range files {
		if info, err := file.Machine.Object(file.Path); err == nil && !info.Foreign && info.Soname != "" {
			p.preloaded[info.Soname] = file
		}
	}
}

// CanOpen reports whether Open would find a file.
func (p *Process) CanOpen(by *Object, name string) bool {
	_, found := p.search(by, name)
	return found || p.byName[name] != nil
}

// complete loads breadth first, as the loader does: the order decides which of two copies wins.
func (p *Process) complete(start int) {
	for i := start; i < len(p.Objects); i++ {
		for _, name := range p.Objects[i].ELF.Needed {
			p.require(p.Objects[i], name, false)
		}
	}
	for _, object := range p.Objects[start:] {
		p.checkVersions(object)
	}
}

func (p *Process) require(by *Object, name string, opened bool) *Object {
	if object := p.byName[name]; object != nil {
		return object
	}
	file, found := p.search(by, name)
	if !found {
		p.Problems = append(p.Problems, Problem{NeededBy: by, Library: name, Opened: opened})
		return nil
	}
	object := &Object{Name: name, Parent: by, Opened: opened}
	if info, err := file.Machine.Object(file.Path); err == nil {
		object.ELF = *info
	} else if errors.Is(err, elfinfo.ErrDamaged) {
		p.Problems = append(p.Problems, Problem{
			NeededBy: by, Library: name, Opened: opened, Found: file.Locate(), Damaged: err,
		})
	}
	p.byName[name] = p.add(file, object)
	return p.byName[name]
}

// add returns the earlier object if the same file is already mapped under another name.
func (p *Process) add(file File, object *Object) *Object {
	object.Location = file.Locate()
	same := func(other *Object) bool { return other.RealPath == object.RealPath && other.Local == object.Local }
	if i := slices.IndexFunc(p.Objects, same); i >= 0 {
		return p.Objects[i]
	}
	p.files[object], object.OnHost = file, file.Machine == p.host && host.IsDefaultLibraryDir(filepath.Dir(file.Path))
	// The kernel resolves a program's links; a library keeps the path by which it was found.
	origin := filepath.Dir(object.Path)
	if object.Parent == nil && object.ELF.Interpreter != "" {
		origin = filepath.Dir(object.RealPath)
	}
	object.origin = sync.OnceValue(func() string { return file.Machine.RealPath(origin) })
	p.Objects = append(p.Objects, object)
	if soname := object.ELF.Soname; soname != "" && p.byName[soname] == nil {
		p.byName[soname] = object
	}
	return object
}

func (p *Process) checkVersions(object *Object) {
	for _, name := range object.ELF.Needed {
		provider := p.byName[name]
		// A library with no versions at all only draws a warning.
		if provider == nil || len(provider.ELF.Defines) == 0 {
			continue
		}
		lacking := slices.DeleteFunc(slices.Clone(object.ELF.Requires[name]),
			func(v string) bool { return slices.Contains(provider.ELF.Defines, v) })
		if len(lacking) > 0 {
			p.Problems = append(p.Problems, Problem{
				NeededBy: object, Library: name, Found: provider.Location, Versions: lacking,
			})
		}
	}
}

// search follows the order of ld.so(8).
func (p *Process) search(by *Object, name string) (File, bool) {
	if file, found := p.preloaded[name]; found {
		return file, true
	}
	if by == nil {
		by = &Object{origin: func() string { return "/" }}
	}
	if strings.Contains(name, "/") {
		return FirstLoadable(p.expand(by, name), "")
	}
	var dirs []File
	// DT_RPATH is inherited, unless the object that asks has DT_RUNPATH.
	for ancestor := by; ancestor != nil && by.ELF.RunPath == nil; ancestor = ancestor.Parent {
		dirs = append(dirs, p.expand(ancestor, ancestor.ELF.RPath...)...)
	}
	if file, found := FirstLoadable(slices.Concat(dirs, p.libraryPath, p.expand(by, by.ELF.RunPath...)), name); found {
		return file, true
	}
	path := p.host.FindLibrary(name)
	if path == "" || by.ELF.NoDefaultDirs && host.IsDefaultLibraryDir(filepath.Dir(path)) {
		return File{}, false
	}
	return File{p.host, path}, true
}

// expand turns an object's paths into the files that they may mean. One that is
// relative depends on where the program is started, and is passed over.
func (p *Process) expand(object *Object, paths ...string) (files []File) {
	machine := cmp.Or(p.files[object].Machine, p.host)
	for _, path := range paths {
		path = strings.NewReplacer("${ORIGIN}", "$ORIGIN", "${LIB}", "$LIB", "${PLATFORM}", "x86_64", "$PLATFORM",
			"x86_64").Replace(path)
		if strings.Contains(path, "$LIB") {
			files = append(files, p.expand(object, strings.ReplaceAll(path, "$LIB", "lib/x86_64-linux-gnu"),
				strings.ReplaceAll(path, "$LIB", "lib64"))...)
			continue
		}
		if rest, ok := strings.CutPrefix(path, "$ORIGIN"); ok {
			// ".." leaves the real directory, not the link to it.
			files = append(files, File{machine, filepath.Clean(object.origin() + rest)})
		} else if filepath.IsAbs(path) {
			files = append(files, File{p.host, path})
			if machine != p.host && !host.IsDefaultLibraryDir(path) {
				files = append(files, File{machine, path})
			}
		}
	}
	return files
}

// FirstLoadable returns the first file of that name in the directories that the loader would not skip.
func FirstLoadable(dirs []File, name string) (File, bool) {
	for _, dir := range dirs {
		file := dir.Join(name)
		if !file.Exists() || file.Machine.IsDir(file.Path) {
			continue
		}
		if info, err := file.Machine.Object(file.Path); err != nil || !info.Foreign {
			return file, true
		}
	}
	return File{}, false
}
