package app

import (
	"context"
	"errors"
	"slices"
	"strings"

	"rocmup/home"
	"rocmup/installers"
	"rocmup/installers/choose"
	"rocmup/installers/resolve"
	"rocmup/internal/fault"
	"rocmup/internal/progress"
	"rocmup/rocm"
	"rocmup/store"
)

// Installer returns one for the session's machine. The caller closes it.
func (s *Session) Installer() (*installers.Installer, error) {
	h, err := s.Home()
	if err != nil {
		return nil, err
	}
	settings, known, settingsErr := s.Settings()
	machine, machineErr := s.Machine()
	if err := errors.Join(settingsErr, machineErr); err != nil {
		return nil, err
	}
	return installers.New(installers.Options{Home: h, Config: settings, Manifest: known, Machine: machine,
		Progress: progress.New(s.Stderr, s.Getenv), Permissions: s.Permissions}), nil
}

// downloader is Installer for a command that may write to the cache.
func (s *Session) downloader() (*installers.Installer, error) {
	if h, err := s.Home(); err != nil {
		return nil, err
	} else if err := h.CheckOwner(); err != nil {
		return nil, err
	}
	return s.Installer()
}

// change makes one change to the home.
func (s *Session) change(ctx context.Context, description string, decide func(*store.Change) error) (store.Transition, error) {
	writer, err := s.Store()
	if err != nil {
		return store.Transition{}, err
	}
	return writer.Change(ctx, description, decide)
}

// CanInstall reports whether the user could add a release to the home, as far as that is known without the network.
func (s *Session) CanInstall(version string) bool {
	in, err := s.downloader()
	if err != nil {
		return false
	}
	defer in.Close()
	_, err = in.Chooser.Pick(choose.Request{Version: version})
	return err == nil && !in.Chooser.Home.IsReadOnly()
}

// Outcome is what an install, an update, a sync or a link came to.
type Outcome struct {
	Name    string      `json:"name"`
	Version string      `json:"version"`
	Source  rocm.Source `json:"source"`
	Prefix  string      `json:"prefix"`
	// IsDefault says that the toolchain is Default.
	IsDefault bool `json:"default"`
	// Changed is false if the toolchain was there already, with all that was asked for.
	Changed  bool   `json:"changed"`
	Contents string `json:"-"`
	Default  string `json:"-"`
}

func outcomeOf(state home.State, name string, changed bool) Outcome {
	t, _ := state.Named(name)
	return Outcome{name, t.VersionText(), t.Source, t.Prefix, state.Default == name, changed, t.Contents(), state.Default}
}

// goalIn gives the goal for a home in some state. It is asked again if that changes while the command runs.
type goalIn func(home.State) (choose.Goal, error)

// Install makes toolchains, or changes those that are there, as one step. If one fails, those before it stay.
func (s *Session) Install(ctx context.Context, flags choose.Request, versions []string) (outcomes []Outcome, _ error) {
	in, err := s.downloader()
	if err != nil {
		return nil, err
	}
	defer in.Close()
	goals, err := s.installGoals(ctx, in, flags, versions)
	if err != nil {
		return nil, err
	}
	var failure error
	done, err := s.change(ctx, "install", func(change *store.Change) error {
		outcomes = nil
		for i, goalIn := range goals {
			outcome, err := install(ctx, in, change, goalIn, outcomes)
			if failure = err; err != nil {
				for _, later := range versions[min(i+1, len(versions)):] {
					failure = fault.Wrap(failure).Next("%s was not tried", later)
				}
				break
			}
			outcomes = append(outcomes, outcome)
		}
		if len(outcomes) == 0 {
			return failure
		}
		change.Describe("install " + namesOf(outcomes))
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(versions) == 0 {
		s.registerProject()
	}
	for i, outcome := range outcomes {
		outcomes[i] = outcomeOf(done.After, outcome.Name, outcome.Changed)
		s.pointToAdd(done.After, outcome.Name, flags.With)
	}
	return outcomes, failure
}

func install(ctx context.Context, in *installers.Installer, change *store.Change, goalIn goalIn, earlier []Outcome) (
	outcome Outcome, _ error,
) {
	goal, err := goalIn(change.State())
	if err != nil {
		return outcome, err
	}
	if outcome.Name = goal.Name(); slices.ContainsFunc(earlier, func(o Outcome) bool { return o.Name == goal.Name() }) {
		return outcome, nil // It was named twice.
	}
	change.Describe("install " + namesOf(append(slices.Clip(earlier), outcome)))
	if outcome.Changed, err = in.Install(ctx, change, goal); outcome.Changed {
		change.DefaultIfFirst(goal.Name())
	}
	return outcome, err
}

func namesOf(outcomes []Outcome) string {
	var names []string
	for _, outcome := range outcomes {
		names = append(names, outcome.Name)
	}
	return strings.Join(names, " ")
}

// frameworks maps what people try to install here to the argument of `rocmup wheels`.
var frameworks = map[string]string{"torch": "torch", "pytorch": "torch", "torchvision": "torch", "jax": "jax"}

// installGoals checks every version before any package is downloaded.
func (s *Session) installGoals(ctx context.Context, in *installers.Installer, flags choose.Request, versions []string) (
	goals []goalIn, _ error,
) {
	if len(versions) == 0 {
		// --without is for the toolchain that applies here, if one does. Otherwise the flags are laid over the pin.
		if choice, err := s.Selected(); len(flags.Without) > 0 && err == nil && choice.Toolchain.Tree != "" {
			flags.Version = choice.Toolchain.Name
		} else if here, found, err := s.project(); err != nil {
			return nil, err
		} else if found {
			return []goalIn{s.pinnedGoal(ctx, in, here, flags)}, nil
		}
		versions = []string{flags.Version}
	}
	for _, version := range versions {
		if framework, found := frameworks[strings.ToLower(version)]; found {
			return nil, fault.Errorf("%s is a Python package, not a release of ROCm", version).
				Next("run: rocmup wheels %s", framework)
		}
		request := flags
		request.Version = version
		if len(versions) > 1 {
			_, state, _ := s.State() // The change reports what is wrong with the home.
			if _, _, err := in.Select(ctx, state, request); err != nil {
				return nil, err
			}
		}
		goals = append(goals, func(state home.State) (choose.Goal, error) { return in.Goal(ctx, state, request) })
	}
	return goals, nil
}

// Plan is every file that a toolchain would be made from.
type Plan struct {
	Version    rocm.Version     `json:"version"`
	Source     rocm.Source      `json:"source"`
	Name       string           `json:"name"`
	Build      string           `json:"build"`
	Components []rocm.Component `json:"components"`
	GPUs       []rocm.Target    `json:"gpus"`
	Packages   []Package        `json:"packages"`
	// Summary says in a line what it is and what it takes, and Arguments are those of the install that asks for it.
	Summary   string `json:"-"`
	Arguments string `json:"-"`
}

// Package is one file of a plan or of a toolchain.
type Package struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	URL     string `json:"url"`
	Size    int64  `json:"size"`
	SHA256  string `json:"sha256"`
	Reason  string `json:"reason"`
	ForHost bool   `json:"for_host"`
}

// Packages returns packages as they are shown.
func Packages(packages []rocm.Package) []Package {
	var shown []Package
	for _, p := range packages {
		shown = append(shown, Package{p.Name, p.Version, p.URL, p.Size, p.SHA256, p.Reason, p.ForHost})
	}
	return shown
}

func planOf(in *installers.Installer, plan resolve.Plan) Plan {
	gpus := plan.Selection.Targets()
	if plan.Selection.SaidAll {
		gpus = append(gpus, rocm.AllGPUs)
	}
	return Plan{plan.Build.Release.Version, plan.Build.Source, plan.Name(), plan.Build.Platform, plan.Components, gpus,
		Packages(plan.Packages()), in.Summary(plan), installers.Arguments(plan.Goal)}
}

// PlanInstall is Install that changes only the cache.
func (s *Session) PlanInstall(ctx context.Context, flags choose.Request, versions []string) (plans []Plan, _ error) {
	in, err := s.downloader()
	if err != nil {
		return nil, err
	}
	defer in.Close()
	goals, err := s.installGoals(ctx, in, flags, versions)
	var state home.State
	if err == nil && s.Sysroot == "" {
		_, state, err = s.State()
	}
	if err != nil {
		return nil, err
	}
	for _, goalIn := range goals {
		goal, err := goalIn(state)
		if err != nil {
			return nil, err
		}
		plan, err := in.Plan(ctx, goal)
		if err != nil {
			return nil, err
		}
		plans = append(plans, planOf(in, plan))
	}
	return plans, nil
}

// Mirror writes into dir what installing some versions needs, or with none what the project's lock file names.
func (s *Session) Mirror(ctx context.Context, dir string, flags choose.Request, versions []string) (shown []Plan, _ error) {
	in, err := s.downloader()
	if err != nil {
		return nil, err
	}
	defer in.Close()
	if len(versions) == 0 {
		if err := s.checkMirrorOfLock(flags); err != nil {
			return nil, err
		}
	}
	goalsIn, err := s.installGoals(ctx, in, flags, versions)
	if err != nil {
		return nil, err
	}
	goals := make([]choose.Goal, len(goalsIn))
	for i, goalIn := range goalsIn {
		if goals[i], err = goalIn(home.State{}); err != nil {
			return nil, err
		}
	}
	plans, err := in.Mirror(ctx, dir, goals)
	for _, plan := range plans {
		shown = append(shown, planOf(in, plan))
	}
	return shown, err
}

func (s *Session) checkMirrorOfLock(flags choose.Request) error {
	here, found, err := s.project()
	switch {
	case err != nil:
		return err
	case !found:
		return Usage("name a version after the directory, or run this in a project that has a lock file")
	case flags.From != "" || flags.Adds():
		return Usage("--profile, --with, --gpu and --from need a version; without one, the lock file decides")
	case !here.LockIsCurrent():
		return fault.Errorf("cannot mirror %s: %w", here.LockPath(), here.Unlocked).Next("to write it, run: rocmup sync")
	}
	return nil
}
