package doctor

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"rocmup/machine/loader"
	"rocmup/manifest"
	"rocmup/rocm"
)

const libraryPathVariable = "LD_LIBRARY_PATH"

// load is what the dynamic loader would map for one program or library, and where it would fail.
type load struct {
	objects  []*loader.Object
	problems []loader.Problem
	// component is empty for a file that is not part of the installation.
	component rocm.Component
	// severity is that of its problems.
	severity Severity
	// imported says that its first object is loaded with dlopen.
	imported bool
	// bundlesROCm says that the application is meant to use a ROCm of its own.
	bundlesROCm bool
	// bundled maps the ROCm libraries that it loads to the copies that lie beside its first object.
	bundled map[string]loader.Location
}

// hsaRuntime is a copy of libhsa-runtime64, with the kernel interfaces that it can use.
type hsaRuntime struct {
	loader.Location
	// release is zero if it is unknown.
	release rocm.Version
	// builtForWSL marks AMD's older, separate runtime for WSL. Newer ones open a library for it.
	usesKFD, builtForWSL, opensDXGLibrary bool
	// dxg is the file that it gets for that library, and versionedDXG the name of a copy beside it.
	dxg, versionedDXG string
}

func (g gatherer) libraryPath(env environment) []loader.File {
	return mapped(env.dirs(libraryPathVariable), g.locate)
}

// usersLibraryPath is what the loader gets for a program that the user starts.
func (g gatherer) usersLibraryPath() []loader.File {
	if g.ownLibraryPath {
		return g.libraryPath(g.env)
	}
	return g.libraryPath(g.applied)
}

func (g gatherer) readLoads(sightings []sighting) {
	if g.rocm != nil {
		g.loadParts()
	}
	conda := mapped(g.env.dirs("CONDA_PREFIX"), func(prefix string) loader.File { return g.locate(prefix).Join("lib") })
	for _, file := range slices.Concat(g.wheelLibraries("libamdhip64.so"), g.wheelLibraries("libhsa-runtime64.so")) {
		g.addLoad(load{severity: Warning, imported: true}, file, slices.Concat(conda, g.usersLibraryPath()))
	}
	for _, s := range sightings {
		if s.Needs != "" {
			g.wanted = appendNew(g.wanted, s.Needs)
		}
		// Other libraries matter only if a part of ROCm or the binary needs them, which the checks see anyway.
		// A library that was opened by its whole path was never searched for.
		byPath := func(other sighting) bool { return other.Path && filepath.Base(other.subject) == s.subject }
		if s.Loads && !slices.ContainsFunc(sightings, byPath) &&
			(g.rocm != nil || len(g.Installed.State.Toolchains) > 0) && g.isROCmLibrary(s.subject) {
			process := loader.New(g.Machine, g.libraryPath(g.applied))
			process.Open(nil, s.subject)
			g.keep(load{severity: Error}, process)
		}
	}
}

func (g gatherer) loadParts() {
	libraryPath := g.libraryPath(g.applied)
	for _, part := range g.hardware.Parts {
		files := g.rocm.parts[part.Component]
		chosen := part.Core || g.rocm.isUnpacked() && slices.Contains(g.rocm.Components, part.Component)
		for _, file := range slices.Concat(files.libraries, files.commands, files.helpers) {
			// A library that only amd-smi needs is no reason to refuse the rest.
			secondary := len(files.commands) > 1 && file == files.commands[1]
			severity := errorIf(chosen && !part.Optional && !secondary)
			g.addLoad(load{component: part.Component, severity: severity, imported: part.Component == openCL},
				g.fileAt(file), libraryPath)
		}
	}
	// The parts name the main commands. A fault in any other one is a warning.
	for _, name := range slices.Sorted(maps.Keys(g.rocm.Layout.Commands)) {
		file := commandOf(g.fileAt(g.rocm.root), g.rocm.Layout, name)
		resolved := file.Real().Path
		if !slices.ContainsFunc(g.loads, func(l load) bool {
			return len(l.objects) > 0 && l.objects[0].RealPath == resolved
		}) {
			g.addLoad(load{component: rocm.Component(name), severity: Warning}, file, libraryPath)
		}
	}
	// Conda's python has a DT_RPATH, which puts the environment's libraries ahead of the host's.
	for _, prefix := range g.env.dirs("CONDA_PREFIX") {
		if cxx := g.onMachine(prefix + "/lib/libstdc++.so.6"); g.rocm.has(hsa) && cxx.Exists() {
			process := loader.New(g.Machine, libraryPath)
			process.Load(cxx)
			process.Load(g.fileAt(g.rocm.parts[hsa].libraries[0]))
			g.keep(load{severity: Warning}, process)
		}
	}
}

// wheelLibraries lists the copies of a library in the Python environment. AMD's wheels have it under its soname alone.
func (g gatherer) wheelLibraries(name string) (files []loader.File) {
	for _, dir := range mapped(g.python.sites, g.fileAt) {
		files = append(files, dir.Glob("torch/lib/"+name, "_rocm_sdk_core/lib/"+strings.TrimSuffix(name, "*")+"*")...)
	}
	return files
}

// addLoad loads a file with all that it needs and opens, and returns the objects. A file that is not ELF has none.
func (g gatherer) addLoad(l load, file loader.File, libraryPath []loader.File) []*loader.Object {
	process := loader.New(g.Machine, libraryPath)
	// LD_PRELOAD's entries are separated by colons or blanks.
	preloads := strings.Fields(strings.ReplaceAll(g.applied["LD_PRELOAD"], ":", " "))
	process.Preload(mapped(filter(preloads, filepath.IsAbs), g.locate))
	process.Load(file.Program())
	l.bundled = map[string]loader.Location{}
	for i := 0; i < len(process.Objects); i++ {
		object := process.Objects[i]
		part, isROCm := g.hardware.PartOf(object.Name)
		if beside := file.Join("..").Join(object.Name); isROCm && l.component == "" && beside.Exists() {
			l.bundled[object.Name] = beside.Locate()
		}
		for _, open := range part.Opens {
			if name := g.openedName(process, object, open); name != "" && part.Libraries.Match(object.Name) {
				process.Open(object, name)
			}
		}
	}
	g.keep(l, process)
	return process.Objects
}

func (g gatherer) keep(l load, process *loader.Process) {
	l.objects, l.problems = process.Objects, process.Problems
	g.loads = append(g.loads, l)
}

var wholeSoname = regexp.MustCompile(`^[\w+-]+\.so(\.\d+)*$`)

// openedName is the name that an object gives dlopen, or nothing if it makes no such call.
func (g gatherer) openedName(process *loader.Process, object *loader.Object, open manifest.Dlopen) string {
	names := filter(process.FileOf(object).Machine.Mentions(object.Path, open.Library), wholeSoname.MatchString)
	if name, found := first(append(filter(names, func(name string) bool { return process.CanOpen(object, name) }),
		names...)); found {
		return name
	}
	// The name may be put together at run time. checkComponents reports it if there is no such file.
	if part, _ := g.hardware.PartOf(open.Library); g.presumesOpen(open) && g.rocm.holds(object.Location) {
		if file, found := first(g.rocm.parts[part.Component].libraries); found {
			path, _ := filepath.Rel(process.FileOf(object).Join("..").Real().Path, file.RealPath) // Both are absolute.
			return "$ORIGIN/" + path
		}
	}
	return ""
}

func (f *facts) presumesOpen(open manifest.Dlopen) bool {
	return !open.Releases.IsZero() && !f.release.IsZero() && open.Releases.Matches(f.release)
}

// locateLibraries finds the other copies of the libraries that the loads ask for, which the fixes name.
func (g gatherer) locateLibraries() {
	g.hostLibraries, g.elsewhere = map[string]string{}, map[string]otherROCm{}
	for _, l := range g.loads {
		for _, problem := range l.problems {
			g.hostLibraries[problem.Library] = g.Machine.FindLibrary(problem.Library)
			g.locateInTree(problem.Library)
			g.locateElsewhere(problem.Library)
		}
		for _, object := range l.objects {
			if g.isROCmLibrary(object.Name) && !g.rocm.holds(object.Location) {
				g.locateInTree(filepath.Base(object.Path))
			}
		}
	}
	if !g.rocm.isSystem() {
		return
	}
	for _, library := range librariesOf(g.fileAt(g.rocm.root), g.rocm.Layout) {
		name := filepath.Base(library.Path)
		if part, _ := g.hardware.PartOf(name); !part.Core || strings.HasSuffix(name, ".so") {
			continue
		}
		if taken := loader.New(g.Machine, g.libraryPath(g.applied)).Open(nil, name); taken != nil &&
			!g.rocm.holds(taken.Location) {
			g.rocm.shadowed = append(g.rocm.shadowed, [2]loader.Location{library.Locate(), taken.Location})
			g.locateInTree(name)
		}
	}
}

func (g gatherer) locateInTree(name string) {
	if g.rocm == nil || strings.Contains(name, "/") {
		return
	}
	if file, found := loader.FirstLoadable(mapped(g.rocm.Layout.Libraries, g.fileAt(g.rocm.root).Join), name); found {
		g.rocm.libraries[name] = file.Path
	}
}

// otherROCm is an installation that is not in use: a toolchain by its name, else a directory of libraries.
type otherROCm struct{ toolchain, dir string }

func (g gatherer) locateElsewhere(name string) {
	if !g.isROCmLibrary(name) || strings.Contains(name, "/") {
		return
	}
	for _, dir := range g.onMachine("/opt").Glob("rocm*/lib", "rocm/core-*/lib") {
		if dir.Join(name).Exists() && !g.rocm.holds(dir.Locate()) {
			g.elsewhere[name] = otherROCm{dir: dir.Path}
		}
	}
	for _, t := range g.Installed.State.Toolchains {
		root := loader.File{Machine: g.here, Path: t.Prefix}
		if _, found := loader.FirstLoadable(mapped(t.Layout.Libraries, root.Join), name); found && t.Name != g.Toolchain.Name {
			g.elsewhere[name] = otherROCm{toolchain: t.Name}
		}
	}
}

// readRuntimes finds the HSA runtimes of the installation, the wheels and the binary.
func (g gatherer) readRuntimes() {
	if !g.wsl {
		return
	}
	files := g.wheelLibraries("libhsa-runtime64.so*")
	if g.binary != nil {
		files = append(files, loader.File{Machine: g.here, Path: filepath.Dir(g.binary.path)}.Find("libhsa-runtime64.so*")...)
		for _, object := range g.binary.objects {
			if strings.HasPrefix(object.Name, "libhsa-runtime64.so") && g.originOf(object.Location) != distroPrefix {
				files = append(files, g.fileAt(object.Location))
			}
		}
	}
	if g.rocm.has(hsa) {
		files = append(files, g.fileAt(g.rocm.parts[hsa].libraries[0]))
	}
	for _, file := range files {
		g.runtimes = appendNew(g.runtimes, g.describeRuntime(file))
	}
}

func (g gatherer) describeRuntime(file loader.File) hsaRuntime {
	runtime := hsaRuntime{
		Location: file.Locate(), usesKFD: mentionsAny(file, kfdDevice, "libhsakmt.so"),
		builtForWSL: mentionsAny(file, "libdxcore", "/dev/dxg"), opensDXGLibrary: mentionsAny(file, "librocdxg"),
	}
	if g.rocm.holds(runtime.Location) {
		runtime.release = g.release
	}
	// A wheel's release is in the name of its record: torch-2.9.1+rocm7.2, rocm_sdk_core-7.12.0.
	for _, record := range file.Join("../../..").Glob("torch-*+rocm*.dist-info", "rocm_sdk_core-*.dist-info") {
		name := filepath.Base(record.Path)
		runtime.release, _ = rocm.ParseVersion(name[max(strings.LastIndexByte(name, '+'), strings.IndexByte(name, '-'))+1:])
	}
	process := loader.New(g.Machine, g.usersLibraryPath())
	if library := process.Open(process.Load(file), dxgLibrary); library != nil {
		runtime.dxg = library.Path
	}
	if versioned, found := first(file.Join("..").Find(dxgLibrary + ".*")); found && !file.Join("../"+dxgLibrary).Exists() {
		runtime.versionedDXG = filepath.Base(versioned.Path)
	}
	return runtime
}
