package doctor

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"rocmup/internal/fetch"
	"rocmup/machine/aptconf"
	"rocmup/machine/host"
	"rocmup/machine/loader"
	"rocmup/machine/recording"
	"rocmup/machine/rpmconf"
	"rocmup/rocm"
	"rocmup/shims"
)

// gatherer reads the facts. Its methods, in the gather*.go files, are the only code here that reads a machine.
type gatherer struct {
	*facts
	Request
	// here is the machine that has the toolchains. It differs from Machine under --sysroot.
	here *host.Machine
}

// gather reads the machine as a program with the given environment meets it. It fails only on Binary, Python and PID.
func gather(request Request, environ []string, sightings []sighting) (*facts, error) {
	process, shell := request.Process, parseEnvironment(environ)
	if process != nil {
		request.Machine, environ = request.Machine.SeenBy(*process), process.Environ
		if t := toolchainOf(*process, request.Installed); t.Prefix != "" || !request.Inherits {
			request.Toolchain, request.Release = t, rocm.Version{}
		}
	}
	m := request.Machine
	g := gatherer{Request: request, here: m.Here(), facts: &facts{
		manifest: request.Manifest, hardware: request.Manifest.Hardware, distro: request.Manifest.Host(m),
		home: request.Installed.Home, current: request.Current, ownLibraryPath: request.OwnLibraryPath,
		release: request.Release, driver: m.Driver(), topology: m.Topology(), container: m.Container(), user: m.User(),
		wsl: m.IsWSL(), dxg: m.Exists("/dev/dxg"), gccs: m.GCCs(), process: process, shell: shell, unmet: request.unmet,
		foreign: process != nil && !request.Inherits, selinuxDeniesDevices: m.SELinuxDeniesDevices(),
	}}
	headers, _ := g.manifest.HostPackage("C++ headers", "")
	g.known = knowledge{
		gpus: m.GPUsKnown(), devices: m.DevicesKnown(), classes: m.Exists("/sys/class"), etc: m.Exists("/etc"),
		libraries: m.LibrariesKnown(), baseLibraries: m.IsLocal() || m.HasLibrary("libm.so.6"),
		noHeaders: m.IsLocal() && !headers.On(m),
	}
	g.readEnvironment(environ)
	g.readProcess()
	g.readInstallation()
	g.readGPUs()
	var err error
	if g.python, err = g.readPython(request.Python); err != nil {
		return nil, err
	}
	g.readLoads(sightings)
	if err := g.readBinary(); err != nil {
		return nil, err
	}
	g.readApplications(sightings)
	g.readICDs()
	g.readText(sightings)
	g.readSurroundings()
	g.locateLibraries()
	g.readRuntimes()
	g.readCompilers()
	g.readPackages()
	return g.facts, nil
}

// toolchainOf is the toolchain whose runtime a process has mapped, or zero.
func toolchainOf(process host.Running, installed shims.Installed) rocm.Toolchain {
	t, _ := first(filter(installed.State.Toolchains, func(t rocm.Toolchain) bool {
		dir := host.Local().RealPath(t.Prefix)
		return slices.ContainsFunc(process.Mapped, func(path string) bool { return within(path, dir) })
	}))
	return t
}

func (g gatherer) readProcess() {
	if g.process != nil {
		g.service = g.process.Service
		for _, path := range filter(g.process.Mapped, g.isROCmLibrary) {
			g.mappedROCm = append(g.mappedROCm, g.locate(path).Locate())
		}
	}
}

func (g gatherer) readEnvironment(environ []string) {
	g.env = parseEnvironment(environ)
	if !g.Machine.IsLocal() {
		for name, value := range g.env {
			g.env[name] = strings.Join(mapped(strings.Split(value, ":"), g.localPath), ":")
		}
	}
	g.applied = g.env
	if g.Toolchain.Prefix != "" && g.process == nil {
		g.applied = parseEnvironment(g.Installed.Environ(g.env.list(), g.Toolchain))
		g.own = parseEnvironment(g.Installed.Environ(g.env.list(), rocm.Toolchain{Name: rocm.System}))
	}
	g.paths, g.commands = map[string]namedPath{}, map[string]loader.Location{}
	for _, name := range slices.Concat([]string{"PATH", libraryPathVariable}, rootVariables, partVariables) {
		for _, path := range slices.Concat(g.env.dirs(name), g.applied.dirs(name)) {
			file := g.locate(path)
			hasRuntime := name == libraryPathVariable && len(file.Find("libhsa-runtime64.so*")) > 0
			g.paths[path] = namedPath{file.Locate(), isAbsent(file), hasRuntime || g.paths[path].hasRuntime}
		}
	}
	for _, name := range slices.Concat(knownCommands, []string{"cmake"}) {
		if file, found := g.lookPath(name); found {
			g.commands[name] = file.Locate()
		}
	}
}

// localPath turns a recorded machine's path into rocmup's home into the same path in this home.
func (g gatherer) localPath(path string) string {
	for _, t := range []rocm.Toolchain{g.Toolchain, g.Current} {
		if _, rest, ok := strings.Cut(path+"/", "/toolchains/"+t.Name+"/"); ok && t.Prefix != "" {
			return t.Path(rest)
		}
	}
	if strings.HasPrefix(path, "/") {
		for _, dir := range []string{g.home.Dir, g.Toolchain.LinkedDir} {
			if recorded := recording.Anonymous(g.here, dir); within(path, recorded) {
				return dir + path[len(recorded):]
			}
		}
	}
	return path
}

// locate decides which machine a variable's path is on. Toolchains are always on this one.
func (g gatherer) locate(path string) loader.File {
	for _, dir := range []string{g.Toolchain.Prefix, g.Toolchain.LinkedDir, g.Current.Prefix, g.home.Dir} {
		if within(path, dir) {
			return loader.File{Machine: g.here, Path: path}
		}
	}
	return g.onMachine(path)
}

func (g gatherer) onMachine(path string) loader.File {
	return loader.File{Machine: g.Machine, Path: path}
}

// lookPath finds a command as the user's shell would.
func (g gatherer) lookPath(name string) (loader.File, bool) {
	dirs := g.env.dirs("PATH")
	if _, set := g.env["PATH"]; !set {
		dirs = []string{"/usr/local/bin", "/usr/bin", "/bin"}
	}
	return first(filter(mapped(dirs, func(dir string) loader.File { return g.locate(dir).Join(name) }), loader.File.Exists))
}

// isAbsent is false for a path about which a recorded machine says nothing.
func isAbsent(file loader.File) bool {
	top, _, _ := strings.Cut(strings.TrimPrefix(file.Path, "/"), "/")
	return !file.Exists() && (file.Machine.IsLocal() || file.Machine.Exists("/"+top))
}

func mentionsAny(file loader.File, texts ...string) bool {
	return slices.ContainsFunc(texts, func(text string) bool { return len(file.Machine.Mentions(file.Path, text)) > 0 })
}

func (g gatherer) readGPUs() {
	g.devices = map[string]host.Device{}
	if device, exists := g.Machine.Device(kfdDevice); exists {
		g.devices[kfdDevice] = device
	}
	for _, found := range g.Machine.GPUs() {
		card := gpu{GPU: found}
		card.spec, card.known = g.hardware.Identify(found)
		card.lacksFirmware = filter(card.spec.Firmware, g.Machine.LacksFirmware)
		g.gpus = append(g.gpus, card)
		for _, n := range found.Nodes {
			device, exists := g.Machine.Device(n.RenderDevice())
			if exists {
				g.devices[n.RenderDevice()] = device
			}
			// The runtime skips a GPU whose render node is absent or denied, and numbers the rest afresh.
			if n.RenderDevice() == "" || !g.known.devices || exists && device.Open != host.CgroupDenied {
				g.reachable = append(g.reachable, node{n, card})
			}
		}
	}
	slices.SortFunc(g.reachable, func(a, b node) int { return cmp.Compare(a.Number, b.Number) })
	g.visible = g.chosenBy(g.hipVariable())
}

func (g gatherer) readPackages() {
	g.packages, g.amdPinned = g.Machine.DpkgPackages(), aptconf.Pins(g.Machine, "radeon")
	for _, source := range aptconf.Sources(g.Machine) {
		lost, _ := first(filter(source.SignedBy, func(path string) bool {
			return filepath.IsAbs(path) && isAbsent(g.onMachine(path))
		}))
		g.repositories = append(g.repositories, repository{
			file: source.File, url: fetch.Redact(source.URI), suite: source.Suite, components: source.Components,
			lostKeyring: lost,
		})
	}
	for _, source := range filter(rpmconf.Repositories(g.Machine), func(r rpmconf.Repository) bool { return r.Enabled }) {
		for _, address := range filter(append(source.BaseURLs, source.MirrorList), func(address string) bool {
			return address != ""
		}) {
			g.repositories = append(g.repositories, repository{file: source.File, url: fetch.Redact(address), id: source.ID})
		}
	}
}

// readICDs follows the user's OCL_ICD_VENDORS, unless rocmup set it.
func (g gatherer) readICDs() {
	value, icds := g.env[vendorsVariable], &g.opencl
	switch file := g.locate(value); {
	case value == "" || file.Machine != g.Machine || g.setByRocmup(value) || within(value, g.home.Dir):
		icds.active = g.Machine.ICDs()
	case strings.Contains(value, ":") || filepath.IsAbs(value) && isAbsent(file):
		icds.badVariable = true
	case g.Machine.IsDir(value):
		icds.active = g.Machine.ICDsIn(value)
	case strings.HasSuffix(value, ".icd") && !strings.Contains(value, "/"):
		icds.active = []host.ICD{g.Machine.ReadICD(filepath.Join(host.VendorsDir, value))}
	case strings.HasSuffix(value, ".icd"):
		icds.active = []host.ICD{g.Machine.ReadICD(value)}
	default:
		icds.active = []host.ICD{{Path: vendorsVariable, Library: value}}
	}
	icds.dangling = filter(filter(icds.active, host.ICD.IsAMD), g.dangles)
	if dir := g.Toolchain.OpenCLVendors; dir != "" {
		icds.toolchainFileGone = !slices.ContainsFunc(g.here.ICDsIn(dir), host.ICD.IsAMD)
	}
}

func (g gatherer) dangles(icd host.ICD) bool {
	switch {
	case icd.Library == "":
		return true
	case filepath.IsAbs(icd.Library):
		return !g.locate(icd.Library).Exists() && (g.known.libraries || !host.IsDefaultLibraryDir(filepath.Dir(icd.Library)))
	}
	return g.known.libraries && !loader.New(g.Machine, g.libraryPath(g.env)).CanOpen(nil, icd.Library)
}
