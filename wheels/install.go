package wheels

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"rocmup/internal/fault"
	"rocmup/internal/fetch"
	"rocmup/internal/plain"
	"rocmup/machine/host"
	"rocmup/machine/python"
	"rocmup/manifest"
	"rocmup/rocm"
)

// OverrideVariable makes a GPU pass for another.
const OverrideVariable = "HSA_OVERRIDE_GFX_VERSION"

// Installation puts a plan into an environment.
type Installation struct {
	Destination
	Plan    Plan
	Known   *manifest.Manifest
	Machine *host.Machine
	// Environ holds the user's variables, and Output receives what uv or pip prints.
	Environ []string
	Output  io.Writer
	// UsersOverride is the value of OverrideVariable that the user set, as opposed to a toolchain.
	UsersOverride string

	// Survey sets these.
	indexes *Indexes
	steps   []Step
	size    int64
	// overruling holds the variables that replace the settings of the tool, and hasCutoff says that uv's set exclude-newer.
	overruling []string
	hasCutoff  bool
}

// Survey looks up the wheels of the plan that the environment lacks, to learn their size and where they are.
func (in *Installation) Survey(x *Indexes) {
	s := in.Plan.Set
	// The two indexes are kept apart, since pip and uv each merge indexes in a way that lets PyPI's builds win.
	in.indexes, in.steps = x, []Step{{Requirements: in.Plan.Requirements()}}
	if len(s.FromPyPI) > 0 {
		in.steps = append(in.steps, Step{x.pyPI(), s.FromPyPI})
	}
	if s.Index == "" {
		return
	}
	in.steps[0].Index = x.client.Rewrite(s.Index)
	pins, own := pinsOf(s, in.Plan.Code), in.own()
	if lead, found := x.page(s.Index, pins[0].name).find(pins[0].version, in.Python, rocm.Version{}); found {
		pins = append(pins, in.partsOf(x.needs(s.Index, lead, false), pins)...)
	}
	for _, pin := range pins {
		f, found := x.page(s.Index, pin.name).find(pin.version, in.Python, rocm.Version{})
		if installed, _ := own.Named(pin.name); !found || installed.Version == pin.version {
			continue
		}
		link := x.locate(s.Index, f)
		address, _, _ := strings.Cut(link.String(), "#")
		size, _ := x.client.Size(x.ctx, address) // The installer says what is wrong with a file.
		in.size += max(size, 0)
		// The tools know nothing of rocmup's mirrors, and would follow the link as it stands.
		if wanted := in.steps[0].Requirements; link.String() != f.link.String() {
			i := slices.IndexFunc(wanted, func(text string) bool { return parseRequirement(text).name == pin.name })
			if i < 0 {
				i, wanted = len(wanted), append(wanted, pin.name)
			}
			// pip prints a link with its password if it follows a name. It has that of the index already.
			if link.Host == hostOf(in.steps[0].Index) {
				link.User = nil
			}
			wanted[i] = pin.name + parseRequirement(wanted[i]).extras + " @ " + link.String()
			in.steps[0].Requirements = wanted
		}
	}
}

// partsOf lists the further parts that the framework needs, such as Triton. Without its metadata, that goes by the label.
func (in Installation) partsOf(needs []python.Need, known []requirement) (pins []requirement) {
	s := in.Plan.Set
	if len(needs) == 0 && s.Triton != "" {
		if versions := in.indexes.page(s.Index, s.Triton).versions(builtFor(s)); len(versions) > 0 {
			needs = []python.Need{{Name: s.Triton, Bound: "==" + versions[0]}}
		}
	}
	for _, need := range needs {
		pin := requirement{name: need.Name, version: parseRequirement(need.Name + need.Bound).version}
		isWanted := need.Extra == "" || slices.Contains(in.Plan.Code, rocm.Target(strings.TrimPrefix(need.Extra, "device-")))
		if isWanted && isAmong(pin.name, in.parts()) && !slices.Contains(known, pin) && !slices.Contains(pins, pin) {
			pins = append(pins, pin)
		}
	}
	return pins
}

// Checked says how far an install was checked.
type Checked string

// The depths of the check.
const (
	CheckedNothing Checked = "none"
	CheckedFiles   Checked = "files"
	CheckedGPU     Checked = "gpu"
)

// Result is what was installed, or would be.
type Result struct {
	Framework    python.Framework `json:"framework"`
	ROCm         rocm.Version     `json:"rocm"`
	Index        string           `json:"index"`
	GPUs         []rocm.Target    `json:"gpus"`
	Requirements []string         `json:"requirements"`
	// FromPyPI lists those of the requirements that Index does not serve.
	FromPyPI  []string          `json:"from_pypi"`
	Variables map[string]string `json:"variables"`
	Env       string            `json:"env"`
	Installer string            `json:"installer"`
	Inferred  []string          `json:"inferred"`
	Checked   Checked           `json:"checked"`
	// DownloadSize counts the bytes of the framework's and of ROCm's wheels that the environment lacks.
	DownloadSize int64 `json:"download_size"`
	// Replaces lists the installed packages that give way, each as its name and version.
	Replaces []string `json:"replaces"`
	// Python is empty if it is not known, and Project unless a pyproject.toml gets the pins.
	Python  string `json:"python"`
	Project string `json:"project"`

	// Script and Stanza do the same by hand: as commands, and in a uv project, which InProject says that this is.
	Script    string `json:"-"`
	Stanza    string `json:"-"`
	InProject bool   `json:"-"`
}

// Result describes the installation before any check.
func (in Installation) Result() Result {
	plan, variables := in.Plan, map[string]string{}
	if plan.Override != "" {
		variables[OverrideVariable] = plan.Override
	}
	project, _ := in.ProjectFile()
	interpreter := ""
	if !in.Python.IsZero() {
		interpreter = in.Python.Series()
	}
	return Result{
		Framework: plan.Framework, ROCm: plan.Set.ROCm, Index: fetch.Redact(in.steps[0].Index), GPUs: plan.GPUs,
		Requirements: plan.AllRequirements(), FromPyPI: append([]string{}, plan.Set.FromPyPI...), Variables: variables,
		Env: in.Dir, Installer: in.Tool(), Inferred: append([]string{}, plan.Set.Inferred...), Checked: CheckedNothing,
		DownloadSize: in.size, Replaces: append([]string{}, in.Replaced().Strings()...), Python: interpreter, Project: project,
		Script: in.script(), Stanza: in.stanza(),
	}
}

// Run installs, guards and checks the files. An error says what state the environment is in.
func (in Installation) Run(ctx context.Context) (err error) {
	if err := in.checkNeighbours(); err != nil {
		return err
	}
	if in.uv != "" {
		if err := in.overruleUV(); err != nil {
			return fmt.Errorf("cannot copy uv's settings: %w", err)
		}
	}
	// The guard of an earlier rocmup would stop this very install, so it takes today's form first.
	if pins := in.readPins(); len(pins) > 0 {
		err = in.guard(pins)
	} else if !in.IsNew {
		err = in.removeFormerGuard()
	}
	if err != nil {
		return fault.Errorf("cannot write to the environment: %w", err).Next("name one of your own with --env DIR")
	}
	if err := in.prepare(ctx); err != nil {
		return err
	}
	if in.uv == "" {
		in.overrulePip(ctx)
	}
	lock, err := in.lock()
	if err != nil {
		return err
	}
	defer lock.Close()

	before, entries := in.read().Packages(), in.read().Find("*")
	restore := snapshot(in.ownFile(journalFile), in.ownFile(earlierFile))
	if err = in.change(ctx); err == nil {
		return nil
	}
	state := in.describeChange(before)
	if state == "" && !slices.Equal(entries, in.read().Find("*")) {
		state = "the environment in " + in.Dir + " is partly changed: it holds a half-written package"
	}
	if state == "" {
		state, err = "no package in "+in.Dir+" was changed", errors.Join(err, restore())
	}
	return fault.Wrap(err).Then(state, "run the same command again to complete the install", in.Plan.instead)
}

// checkNeighbours refuses an install that would break what the environment holds.
func (in Installation) checkNeighbours() error {
	release, other := in.SharedRelease(in.Plan.Framework)
	if isSplit(in.Plan.Set) && !release.IsZero() && !release.matches(builtFor(in.Plan.Set)) {
		return fault.Errorf("the %s in %s runs on the wheels of ROCm %s, which those of %s would replace",
			other.Title(), in.Dir, release, builtFor(in.Plan.Set).release()).
			Next("give %s an environment of its own with --env DIR", in.Plan.Framework.Title())
	}
	if path, tool := in.ProjectFile(); tool != "" {
		if _, err := exec.LookPath(tool); err != nil {
			return fault.Errorf("%s is kept by %s, which would undo this install, and is not on PATH", path, tool).
				Next("install %s, or name an environment of your own with --env DIR", tool)
		}
	}
	env := in.read()
	for _, installed := range env.Frameworks() {
		if installed.Framework != in.Plan.Framework && installed.Build.IsROCm() && env.Override() != in.Plan.Override {
			return fault.Errorf("these wheels and the %s in %s need different values of %s",
				installed.Framework.Title(), in.Dir, OverrideVariable).
				Next("give %s an environment of its own with --env DIR", in.Plan.Framework.Title())
		}
	}
	for _, p := range env.Packages().Matching(parts[in.Plan.Framework]...) {
		if env.Installer(p) == "conda" && strings.HasPrefix(p.Info, in.Dir+"/") {
			return fault.Errorf("conda installed the %s in %s, and %s cannot replace that cleanly", p, in.Dir, in.Tool()).
				Next("remove it with conda first, or name another environment with --env DIR")
		}
	}
	return nil
}

func (in Installation) change(ctx context.Context) error {
	journal, err := in.openJournal()
	if err != nil {
		return err
	}
	if err := in.removeDamaged(ctx, journal, false); err != nil {
		return err
	}
	in.upgradeFaultyPip(ctx)
	if err := in.install(ctx); err != nil {
		return err
	}
	// Strays go last, so that a failed download leaves the environment as it was. One may take files of another with it.
	whole := len(in.own())
	if err := errors.Join(in.uninstall(ctx, in.Replaced()), in.removeDamaged(ctx, journal, true)); err != nil {
		return err
	}
	if len(in.own()) < whole {
		if err := in.install(ctx); err != nil {
			return err
		}
	}
	if err := in.checkFiles(); err != nil {
		return err
	}
	recorded := in.record(ctx)
	if err := errors.Join(in.aliasTriton(), in.keepVariables(), in.adaptToWSL(), in.guard(in.pins())); err != nil {
		return errors.Join(recorded, err)
	}
	return errors.Join(recorded, journal.close())
}

func (in Installation) install(ctx context.Context) error {
	for _, step := range in.steps {
		if err := in.runStep(ctx, step); err != nil {
			if isSplit(in.Plan.Set) && ctx.Err() == nil && len(in.read().Packages().Matching("rocm")) == 0 {
				err = fault.Wrap(err).
					Next("if it found no usable \"rocm\": that is a source package, which only-binary and no-build rule out")
			}
			return fmt.Errorf("%s did not install %s: %w", in.Tool(), in.Plan.Framework.Title(), err)
		}
	}
	return nil
}

// faultyPip matches the versions of pip that discard typing_extensions and Jinja2 from PyTorch's index, because their
// metadata spells their names otherwise than torch does. Debian 12 has one.
var faultyPip = regexp.MustCompile(`^(22\.3|23\.[01])(\.|$)`)

// upgradeFaultyPip does not fail, since a mirror of the index may not have that trap, and PyPI may be out of reach.
func (in Installation) upgradeFaultyPip(ctx context.Context) {
	pip, _ := in.read().Packages().Named("pip")
	if in.uv != "" || isSplit(in.Plan.Set) || !faultyPip.MatchString(pip.Version) {
		return
	}
	fmt.Fprintf(in.Output, "Upgrading %s, which cannot read PyTorch's index.\n", pip)
	if err := in.runStep(ctx, Step{in.indexes.pyPI(), []string{"pip>=23.2.1"}}); err != nil && ctx.Err() == nil {
		fmt.Fprintln(in.Output, "warning: pip was not upgraded; if it now reports an \"inconsistent Name\", "+
			"install uv and run this again")
	}
}

func (in Installation) uninstall(ctx context.Context, packages python.Packages) error {
	if len(packages) == 0 {
		return nil
	}
	argv := in.pipCommand("uninstall")
	if in.uv == "" {
		argv = append(argv, "--yes")
	}
	for _, p := range packages {
		argv = append(argv, p.Name)
	}
	if err := in.runPip(ctx, argv); err != nil {
		return fmt.Errorf("%s did not remove %s: %w", in.Tool(), plain.Join(packages.Strings()), err)
	}
	return nil
}

// checkFiles is needed because pip and uv only warn of an extra that a package does not have.
func (in Installation) checkFiles() error {
	env := in.read()
	var faults []string
	for _, text := range in.Plan.AllRequirements() {
		wanted := parseRequirement(text)
		if p, _ := env.Packages().Named(wanted.name); wanted.version != "" && p.Version != wanted.version {
			faults = append(faults, fmt.Sprintf("%s %s is not installed", wanted.name, wanted.version))
		}
	}
	for _, fault := range env.Faults(in.Plan.Framework, in.Plan.Code, nil) {
		faults = append(faults, fault.Summary+" ("+fault.Evidence+")")
	}
	if len(faults) > 0 {
		return fault.Errorf("%s reported success, but:", in.Tool()).Then(faults...)
	}
	return nil
}

// adaptToWSL makes the wheels' runtime reach the GPU through Windows.
func (in Installation) adaptToWSL() (err error) {
	if !in.Machine.IsWSL() {
		return nil
	}
	env := in.read()
	// The runtime opens this library by a name that a wheel cannot hold, since wheels have no links.
	for _, library := range env.Find("_rocm_sdk_core/lib/librocdxg.so.1") {
		if link := strings.TrimSuffix(library, ".1"); !in.Machine.Exists(link) {
			err = errors.Join(err, os.Symlink(filepath.Base(library), link))
		}
	}
	// A bundled runtime knows only the Linux driver, so it has to give way to the host's.
	if in.Machine.HasLibrary("libhsa-runtime64.so.1") || in.Machine.Exists("/opt/rocm/lib/libhsa-runtime64.so") {
		for _, library := range env.Find(bundledRuntime) {
			err = errors.Join(err, os.Remove(library))
		}
	}
	return err
}

const bundledRuntime = "torch/lib/libhsa-runtime64.so*"
