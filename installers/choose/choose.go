// Package choose turns a request into a goal: one build of one release, and what to have of it. It uses no network.
package choose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"rocmup/internal/fault"
	"rocmup/machine/host"
	"rocmup/manifest"
	"rocmup/rocm"
)

// Chooser chooses for one machine.
type Chooser struct {
	Manifest *manifest.Manifest
	Machine  *host.Machine
	Host     manifest.Host
	// Portable is the package type to prefer on a host whose distro has none that rocmup reads.
	Portable manifest.Format
}

// Request is what a user asks to have. The installers package documents its fields.
type Request struct {
	Version   string
	From      string
	Selection rocm.Selection
}

// Goal is what to make a plan for.
type Goal struct {
	Build     manifest.Build
	Selection rocm.Selection
	// Spec holds the releases that were asked for.
	Spec rocm.Spec
	// AnyPatch lets the index choose the patch of a release that the manifest does not list.
	AnyPatch bool
	// ExactPlatform forbids the platform of an installed toolchain to replace the build's.
	ExactPlatform bool
	// AllGPUs also takes away the build targets of an installed toolchain.
	AllGPUs bool
	// TakeOut and TakeOutGPUs are what this request's --without names. The selection also has those of earlier ones.
	TakeOut     []rocm.Component
	TakeOutGPUs []rocm.Target
	// Pinned holds, by name, the release packages that must have this version and hash.
	Pinned map[string]rocm.Package
	// Closed says that Pinned is complete: what the manifest makes optional is taken only if it is pinned.
	Closed bool
	// Libraries are needed although no package declares them.
	Libraries []Library
	// Force accepts a toolchain that lacks something.
	Force bool
}

// Library is one that the check of a staged tree has missed.
type Library struct {
	Soname, Reason string
	// Package is the release package that had it before, if any.
	Package string
}

// LibrariesOf returns the libraries that an earlier install had to look for.
func LibrariesOf(receipt rocm.Receipt) (libraries []Library) {
	for _, p := range receipt.Packages {
		if library := (Library{p.Supplies, p.Reason, p.Name}); p.Supplies != "" {
			if p.ForHost {
				library.Package = ""
			}
			libraries = append(libraries, library)
		}
	}
	return libraries
}

// Goal chooses the build for a request.
func (c Chooser) Goal(request Request) (goal Goal, err error) {
	if err := c.checkMachine(); err != nil {
		return goal, err
	}
	spec, from, err := c.Parse(request)
	if err != nil {
		return goal, err
	}
	if goal.Selection, err = c.Normalise(request.Selection); err != nil {
		return goal, err
	}
	if goal.Build, err = c.Build(spec, from, goal.Selection); err != nil {
		// A distro in development may have a release that the manifest does not know it to have.
		moving, found := c.movingBuild(from)
		if !found || spec.Matches(moving.Release.Version) {
			return goal, err
		}
		goal.Build = moving
	}
	if err := c.checkCompiler(goal.Build, goal.Selection.Targets()); err != nil {
		return goal, fmt.Errorf("cannot install %s: %w", Describe(goal.Build), err)
	}
	goal.Spec, goal.TakeOut, goal.TakeOutGPUs = spec, goal.Selection.Without, goal.Selection.WithoutGPUs
	goal.Selection = c.FitKernels(goal.Build, goal.Selection)
	if goal.AllGPUs = slices.Contains(goal.Selection.GPUs, rocm.AllGPUs); goal.AllGPUs {
		goal.Selection.GPUs, goal.Selection.Kernels = nil, []rocm.Target{rocm.AllGPUs}
	}
	goal.AnyPatch, goal.ExactPlatform = !spec.IsExact(), from == goal.Build.Platform
	return goal, nil
}

// Parse returns the releases that a request selects, and the source or platform that it names.
func (c Chooser) Parse(request Request) (spec rocm.Spec, from string, err error) {
	from = strings.ToLower(request.From)
	if request.Version == "" {
		return spec, from, nil
	}
	name, err := rocm.ParseName(request.Version)
	source := rocm.Source(name.Suffix)
	if slices.ContainsFunc(c.Manifest.Distros, func(d manifest.Distro) bool { return d.Name == name.Suffix }) {
		if name.Suffix != c.Host.Distro.Name {
			return spec, from, fault.Errorf("%s is a build of %s, and this machine runs %s",
				request.Version, source, c.HostName()).
				Next("run: rocmup install %s", name.Spec)
		}
		source = rocm.Distro
	}
	if source != "" && !slices.Contains(Sources, source) {
		_, err = rocm.ParseSpec(request.Version)
	}
	if err != nil {
		return spec, from, fault.Wrap(err).Next("run: rocmup list --available")
	}
	return name.Spec, cmp.Or(from, string(source)), nil
}

// Beside returns the installed toolchain that a request for more of a release may mean, although the goal would be a
// toolchain of another source beside it.
func (c Chooser) Beside(request Request, goal Goal, installed []rocm.Toolchain) (meant rocm.Toolchain, found bool) {
	spec, from, _ := c.Parse(request) // Goal has checked it.
	if from != "" || spec.IsZero() || request.Selection.Equal(rocm.Selection{}) {
		return meant, false
	}
	for _, t := range installed {
		if t.Source == rocm.Linked || !spec.Matches(t.Version) ||
			t.Version.Series() != goal.Build.Release.Version.Series() {
			continue
		}
		if t.Source == goal.Build.Source {
			return meant, false
		}
		meant, found = t, true
	}
	return meant, found
}

// Extend makes a goal keep all that an installed toolchain of its name has, except what the goal takes out.
func (c Chooser) Extend(goal Goal, installed rocm.Toolchain) (Goal, error) {
	if build, err := c.BuildOf(installed.Version, installed.Source, installed.Build); err == nil && !goal.ExactPlatform {
		goal.Build = build
	}
	kept, err := c.revise(goal, installed)
	if err != nil {
		return goal, err
	}
	if len(goal.TakeOut)+len(goal.TakeOutGPUs) > 0 && len(goal.Selection.Targets()) == 0 {
		goal.Selection.Kernels = kept.Kernels // Naming no GPU would ask for the kernels of all.
	}
	if goal.Selection = c.merge(goal.Build, kept, goal.Selection); goal.AllGPUs {
		goal.Selection.GPUs = nil
		goal.Selection = c.simplify(goal.Build, goal.Selection)
	}
	return goal, nil
}

// NewestPatch returns the goal of updating a toolchain: on its platform if the newest patch has that, else from its source.
func (c Chooser) NewestPatch(installed manifest.Build, selection rocm.Selection) Goal {
	goal := Goal{Build: installed, Selection: selection, Spec: rocm.SeriesOf(installed.Release.Version), AnyPatch: true}
	for _, from := range []string{installed.Platform, string(installed.Source)} {
		newer, err := c.Build(rocm.SeriesOf(installed.Release.Version), from, selection)
		if err == nil && newer.Release.Version.Compare(goal.Build.Release.Version) > 0 {
			goal.Build = newer
		}
	}
	return goal
}

// BuildOf finds the build that an installed toolchain or a lock file names.
func (c Chooser) BuildOf(v rocm.Version, source rocm.Source, platform string) (manifest.Build, error) {
	releases, err := c.Manifest.Matching(rocm.Exactly(v))
	if err != nil {
		releases = []manifest.Release{{Version: v}} // A site manifest had it.
	}
	for _, build := range c.Manifest.Builds(releases[0]) {
		if build.Source == source && build.Platform == platform {
			return build, nil
		}
	}
	if moving, found := c.movingBuild(platform); found {
		return c.MovedTo(moving, v), nil
	}
	return manifest.Build{}, fault.Errorf("the manifest has no %s build of ROCm %s from %q", platform, v, source).
		Next("upgrade rocmup, or restore the site manifest that had it")
}

// Describe names a build in a sentence.
func Describe(build manifest.Build) string {
	made := "AMD's build for " + build.Platform
	switch build.Source {
	case rocm.Distro:
		made = "the build in " + build.Platform
	case rocm.TheRock:
		made = "TheRock's tarball"
	}
	return fmt.Sprintf("ROCm %s (%s)", build.Release.Version, made)
}
