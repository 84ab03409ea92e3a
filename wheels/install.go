package wheels

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"rocmup/internal/fault"
	"rocmup/internal/fetch"
	"rocmup/internal/filelock"
	"rocmup/internal/plain"
	"rocmup/machine/host"
	"rocmup/machine/python"
	"rocmup/rocm"
)

// OverrideVariable makes a GPU pass for another.
const OverrideVariable = "HSA_OVERRIDE_GFX_VERSION"

// Installation puts a plan into an environment.
type Installation struct {
	Destination
	Plan  Plan
	Steps []Step
	// PyPI is as Indexes.PyPI gives it.
	PyPI    string
	Machine *host.Machine
	// Environ holds the user's variables, and Output receives what uv or pip prints.
	Environ []string
	Output  io.Writer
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
	return Result{
		Framework: plan.Framework, ROCm: plan.Set.ROCm, Index: fetch.Redact(in.Steps[0].Index), GPUs: plan.GPUs,
		Requirements: plan.AllRequirements(), FromPyPI: append([]string{}, plan.Set.FromPyPI...), Variables: variables,
		Env: in.Dir, Installer: in.Tool(), Inferred: append([]string{}, plan.Set.Inferred...), Checked: CheckedNothing,
		Script: in.Script(plan, in.Steps), Stanza: Stanza(plan, in.Steps),
	}
}

// Run installs, guards and checks the files. An error says what state the environment is in.
func (in Installation) Run(ctx context.Context) error {
	if err := in.checkNeighbours(); err != nil {
		return err
	}
	if err := in.prepare(ctx); err != nil {
		return err
	}
	if err := os.MkdirAll(in.ownFile(""), 0o777); err != nil {
		return fault.Errorf("cannot write to the environment: %w", err).Next("name one of your own with --env DIR")
	}
	lock, _, err := filelock.TryPath(in.ownFile("lock"))
	if err != nil {
		return fmt.Errorf("cannot lock the environment in %s: %w", in.Dir, err)
	}
	defer lock.Close()

	before, entries := in.read().Packages(), in.read().Find("*")
	guard, _ := os.ReadFile(in.GuardFile()) // A new environment has none.
	if err = in.change(ctx); err == nil {
		return nil
	}
	state := in.describeChange(before)
	if state == "" && !slices.Equal(entries, in.read().Find("*")) {
		state = "the environment in " + in.Dir + " is partly changed: it holds a half-written package"
	}
	if state == "" {
		state = "no package in " + in.Dir + " was changed"
		err = errors.Join(err, os.WriteFile(in.GuardFile(), guard, 0o666))
	}
	return fault.Wrap(err).Then(state).Next("run the same command again to complete the install")
}

// ownFile is a file in rocmup's directory in the environment.
func (d Destination) ownFile(name string) string { return filepath.Join(d.Dir, "etc", "rocmup", name) }

// checkNeighbours refuses an install that would break what the environment holds.
func (in Installation) checkNeighbours() error {
	release, other := in.SharedRelease(in.Plan.Framework)
	if isSplit(in.Plan.Set) && !release.IsZero() && release != in.Plan.Set.ROCm {
		return fault.Errorf("the %s in %s runs on the wheels of ROCm %s, which those of %s would replace",
			other.Title(), in.Dir, release, in.Plan.Set.ROCm).
			Next("give %s an environment of its own with --env DIR", in.Plan.Framework.Title())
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
	// The new pins go first, or the earlier guard would stop this very install.
	if err := in.writePins(false); err != nil {
		return err
	}
	if err := in.removeDamaged(ctx, journal); err != nil {
		return err
	}
	in.upgradeFaultyPip(ctx)
	if err := in.install(ctx); err != nil {
		return err
	}
	// Strays go last, so that a failed download leaves the environment as it was. One may take files of another with it.
	if strays := in.strays(); len(strays) > 0 {
		if err := errors.Join(in.uninstall(ctx, strays), in.removeDamaged(ctx, journal)); err != nil {
			return err
		}
		if err := in.install(ctx); err != nil {
			return err
		}
	}
	if err := in.checkFiles(); err != nil {
		return err
	}
	if err := errors.Join(in.writePins(true), in.attachGuard(ctx), in.writeOverride(), in.adaptToWSL()); err != nil {
		return err
	}
	return journal.close()
}

func (in Installation) install(ctx context.Context) error {
	for _, step := range in.Steps {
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

func (in Installation) runStep(ctx context.Context, step Step) error {
	if fetch.Redact(step.Index) == step.Index {
		return in.run(ctx, in.installCommand(step, false))
	}
	// Other users can read a command line, but not its variables.
	return in.run(ctx, in.installCommand(step, true), "PIP_INDEX_URL="+step.Index, "UV_INDEX="+step.Index,
		"UV_DEFAULT_INDEX="+step.Index)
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
	if err := in.runStep(ctx, Step{in.PyPI, []string{"pip>=23.2.1"}}); err != nil && ctx.Err() == nil {
		fmt.Fprintln(in.Output, "warning: pip was not upgraded; if it now reports an \"inconsistent Name\", "+
			"install uv and run this again")
	}
}

func (in Installation) uninstall(ctx context.Context, packages python.Packages) error {
	argv := in.pipCommand("uninstall")
	if in.uv == "" {
		argv = append(argv, "--yes")
	}
	for _, p := range packages {
		argv = append(argv, p.Name)
	}
	if err := in.run(ctx, argv); err != nil {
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

// writeOverride makes the variable hold for every start of the environment's Python, activated or not.
func (in Installation) writeOverride() error {
	file := filepath.Join(in.read().Sites[0], python.OverrideFile)
	if in.Plan.Override == "" {
		return os.RemoveAll(file)
	}
	return os.WriteFile(file, []byte(python.OverrideCode(in.Plan.Override)), 0o666)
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
