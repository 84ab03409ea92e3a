package doctor

import (
	"errors"
	"strings"

	"rocmup/home"
	"rocmup/home/project"
	"rocmup/rocm"
)

// Choose sets Current, and Toolchain or Release, from a name or a version. With none it takes what applies in dir,
// which may be a pinned release that is not installed.
func (r *Request) Choose(wanted, dir string, getenv func(string) string) error {
	choice, err := r.Installed.Select(dir, getenv)
	r.Current = choice.Toolchain
	unmet, inProject := errors.AsType[*project.NotInstalledError](err)
	switch {
	case wanted != "":
	case inProject:
		wanted, r.unmet = unmet.Wanted, *unmet
	case errors.Is(err, home.ErrNotInstalled):
		wanted = strings.TrimSpace(getenv("ROCMUP_TOOLCHAIN"))
	default:
		r.Toolchain = r.Current
		return err
	}
	if r.Toolchain, err = r.Installed.Find(wanted); !errors.Is(err, home.ErrNotInstalled) {
		return err
	}
	r.Toolchain = rocm.Toolchain{}
	name, nameErr := rocm.ParseName(wanted)
	if nameErr != nil {
		return err
	}
	if *r, err = r.withDefaults(); err != nil {
		return err
	}
	releases, err := r.Manifest.Matching(name.Spec)
	if err == nil {
		r.Release = releases[0].Version
	}
	return err
}

// checkLockFile reports a project in which every shim fails. A pin alone may name a release to ask about.
func checkLockFile(f *facts) []Finding {
	if !f.unmet.Locked {
		return nil
	}
	return []Finding{{
		ID: missingComponent, Severity: Error, Summary: "this project's locked toolchain is not installed",
		Evidence: f.unmet.Summary, Fix: strings.TrimPrefix(f.unmet.Next, "run: "),
	}}
}
