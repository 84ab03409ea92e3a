package doctor

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"rocmup/doctor/gpucode"
	"rocmup/machine/host"
	"rocmup/machine/loader"
	"rocmup/manifest"
	"rocmup/rocm"
)

// applicationSpec is an entry of applications.toml, which explains the fields.
type applicationSpec struct {
	Name     string   `toml:"name"`
	Commands []string `toml:"commands"`
	Files    []string `toml:"files"`
	Wheels   []string `toml:"wheels"`
	Certain  bool     `toml:"certain"`
	Service  string   `toml:"service"`
	Backend  struct {
		Dirs        []string `toml:"dirs"`
		Beside      string   `toml:"beside"`
		Libraries   []string `toml:"libraries"`
		Instead     []string `toml:"instead"`
		BundlesROCm bool     `toml:"bundles_rocm"`
		Fix         string   `toml:"fix"`
	} `toml:"backend"`
	Lookups    []lookup       `toml:"lookups"`
	DistroFix  string         `toml:"distro_fix"`
	Opens      []string       `toml:"opens"`
	NamesPaths string         `toml:"names_paths"`
	Needs      rocm.Component `toml:"needs"`
	Sandboxed  []string       `toml:"sandboxed"`
	Broken     []knownFailure `toml:"broken"`
}

type knownFailure struct {
	With rocm.Spec `toml:"with"`
	// Hosts limits it to the system's ROCm on those distros.
	Hosts     manifest.Patterns `toml:"hosts"`
	GPUs      manifest.Patterns `toml:"gpus"`
	WorksWith string            `toml:"works_with"`
}

type lookup struct {
	Variable string   `toml:"variable"`
	File     string   `toml:"file"`
	Defaults []string `toml:"defaults"`
	Dir      string   `toml:"dir"`
}

// application is what was found of one that is installed, named or in the text.
type application struct {
	applicationSpec
	// inText and named say that the user asks about it.
	inText, named bool
	// lacksBackendIn is its library directory, if that has no backend for ROCm.
	lacksBackendIn string
	// kernelTargets are the GPUs that its bundled rocBLAS has files for.
	kernelTargets []gpucode.TargetID
	// failedLookups are those that find nothing, although the ROCm in use has the file.
	failedLookups []lookup
	opensNothing  bool
	misplaced     []misplacedFile
	sandbox       string
	// service is zero if it has no unit.
	service host.Service
}

// misplacedFile is a path that something names and that does not exist, with the installation's file of that name.
type misplacedFile struct{ named, actual string }

func (g gatherer) readApplications(sightings []sighting) {
	var named []string
	if g.binary != nil {
		named = append(named, filepath.Base(g.binary.path))
	}
	if g.process != nil {
		named = append(named, g.process.Command)
	}
	for _, spec := range loadCatalogue().Applications {
		app := application{applicationSpec: spec}
		app.inText = slices.ContainsFunc(sightings, func(s sighting) bool { return s.Application == spec.Name })
		app.named = slices.ContainsFunc(spec.Commands, func(name string) bool { return slices.Contains(named, name) })
		command, onPath := g.commandOf(spec)
		sites := filter(g.sitePackages(), func(site loader.File) bool { return len(site.Glob(spec.Wheels...)) > 0 })
		app.sandbox, _ = first(g.existing(spec.Sandboxed))
		if !app.inText && !app.named && !onPath && len(sites) == 0 && app.sandbox == "" && len(g.existing(spec.Files)) == 0 {
			continue
		}
		if onPath {
			g.readBackend(&app, command.Real().Join(".."))
		}
		// A wheel of AMD's SDK is found by its place, with no variable.
		if !slices.ContainsFunc(sites, func(site loader.File) bool { return site.Join("_rocm_sdk_core").Exists() }) {
			app.failedLookups = filter(spec.Lookups, g.fails)
		}
		app.opensNothing = len(spec.Opens) > 0 && g.known.libraries && !slices.ContainsFunc(spec.Opens, func(name string) bool {
			return loader.New(g.Machine, g.usersLibraryPath()).CanOpen(nil, name) || g.Machine.Exists(optROCm+"/lib/"+name)
		})
		for _, site := range sites {
			for _, text := range g.Machine.Mentions(site.Join(spec.NamesPaths).Path, optROCm) {
				app.misplaced = append(app.misplaced, g.misplacedAt(pathInText.FindString(text))...)
			}
		}
		if spec.Service != "" && g.process == nil {
			app.service = g.Machine.Service(spec.Service)
		}
		g.applications = append(g.applications, app)
	}
}

const optROCm = "/opt/rocm"

var pathInText = regexp.MustCompile(`^[\w/.+-]*`)

func (g gatherer) commandOf(spec applicationSpec) (loader.File, bool) {
	if g.binary != nil && slices.Contains(spec.Commands, filepath.Base(g.binary.path)) {
		return loader.File{Machine: g.here, Path: g.binary.path}, true
	}
	if g.process != nil && g.process.Program != "" && slices.Contains(spec.Commands, g.process.Command) {
		return g.onMachine(g.process.Program), true
	}
	for _, name := range spec.Commands {
		if file, found := g.lookPath(name); found {
			return file, true
		}
	}
	return loader.File{}, false
}

// existing keeps the paths that exist. A leading ~ is the user's home.
func (g gatherer) existing(paths []string) []string {
	return filter(mapped(paths, func(path string) string { return strings.Replace(path, "~", g.env["HOME"], 1) }),
		g.Machine.Exists)
}

// sitePackages lists the package directories of the Python environment, else those of the system's Python.
func (g gatherer) sitePackages() []loader.File {
	if g.python.dir == "" {
		return g.onMachine("/usr/local").Glob("lib/python3*/dist-packages", "lib*/python3*/site-packages")
	}
	return mapped(g.python.sites, g.fileAt)
}

func (g gatherer) readBackend(app *application, bin loader.File) {
	var dirs []loader.File
	for _, pattern := range app.Backend.Dirs {
		if rest, up := strings.CutPrefix(pattern, "../"); up {
			dirs = append(dirs, bin.Join("..").Glob(rest)...)
		} else {
			dirs = append(dirs, bin.Glob(pattern)...)
		}
	}
	for _, dir := range dirs {
		if backend, found := first(dir.Glob(app.Backend.Libraries...)); found {
			path := slices.Concat([]loader.File{backend.Join(".."), dir}, g.usersLibraryPath())
			g.addLoad(load{severity: Warning, imported: true, bundlesROCm: app.Backend.BundlesROCm}, backend, path)
			if app.Backend.BundlesROCm {
				app.kernelTargets = kernelTargetsIn(backend.Join(".."))
			}
			return
		}
	}
	if slices.ContainsFunc(dirs, func(dir loader.File) bool { return len(dir.Glob(app.Backend.Instead...)) > 0 }) {
		return
	}
	dir, _ := first(filter(dirs, func(dir loader.File) bool { return len(dir.Glob(app.Backend.Beside)) > 0 }))
	app.lacksBackendIn = dir.Path
}

// fails reports whether a lookup finds nothing, although the ROCm in use has the file.
func (g gatherer) fails(l lookup) bool {
	if g.rocm == nil || g.rocm.Prefix == distroPrefix || len(g.fileAt(g.rocm.root).Join(l.Dir).Glob(l.File)) == 0 {
		return false
	}
	dirs := g.applied.dirs(l.Variable)
	if dirs == nil {
		dirs = mapped(l.Defaults, func(dir string) string {
			return strings.Replace(dir, "$ROCM_PATH", cmp.Or(g.applied["ROCM_PATH"], "unset"), 1)
		})
	}
	return !slices.ContainsFunc(dirs, func(dir string) bool {
		return filepath.IsAbs(dir) && len(g.locate(dir).Glob(l.File)) > 0
	})
}

// misplacedAt finds the installation's counterpart of an absolute path that does not exist.
func (g gatherer) misplacedAt(path string) []misplacedFile {
	if g.rocm == nil || !filepath.IsAbs(path) || !isAbsent(g.locate(path)) ||
		within(path, g.rocm.Prefix) && g.rocm.isUnpacked() {
		return nil
	}
	root := g.fileAt(g.rocm.root)
	candidates := mapped(g.rocm.Layout.Libraries, func(dir string) loader.File {
		return root.Join(dir).Join(filepath.Base(path))
	})
	// The longest end of the path that the tree has: /opt/rocm-5.7.1/hip/bin/hipcc may be its bin/hipcc.
	for _, rest, _ := strings.Cut(path[1:], "/"); strings.Contains(rest, "/"); _, rest, _ = strings.Cut(rest, "/") {
		candidates = append(candidates, root.Join(rest))
	}
	if actual, found := first(filter(candidates, loader.File.Exists)); found {
		return []misplacedFile{{path, actual.Path}}
	}
	return nil
}

// readText takes from the text to explain the paths that it misses, and the variables that the program had.
func (g gatherer) readText(sightings []sighting) {
	for _, s := range sightings {
		if s.Path {
			g.missedPaths = append(g.missedPaths, s.subject)
		}
		if s.Path && !g.isDanglingICD(s.subject) {
			g.misplaced = append(g.misplaced, g.misplacedAt(s.subject)...)
		}
		if s.Command && g.rocm != nil {
			found := g.fileAt(g.rocm.root).Glob("bin/"+s.subject, "*/bin/"+s.subject)
			if command, installed := first(found); installed {
				g.offPath = appendNew(g.offPath, command.Path)
			}
		}
		if s.Source {
			g.failedSources = append(g.failedSources, s)
		}
		if i := strings.IndexAny(s.subject, ":="); s.Variable && g.applied[s.subject[:i]] != s.subject[i+1:] {
			g.textVariables = append(g.textVariables, setting{name: s.subject[:i], value: s.subject[i+1:]})
		}
		g.aboutPackages = g.aboutPackages || s.Unmet
	}
}

var hipVersionMacro = regexp.MustCompile(`(?s)HIP_VERSION_MAJOR (\d+).*HIP_VERSION_MINOR (\d+)`)

// readSurroundings reads what lies outside ROCm and can still break its use.
func (g gatherer) readSurroundings() {
	context := g.Machine.Mentions(filepath.Join(g.env["HOME"], ".docker/config.json"), `"currentContext": "desktop`)
	g.dockerDesktop = g.env["DOCKER_HOST"] == "" && (strings.HasPrefix(g.env["DOCKER_CONTEXT"], "desktop") ||
		g.env["DOCKER_CONTEXT"] == "" && len(context) > 0)
	g.devIsNoExec = slices.ContainsFunc(g.gpus, g.sharesTheCPUsMemoryMap) && g.Machine.DevIsNoExec()
	g.hasOptROCm = !isAbsent(g.onMachine(optROCm)) && (g.Machine.Exists(optROCm) || !g.known.etc)
	if g.rocm == nil {
		return
	}
	series := func(file loader.File) string {
		return hipVersionMacro.ReplaceAllString(hipVersionMacro.FindString(file.Machine.Value(file.Path)), "$1.$2")
	}
	const versionHeader = "include/hip/hip_version.h"
	if header := g.onMachine(distroPrefix).Join(versionHeader); header.Exists() && !g.rocm.holds(header.Locate()) {
		if theirs := series(header); theirs != cmp.Or(series(g.fileAt(g.rocm.root).Join(versionHeader)), g.release.Series()) {
			g.foreignHeaders = cmp.Or(theirs, unknown)
		}
	}
}
