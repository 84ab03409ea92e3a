package installers

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"rocmup/internal/plain"
	"rocmup/internal/suggest"
	"rocmup/internal/toolchain"
	"rocmup/internal/version"
	"rocmup/manifest"
)

// autoGPU stands for the machine's own GPUs.
const autoGPU toolchain.Target = "auto"

// Request is what a user asks to have.
type Request struct {
	// Version is a version, a constraint or a toolchain's name. Without one it
	// is the newest release that suits the machine.
	Version string
	// From is a source, or one platform of a source.
	From      string
	Selection toolchain.Selection
}

// parseVersion splits a name such as 5.2.3-debian into its version and its source.
func (in *Installer) parseVersion(request Request) (spec version.Spec, from string, err error) {
	from = strings.ToLower(request.From)
	if request.Version == "" {
		return spec, from, nil
	}
	if spec, err = version.ParseSpec(request.Version); err == nil {
		return spec, from, nil
	}
	dash := strings.LastIndexByte(request.Version, '-')
	spec, numberErr := version.ParseSpec(request.Version[:max(dash, 0)])
	source := toolchain.Source(request.Version[dash+1:])
	if slices.ContainsFunc(in.options.Manifest.Distros, func(d manifest.Distro) bool { return d.Name == string(source) }) {
		if string(source) != in.host.Distro.Name {
			return spec, from, fmt.Errorf("%s is a build of %s, and this machine runs %s\n\trun: rocmup install %s", request.Version, source, in.hostName(), spec)
		}
		source = toolchain.Distro
	}
	if numberErr != nil || !slices.Contains(sources, source) {
		return spec, from, fmt.Errorf("%w\n\trun: rocmup list --available", err)
	}
	if from == "" {
		from = string(source)
	}
	return spec, from, nil
}

// normalise checks a selection, spells it in one way, and replaces `auto`.
func (in *Installer) normalise(selection toolchain.Selection) (toolchain.Selection, error) {
	selection.Profile = toolchain.Profile(strings.ToLower(string(selection.Profile)))
	selection.With = tidy(selection.With)
	if _, err := in.options.Manifest.Expand(selection); err != nil {
		return selection, err
	}
	var gpus []toolchain.Target
	for _, gpu := range tidy(selection.GPUs) {
		targets, err := in.targetsFor(gpu)
		if err != nil {
			return selection, err
		}
		gpus = append(gpus, targets...)
	}
	selection.GPUs = tidy(gpus)
	return selection, nil
}

func (in *Installer) targetsFor(gpu toolchain.Target) ([]toolchain.Target, error) {
	if gpu == autoGPU {
		if targets := in.machineTargets(); len(targets) > 0 {
			return targets, nil
		}
		return nil, errors.New("--gpu auto found no AMD GPU on this machine\n\tname the GPUs instead, as in: --gpu gfx90a,gfx1100")
	}
	processor, _, _ := strings.Cut(string(gpu), ":") // Kernel files go by the processor, whatever its features.
	target := toolchain.Target(processor)
	known := slices.Concat(in.options.Manifest.Hardware.KnownTargets(), in.machineTargets())
	if !slices.Contains(known, target) {
		return nil, fmt.Errorf("there is no GPU target %q; the nearest are %s\n\tfor this machine's own, use --gpu auto; a newer one can be added in a site manifest",
			gpu, plain.Join(suggest.Nearest(processor, plain.Strings(known))))
	}
	return []toolchain.Target{target}, nil
}

func (in *Installer) machineTargets() []toolchain.Target {
	return in.options.Manifest.Hardware.Targets(in.options.Machine.GPUs())
}

func (in *Installer) hostName() string {
	if name := in.options.Machine.OSRelease().Name; name != "" {
		return name
	}
	return "an unknown distro"
}

// tidy returns names in lower case, sorted, and once each.
func tidy[S ~string](names []S) (tidied []S) {
	for _, name := range names {
		if name = S(strings.ToLower(strings.TrimSpace(string(name)))); name != "" {
			tidied = append(tidied, name)
		}
	}
	slices.Sort(tidied)
	return slices.Compact(tidied)
}

// components returns what a normalised selection comes to in a build.
func (in *Installer) components(build manifest.Build, selection toolchain.Selection) []toolchain.Component {
	// A site manifest may have dropped an installed toolchain's profile: that selects nothing.
	set, _ := in.options.Manifest.Expand(selection)
	return in.options.Manifest.Contents(build).Select(set)
}

// merge returns a selection that has all of an installed one and of a request.
// It is the installed one itself if that lacks nothing.
func (in *Installer) merge(build manifest.Build, installed, request toolchain.Selection) toolchain.Selection {
	merged := installed
	merged.GPUs = tidy(slices.Concat(installed.GPUs, request.GPUs))
	have := in.components(build, installed)
	if request.Profile != "" && len(without(in.components(build, toolchain.Selection{Profile: request.Profile}), have)) > 0 {
		merged.Profile = request.Profile
	}
	merged.With = tidy(slices.Concat(merged.With, without(slices.Concat(have, request.With), in.components(build, merged))))
	return merged
}

func sameSelection(a, b toolchain.Selection) bool {
	return a.Profile == b.Profile && slices.Equal(a.With, b.With) && slices.Equal(a.GPUs, b.GPUs)
}

func without[T comparable](items, excluded []T) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return slices.Contains(excluded, item) })
}
