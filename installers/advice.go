package installers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"rocmup/home/project"
	"rocmup/installers/choose"
	"rocmup/installers/resolve"
	"rocmup/internal/fault"
	"rocmup/internal/fetch"
	"rocmup/internal/plain"
	"rocmup/internal/set"
	"rocmup/manifest"
	"rocmup/rocm"
)

// explain adds the release and a way around to a failure.
func (in *Installer) explain(ctx context.Context, goal choose.Goal, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	var advice []string
	unmet, isUnmet := errors.AsType[*resolve.UnmetError](err)
	_, unresolved := errors.AsType[*resolve.IndexError](err)
	switch {
	case isUnmet && unmet.Deepest().Command != "":
		advice = []string{"run: " + unmet.Deepest().Command}
	case isUnmet:
		advice = append([]string{"if it is not really needed, add --force, or drop it with a [[fix]] in a site manifest"},
			in.otherWays(ctx, goal, err)...)
	case unresolved:
		advice = append([]string{"choose other components with --profile, --with and --gpu, " +
			"or correct the name in a site manifest"}, in.otherWays(ctx, goal, err)...)
	case (errors.Is(err, fetch.ErrNotFound) || errors.Is(err, fetch.ErrUnreachable)) && in.client.MirrorRoot() == "":
		advice = in.otherWays(ctx, goal, err)
	}
	return fault.Errorf("cannot install %s: %w", choose.Describe(goal.Build), err).Then(advice...)
}

// maxAlternatives bounds the indexes that are fetched only to give advice.
const maxAlternatives = 3

// otherWays names another build of the release only if its plan resolves, and the distro's ROCm if AMD's cannot be had.
func (in *Installer) otherWays(ctx context.Context, failed choose.Goal, failure error) (advice []string) {
	if failed.Build.Release.Unlisted {
		advice = append(advice, "the nearest known release is "+in.options.Manifest.Newest().Version.String())
	}
	others := set.Filter(in.chooser.Alternatives(failed.Build), func(other manifest.Build) bool {
		return other.Source != rocm.Distro &&
			(failed.Build.Source == rocm.Distro || !errors.Is(failure, fetch.ErrUnreachable))
	})
	for _, other := range others[:min(len(others), maxAlternatives)] {
		if in.works(ctx, choose.Goal{Build: other, Selection: failed.Selection}) {
			return append(advice, fmt.Sprintf("its build for %s can be had; run: rocmup install %s", other.Platform,
				spell(other, failed.Selection)))
		}
	}
	distro, err := in.chooser.Goal(choose.Request{From: string(rocm.Distro), Selection: failed.Selection})
	if err == nil && failed.Build.Source != rocm.Distro {
		offer := fmt.Sprintf("%s has ROCm %s too", in.chooser.HostName(), distro.Build.Release.Version)
		misses := set.Filter(in.chooser.MachineTargets(), func(target rocm.Target) bool {
			return !in.options.Manifest.Hardware.Suits(distro.Build.Release.Version, target)
		})
		if len(misses) > 0 {
			offer += ", which does not support " + plain.Join(misses)
		}
		advice = append(advice, offer+"; run: rocmup install "+spell(distro.Build, distro.Selection))
	}
	return append(advice, "for other releases, run: rocmup list --available")
}

// works reports whether a goal resolves and its server has the first file.
func (in *Installer) works(ctx context.Context, goal choose.Goal) bool {
	plan, err := in.plan(ctx, goal)
	return err == nil && in.client.Probe(ctx, plan.Items[0].URL) == nil
}

// spell gives the arguments of `rocmup install` for a selection of a build.
func spell(build manifest.Build, selection rocm.Selection) string {
	if selection.GPUs = selection.Targets(); selection.Profile == manifest.DefaultProfile {
		selection.Profile = ""
	}
	text := project.Pin{Version: build.Release.Version.String(), Selection: selection}.Request()
	if without := slices.Concat(plain.Strings(selection.Without), plain.Strings(selection.WithoutGPUs)); len(without) > 0 {
		text += " --without " + strings.Join(without, ",")
	}
	return text + " --from " + build.Platform
}
