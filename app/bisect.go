package app

import (
	"context"
	"errors"
	"slices"
	"syscall"

	"rocmup/app/bisect"
	"rocmup/installers"
	"rocmup/installers/choose"
	"rocmup/internal/fault"
	"rocmup/internal/fetch"
	"rocmup/rocm"
	"rocmup/store"
)

// Bisection is where a test began to fail.
type Bisection struct {
	LastGood, FirstBad rocm.Toolchain
	// Skipped are the releases between the two that could not be judged.
	Skipped     []rocm.Version
	Differences []installers.Difference
	// Installed names the toolchains that the search added.
	Installed []string
}

// Test judges one toolchain.
type Test func(rocm.Toolchain) (bisect.Verdict, error)

// Bisect searches the releases from good to bad, which may be the older one. It
// installs what it tests, with the selection and source of each, and never changes the default.
func (s *Session) Bisect(ctx context.Context, good, bad string, each choose.Request, test Test) (Bisection, error) {
	in, err := s.downloader()
	if err != nil {
		return Bisection{}, err
	}
	defer in.Close()
	steps, err := s.stepsBetween(in, good, bad, each)
	if err != nil {
		return Bisection{}, err
	}
	var found Bisection
	tested := make([]rocm.Toolchain, len(steps))
	result, err := bisect.Search(len(steps), func(i int) (bisect.Verdict, error) {
		t, err := s.provide(ctx, in, steps[i], &found)
		if err == nil {
			tested[i] = t
			return test(t)
		}
		if i == 0 || i == len(steps)-1 || ctx.Err() != nil || stopsEveryInstall(err) {
			return 0, err
		}
		s.Say("Skipping %s: %v", steps[i].release, err)
		return bisect.Skip, nil
	})
	switch {
	case errors.Is(err, bisect.ErrFirstNotGood):
		return found, fault.Errorf("the test fails under %s too, which was given as good", tested[0].Name).
			Next("check it with: rocmup run %s -- COMMAND", tested[0].Name)
	case errors.Is(err, bisect.ErrLastNotBad):
		return found, fault.Errorf("the test passes under %s, which was given as bad", tested[len(steps)-1].Name).
			Next("check it with: rocmup run %s -- COMMAND", tested[len(steps)-1].Name)
	case err != nil:
		return found, err
	}
	found.LastGood, found.FirstBad = tested[result.LastGood], tested[result.FirstBad]
	for _, skipped := range steps[result.LastGood+1 : result.FirstBad] {
		found.Skipped = append(found.Skipped, skipped.release)
	}
	before, _ := in.Chooser.Installed(found.LastGood) // A linked directory has no packages.
	after, _ := in.Chooser.Installed(found.FirstBad)
	found.Differences = installers.Differences(before.Receipt.Packages, after.Receipt.Packages)
	return found, nil
}

// stopsEveryInstall tells a fault of the machine from one of a release.
func stopsEveryInstall(err error) bool {
	return errors.Is(err, fetch.ErrUnreachable) || errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// step is a release to test: an installed toolchain, or a request for one.
type step struct {
	release rocm.Version
	request choose.Request
	linked  rocm.Toolchain
}

func (s *Session) provide(ctx context.Context, in *installers.Installer, wanted step, found *Bisection) (rocm.Toolchain, error) {
	if wanted.linked.Name != "" {
		return wanted.linked, nil
	}
	var goal choose.Goal
	var changed bool
	done, err := s.change(ctx, "install "+wanted.release.String(), func(change *store.Change) (err error) {
		if goal, err = in.Goal(ctx, change.State(), wanted.request); err == nil {
			changed, err = in.Install(ctx, change, goal)
		}
		return err
	})
	if changed && err == nil {
		found.Installed = append(found.Installed, goal.Name())
	}
	t, _ := done.After.Named(goal.Name())
	return t, err
}

func (s *Session) stepsBetween(in *installers.Installer, good, bad string, each choose.Request) ([]step, error) {
	first, err := s.endStep(in, good, each)
	if err != nil {
		return nil, err
	}
	last, err := s.endStep(in, bad, each)
	if err != nil {
		return nil, err
	}
	direction := last.release.Compare(first.release)
	if direction == 0 {
		return nil, fault.Errorf("--good and --bad are both ROCm %s", first.release).
			Next("name two releases from: rocmup list --available")
	}
	var between []step
	for _, release := range in.Chooser.Manifest.Releases {
		if !release.Inferred && release.Version.Compare(first.release) == direction &&
			last.release.Compare(release.Version) == direction {
			each.Version = release.Version.String()
			between = append(between, step{release: release.Version, request: each})
		}
	}
	if direction < 0 {
		slices.Reverse(between)
	}
	return slices.Concat([]step{first}, between, []step{last}), nil
}

// endStep prefers an installed toolchain: that is the one which the user saw pass or fail.
func (s *Session) endStep(in *installers.Installer, name string, request choose.Request) (step, error) {
	_, state, err := s.State()
	if err != nil {
		return step{}, err
	}
	request.Version = name
	if installed, err := state.Find(name); err == nil && !installed.Version.IsZero() {
		if installed.Source == rocm.Linked {
			return step{release: installed.Version, linked: installed}, nil
		}
		request.Version, request.From = installed.Version.String(), installed.Build
	}
	goal, err := in.Chooser.Pick(request)
	return step{release: goal.Build.Release.Version, request: request}, err
}
