package doctor

import (
	"cmp"
	"path/filepath"

	"rocmup/doctor/gpucode"
	"rocmup/internal/fault"
	"rocmup/machine/host"
	"rocmup/machine/loader"
	"rocmup/machine/python"
	"rocmup/rocm"
)

// pythonEnvironment is the one that the user named, else the active one. It is zero if there is neither.
type pythonEnvironment struct {
	dir     string
	kind    python.EnvironmentKind
	version rocm.Version
	named   bool
	// hasNVIDIA says that a CUDA build has a GPU of its own here.
	hasNVIDIA  bool
	frameworks []framework
	// sites are its directories of packages.
	sites []loader.Location
}

// framework is an installed PyTorch or JAX.
type framework struct {
	python.Installed
	faults  []python.Fault
	byConda bool
}

// readPython needs the GPUs to have been read. It fails only if a named directory is no environment.
func (g gatherer) readPython(named string) (pythonEnvironment, error) {
	env, machine, err := g.openPython(named)
	if err != nil || machine == nil {
		return pythonEnvironment{}, err
	}
	p := pythonEnvironment{
		dir: env.Dir, kind: env.Kind, version: env.Version, named: named != "",
		hasNVIDIA: g.Machine.Exists("/proc/driver/nvidia"),
		sites: mapped(env.Sites, func(site string) loader.Location {
			return loader.File{Machine: machine, Path: site}.Locate()
		}),
	}
	var targets []rocm.Target
	for _, card := range g.inUse() {
		targets = appendNew(targets, cmp.Or(parseOverride(cmp.Or(g.applied[g.overrideVariable(card)], env.Override())),
			card.spec.Target))
	}
	var readCode python.CodeReader
	if machine.IsLocal() {
		readCode = g.codeTargets
	}
	for _, installed := range env.Frameworks() {
		own, _ := env.Packages().Named(string(installed.Framework))
		p.frameworks = append(p.frameworks, framework{
			installed, env.Faults(installed.Framework, targets, readCode), own.Info != "" && env.Installer(own) == "conda",
		})
		// The other kinds bring their ROCm, whose runtime is loaded with the rest of the wheels' libraries.
		if installed.Build == python.OnSystem && installed.Library != "" {
			g.addLoad(load{severity: Warning, imported: true}, loader.File{Machine: machine, Path: installed.Library},
				g.usersLibraryPath())
		}
	}
	return p, nil
}

// openPython looks for a named environment on the machine that is examined, and then on the one that rocmup runs on.
func (g gatherer) openPython(named string) (python.Environment, *host.Machine, error) {
	dir, machines := python.Active(func(name string) string { return g.env[name] }), []*host.Machine{g.Machine}
	if named != "" {
		dir, _ = filepath.Abs(named) // Without a working directory nothing is found, which the error says.
		machines = append(machines, g.here)
	}
	for _, machine := range machines {
		if !filepath.IsAbs(dir) {
			break
		}
		if env, found := python.Open(machine, dir); found {
			return env, machine, nil
		}
	}
	if named == "" {
		return python.Environment{}, nil, nil
	}
	return python.Environment{}, nil, fault.Errorf("there is no Python environment in %q", named).
		Next("give --python the directory that holds bin/python, such as .venv")
}

// codeTargets lists the GPUs that a library's code runs on. It is empty if that cannot be told.
func (g gatherer) codeTargets(path string) (targets []rocm.Target) {
	code, err := gpucode.Read(path)
	for _, id := range code.Targets {
		if err != nil || id.Processor() == portableTarget {
			return nil
		}
		members := filter(g.hardware.KnownTargets(), func(target rocm.Target) bool {
			return g.hardware.GenericOf(target) == id.Processor()
		})
		for _, target := range append(members, id.Processor()) {
			targets = appendNew(targets, target)
		}
	}
	return targets
}
