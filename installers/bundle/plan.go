package bundle

import (
	"cmp"
	_ "embed"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"rocmup/doctor/gpucode"
	"rocmup/installers/stage/shape"
	"rocmup/internal/fault"
	"rocmup/internal/set"
	"rocmup/manifest"
	"rocmup/rocm"
)

const (
	launchersDir = "bin"
	programsDir  = "libexec"
	librariesDir = "lib"
)

// plan is a bundle before any of it is written.
type plan struct {
	Request
	toolchainFiles

	objects  []*object
	programs map[string]*object
	// glibc maps the sonames of its libraries that are loaded to their files.
	glibc      map[string]string
	usesOpenCL bool
	gpus       []rocm.Target
	packages   []Package
	// items are by their paths in the bundle, and libraryDirs are those that hold libraries.
	items       map[string]*item
	libraryDirs []string
}

// item is a link, a text, or a copy of source.
type item struct {
	File
	text, source string
	executable   bool
	// object is set if the copy is to find its libraries in the bundle.
	object *object
	// redirects maps the paths of data files that are compiled into it to their places in the bundle.
	redirects map[string]string
}

func (p *plan) add(added *item) error {
	added.source = p.asUnpacked(added.source)
	earlier := p.items[added.Path]
	switch {
	case !filepath.IsLocal(added.Path):
		return fault.Errorf("%s is expected at %s, which is outside the bundle", added.source, added.Path).
			Next("build its library so that it looks beside itself")
	case earlier == nil:
		p.items[added.Path] = added
	case earlier.source != added.source:
		return fault.Errorf("%s and %s would both be %s", earlier.source, added.source, added.Path).
			Next("make the programs use the same one, or make a bundle for each")
	}
	return nil
}

func (p *plan) addLink(at string, to *item) error {
	link, _ := filepath.Rel(path.Dir(at), to.Path) // Both are relative to the bundle.
	return p.add(&item{File: File{Path: at, Link: link}, source: to.source})
}

// addObjects places the programs and libraries, with a link for each further name.
func (p *plan) addObjects() (err error) {
	placed := map[*object]*item{}
	for _, name := range slices.Sorted(maps.Keys(p.programs)) {
		at, o := path.Join(programsDir, name), p.programs[name]
		if placed[o] != nil {
			err = cmp.Or(err, p.addLink(at, placed[o]))
		} else {
			placed[o] = &item{File: File{Path: at}, source: o.RealPath, object: o}
			err = cmp.Or(err, p.add(placed[o]))
		}
	}
	taken := map[string]string{}
	for _, o := range set.Filter(p.objects, func(o *object) bool { return placed[o] == nil }) {
		dir := librariesDir
		if name, _ := p.inToolchain(o.RealPath); p.isOfRelease(o.RealPath) {
			dir = path.Dir(name)
		}
		p.libraryDirs = set.Union(p.libraryDirs, []string{dir})
		library := &item{File: File{Path: path.Join(dir, path.Base(cmp.Or(o.ELF.Soname, o.Name)))}, source: o.RealPath, object: o}
		err = cmp.Or(err, p.add(library))
		for _, name := range o.names {
			if other := cmp.Or(taken[name], o.RealPath); other != o.RealPath {
				return fault.Errorf("%s is both %s and %s", name, other, o.RealPath).
					Next("make the programs use the same one, or make a bundle for each")
			}
			taken[name], err = o.RealPath, cmp.Or(err, p.addLink(path.Join(dir, name), library))
		}
		for _, at := range p.pluginPlaces(o) {
			err = cmp.Or(err, p.addLink(at, library))
		}
	}
	return err
}

// pluginPlaces lists where a program may look for a plug-in: beside itself, and where that lay as seen from the program.
func (p *plan) pluginPlaces(o *object) (places []string) {
	if o.pluginPath == "" {
		return nil
	}
	dir, name := filepath.Split(o.pluginPath)
	for _, program := range p.programs {
		relative, _ := filepath.Rel(filepath.Dir(program.RealPath), p.Machine.RealPath(dir)) // Both are absolute.
		places = append(places, path.Join(programsDir, name), path.Join(programsDir, relative, name))
	}
	return set.Filter(set.Union(places), filepath.IsLocal)
}

// addData adds the files that the libraries open, for the bundle's GPUs.
func (p *plan) addData() error {
	layout := p.Manifest.LayoutOf(p.Build)
	for _, at := range slices.Sorted(maps.Keys(p.items)) {
		if library := p.items[at]; library.object != nil {
			if err := cmp.Or(p.addOwnData(library, layout), p.addPacks(library), p.addHostData(library, layout)); err != nil {
				return err
			}
		}
	}
	return nil
}

// addBeside puts a file where a library will find it from its own new place.
func (p *plan) addBeside(library *item, file string) error {
	relative, _ := filepath.Rel(filepath.Dir(library.object.RealPath), file) // Both are absolute.
	return p.add(&item{File: File{Path: path.Join(path.Dir(library.Path), relative)}, source: p.Machine.RealPath(file)})
}

// addOwnData adds what one of ROCm's libraries keeps under its own name: rocblas/library, share/miopen/db.
func (p *plan) addOwnData(library *item, layout manifest.Layout) error {
	o := library.object
	if !p.isROCm(o.ELF.Soname) {
		return nil
	}
	stem, dir := strings.ToLower(stemOf(o.ELF.Soname)), filepath.Dir(o.RealPath)
	roots := slices.Concat(p.Machine.Find(dir, stem), p.Machine.Find(dir, stem+"_*.db"), p.Machine.Find(p.root+"/share", stem))
	if filepath.Base(filepath.Dir(dir)) == stem {
		// Before 5.2 each library has a prefix of its own.
		roots = slices.Concat(roots, p.Machine.Find(dir, "library"), p.Machine.Find(filepath.Dir(dir)+"/share", stem))
	}
	var present []rocm.Target
	for _, root := range roots {
		files, err := filesIn(root)
		if err != nil {
			return err
		}
		for _, file := range files {
			target, isKernel := shape.KernelTarget(layout.KernelDirs, strings.TrimPrefix(file, p.root+"/"))
			if isKernel {
				present = append(present, target)
			}
			// A helper program would need its own libraries. rocFFT, which has one, then compiles in the process.
			if info, err := p.Machine.Object(file); isKernel && !p.keeps(target) || err == nil && info.Interpreter != "" {
				continue
			}
			if err := p.addBeside(library, file); err != nil {
				return err
			}
		}
	}
	return p.checkKernels(present)
}

// filesIn lists the files at or below a path, apart from those that only a developer reads.
func filesIn(root string) (files []string, _ error) {
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return []string{root}, err
	}
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && slices.Contains([]string{"cmake", "doc", "samples", "test"}, entry.Name()) {
			return fs.SkipDir
		}
		if info, err := os.Stat(filepath.Join(root, name)); err == nil && info.Mode().IsRegular() {
			files = append(files, filepath.Join(root, name))
		}
		return err
	})
	return files, err
}

// addPacks adds the kpack files that hold a library's code.
func (p *plan) addPacks(library *item) error {
	for _, pattern := range library.object.code.Packs {
		before, after, varies := strings.Cut(pattern, gpucode.PackPlaceholder)
		dir, name := filepath.Split(before)
		if varies {
			name += "*" + after
		}
		for _, pack := range p.file(dir).Glob(name) {
			code, err := gpucode.Read(pack.Path)
			if err == nil && slices.ContainsFunc(code.Targets, func(id gpucode.TargetID) bool { return p.keeps(id.Processor()) }) {
				err = p.addBeside(library, pack.Path)
			}
			if err != nil {
				return fmt.Errorf("cannot take %s: %w", pack.Path, err)
			}
		}
	}
	return nil
}

// addHostData adds a file such as amdgpu.ids, whose absolute path is compiled into a library.
func (p *plan) addHostData(library *item, layout manifest.Layout) error {
	for data, libraries := range layout.HostData {
		if !slices.ContainsFunc(libraries, func(pattern string) bool {
			return manifest.Patterns{path.Base(pattern)}.Match(library.object.ELF.Soname)
		}) {
			continue
		}
		at, _ := shape.PlaceRelease(manifest.Patterns{"usr"}, data[1:], true)
		constants, _ := constantsOf(library.source)
		isData := func(text string) bool { return path.IsAbs(text) && path.Base(text) == path.Base(data) }
		for _, compiled := range set.Filter(constants, isData) {
			unpacked, _ := shape.PlaceForHost(compiled[1:])
			if sources := set.Filter([]string{filepath.Join(p.root, unpacked), compiled}, p.Machine.Exists); len(sources) > 0 {
				library.redirects = map[string]string{compiled: at}
				return p.add(&item{File: File{Path: at}, source: p.Machine.RealPath(sources[0])})
			}
		}
	}
	return nil
}
