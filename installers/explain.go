package installers

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"rocmup/installers/internal/resolve"
	"rocmup/internal/fetch"
	"rocmup/internal/toolchain"
	"rocmup/manifest"
)

func (in *Installer) warnOf(lacks []resolve.Lack) {
	var told []string
	for _, lack := range lacks {
		if slices.Contains(told, lack.Package.Name) {
			continue
		}
		told = append(told, lack.Package.Name)
		next := "install it with your package manager"
		if command := in.host.CommandFor(lack.Package); command != "" {
			next = "run: " + command
		}
		in.say("warning: this machine lacks %s, which %s needs and rocmup cannot supply\n\t%s", lack.Package.Name, lack.By, next)
	}
}

// indexError is a failure to resolve in an index that was read and verified.
type indexError struct {
	location string
	cause    error
}

func (e *indexError) Error() string {
	return fmt.Sprintf("in the index at %s, %v", e.location, e.cause)
}
func (e *indexError) Unwrap() error { return e.cause }

// explain adds the release and the way around to a failure.
func (in *Installer) explain(build manifest.Build, err error) error {
	var advice []string
	if unmet, ok := errors.AsType[*resolve.UnmetError](err); ok {
		if command := unmet.Deepest().Command; command != "" {
			return fmt.Errorf("cannot install %s: %w\n\trun: %s", describe(build), err, command)
		}
		advice = append(advice, "if it is not really needed, drop it with a [[fix]] in a site manifest")
	} else if _, ok := errors.AsType[*indexError](err); ok {
		advice = append(advice, "choose other components with --profile, --with and --gpu, or correct the name in a site manifest")
	} else if !errors.Is(err, fetch.ErrNotFound) && !errors.Is(err, fetch.ErrUnreachable) || in.options.Mirror != "" {
		return fmt.Errorf("cannot install %s: %w", describe(build), err)
	}
	if build.Release.Unlisted {
		advice = append(advice, "the nearest known release is "+in.options.Manifest.Newest().Version.String())
	}
	advice = append(advice, in.otherWay(build, errors.Is(err, fetch.ErrUnreachable)))
	return fmt.Errorf("cannot install %s: %w\n\t%s", describe(build), err, strings.Join(advice, "\n\t"))
}

// otherWay names another build of the release, or else another release.
// If a server is down, so are the other builds on it.
func (in *Installer) otherWay(failed manifest.Build, serverIsDown bool) string {
	others := slices.DeleteFunc(in.offered([]manifest.Release{failed.Release}, ""), func(b manifest.Build) bool {
		sameServer := (b.Source == toolchain.Distro) == (failed.Source == toolchain.Distro)
		return b.Source == failed.Source && b.Format == failed.Format || serverIsDown && sameServer || !in.host.CanRun(b) || failed.Release.Unlisted
	})
	if len(others) == 0 {
		return "for other releases, run: rocmup list --available"
	}
	other := slices.MinFunc(others, func(a, b manifest.Build) int { return cmp.Or(cmp.Compare(in.rank(a), in.rank(b)), in.nearer(a, b)) })
	from := string(other.Source)
	if other.Source == failed.Source {
		from = other.Platform
	}
	return fmt.Sprintf("for another build of it, run: rocmup install %s --from %s", failed.Release.Version, from)
}
