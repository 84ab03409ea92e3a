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
	"rocmup/internal/plain"
	"rocmup/machine/host"
	"rocmup/machine/python"
	"rocmup/manifest"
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

	survey
	// overruling holds the variables that replace the settings of the tool, and hasCutoff says that uv's set exclude-newer.
	overruling []string
	hasCutoff  bool
}

// Run installs, guards and checks the files. An error says what state the environment is in.
func (in Installation) Run(ctx context.Context) (err error) {
	if path, tool := in.ProjectFile(); tool != "" {
		if _, err := exec.LookPath(tool); err != nil {
			return fault.Errorf("%s is kept by %s, which would undo this install, and is not on PATH", path, tool).
				Next("install %s, or name an environment of your own with --env DIR", tool)
		}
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

// CheckNeighbours refuses an install that would break what the environment holds.
func (in Installation) CheckNeighbours() error {
	release, other := in.SharedRelease(in.Plan.Framework)
	if isSplit(in.Plan.Set) && !release.IsZero() && release != in.Plan.Set.ROCm {
		return fault.Errorf("the %s in %s runs on the wheels of ROCm %s, which those of %s would replace",
			other.Title(), in.Dir, release.Name(), in.Plan.Set.ROCm.Name()).
			Next("give %s an environment of its own with --env DIR, or uninstall %s first", in.Plan.Framework.Title(), other.Title())
	}
	env := in.read()
	for _, installed := range env.Frameworks() {
		isOther := installed.Framework != in.Plan.Framework && installed.Build.IsROCm()
		if isOther && in.Plan.IsROCm() && env.Override() != in.Plan.Override {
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
	for _, each := range in.steps() {
		if err := in.runStep(ctx, each); err != nil {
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
	if in.uv != "" || in.index == "" || isSplit(in.Plan.Set) || !faultyPip.MatchString(pip.Version) {
		return
	}
	fmt.Fprintf(in.Output, "Upgrading %s, which cannot read PyTorch's index.\n", pip)
	if err := in.runStep(ctx, step{in.indexes.pyPI(), []string{"pip>=23.2.1"}}); err != nil && ctx.Err() == nil {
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
		if in.Plan.IsROCm() {
			faults = append(faults, fault.Summary+" ("+fault.Evidence+")")
		}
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
