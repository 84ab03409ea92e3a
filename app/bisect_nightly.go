package app

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"

	"rocmup/app/bisect"
	"rocmup/home"
	"rocmup/installers"
	"rocmup/internal/environ"
	"rocmup/internal/fault"
	"rocmup/internal/fetch"
	"rocmup/rocm"
)

// nightliesBetween lists the days between two nightlies for which the server has a build, the oldest first.
func (s *Session) nightliesBetween(ctx context.Context, in *installers.Installer, first, last step, each step) ([]step, error) {
	a, b := first.release.Nightly, last.release.Nightly
	if a == "" || b == "" {
		return nil, fault.Errorf("--good and --bad must be two releases or two nightlies, and only %s is a nightly",
			cmp.Or(a, b).Name()).Next("for the days that exist, run: rocmup list --available nightly --refresh")
	}
	if !s.AllowUnsigned {
		return nil, fault.Errorf("the search installs nightlies, which AMD does not sign").
			Next("to trust the server's https certificate alone, add --allow-unsigned")
	}
	each.request.From = cmp.Or(each.request.From, last.request.From)
	days, err := in.NightlyDays(ctx, each.request.From)
	var between []step
	for _, day := range days {
		if min(a, b) < day && day < max(a, b) {
			each.release, each.request.Version = rocm.Version{Nightly: day}, day.Name()
			between = append(between, each)
		}
	}
	return between, err
}

// tryNightly tests a nightly that is not installed. Each takes gigabytes and is of no use a moment later, so it goes
// into a home of its own, which is removed with its downloads after the test. After a kill, gc removes it.
func (s *Session) tryNightly(ctx context.Context, wanted step, test judge) (trial, error) {
	h, err := s.Home()
	if err != nil {
		return trial{}, err
	}
	keeper := fetch.New(fetch.Options{Cache: filepath.Join(h.Dir, home.CacheDir)})
	defer keeper.Close()
	dir, err := keeper.Scratch(ctx)
	if err != nil {
		return trial{}, err
	}
	defer os.RemoveAll(dir)
	apart, err := s.inOtherHome(h, dir)
	if err != nil {
		return trial{}, err
	}
	t, err := apart.installNightly(ctx, wanted)
	if err != nil {
		return trial{}, notInstallable{err}
	}
	return apart.try(t, test)
}

// inOtherHome returns a session with the settings and the cache of this one's home, and with none of its toolchains.
func (s *Session) inOtherHome(h home.Home, dir string) (*Session, error) {
	// Only this home knows which entries of the search paths are its own.
	plain, err := s.FindCommand(rocm.Toolchain{Name: rocm.System}, []string{"/bin/sh"})
	if err != nil {
		return nil, err
	}
	variables := environ.Parse(plain.Env)
	variables["ROCMUP_HOME"], variables["ROCMUP_CACHE"] = dir, h.Cache
	other := *s
	other.Environ, other.config, other.NoCache = variables.Entries(), h.Config(), true
	return &other, nil
}

// installNightly refuses a build that lacks the GPUs, under which the test would fail for that alone.
func (s *Session) installNightly(ctx context.Context, wanted step) (rocm.Toolchain, error) {
	in, err := s.Installer()
	if err != nil {
		return rocm.Toolchain{}, err
	}
	defer in.Close()
	if wanted.request, err = in.NightlyWithGPUs(ctx, wanted.request); err != nil {
		return rocm.Toolchain{}, err
	}
	t, _, err := s.provide(ctx, in, wanted)
	return t, err
}

// isInstalled reports whether the home has a toolchain for a step.
func (s *Session) isInstalled(wanted step) bool {
	_, state, _ := s.State() // Installing reports what is wrong with the home.
	return slices.ContainsFunc(state.Toolchains, func(t rocm.Toolchain) bool {
		return t.Version.Nightly == wanted.release.Nightly && (t.Build == wanted.request.From || string(t.Source) == wanted.request.From)
	})
}

// trial is what a test said of a toolchain, with what the result needs to know of that once it is gone.
type trial struct {
	verdict   bisect.Verdict
	toolchain rocm.Toolchain
	packages  []rocm.Package
	commits   []bisect.Commit
}

func (s *Session) try(t rocm.Toolchain, test judge) (tried trial, err error) {
	receipt, _ := rocm.ReadReceipt(t.Prefix) // A linked directory has no packages.
	tried = trial{toolchain: t, packages: receipt.Packages, commits: bisect.ReadCommits(t.Prefix)}
	tried.verdict, err = test(s, t)
	return tried, err
}
