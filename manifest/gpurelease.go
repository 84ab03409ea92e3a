package manifest

import (
	"fmt"
	"slices"

	"rocmup/internal/plain"
	"rocmup/rocm"
)

// Recommend returns the release to install on a host for some GPUs, and the reason as a phrase that can follow
// "it is". It is the newest release that supports them all, else the newest in which an override makes up for
// that. Its version is zero if there is none, and the reason is then a sentence that says so.
func (m *Manifest) Recommend(h Host, gpus []rocm.Target) (Release, string) {
	names := plain.Join(gpus)
	if release, found := m.newestFor(h, func(r Release) bool { return m.Hardware.Suits(r.Version, gpus...) }); found {
		if len(gpus) == 0 {
			return release, "the newest release that this machine can run"
		}
		return release, "the newest release that supports " + names
	}
	override := func(r Release) string {
		value, _ := m.Hardware.CommonOverride(r.Version, gpus, func(standIn rocm.Target) bool {
			return m.Hardware.Suits(r.Version, standIn)
		})
		return value
	}
	if release, found := m.newestFor(h, func(r Release) bool { return override(r) != "" }); found {
		return release, fmt.Sprintf("the newest release that runs on %s, with HSA_OVERRIDE_GFX_VERSION=%s", names,
			override(release))
	}
	if len(gpus) > 1 {
		return Release{}, fmt.Sprintf("no one release that this machine can run supports all of %s", names)
	}
	return Release{}, "no release that this machine can run supports " + names
}

func (m *Manifest) newestFor(h Host, suits func(Release) bool) (Release, bool) {
	installable := func(b Build) bool { return h.CanRun(b) && (b.Signed || b.Source == rocm.TheRock) }
	for _, release := range slices.Backward(m.Releases) {
		if !release.Inferred && suits(release) && slices.ContainsFunc(m.Builds(release), installable) {
			return release, true
		}
	}
	return Release{}, false
}

// CommonOverride returns a value of HSA_OVERRIDE_GFX_VERSION under which all the GPUs pass for one GPU target that
// is served, and that target. The variable applies to every GPU, so it helps only where all take the same value.
func (h Hardware) CommonOverride(release rocm.Version, gpus []rocm.Target,
	served func(rocm.Target) bool) (string, rocm.Target) {
	for _, target := range gpus {
		gpu, _ := h.GPU(target)
		for _, override := range gpu.Overrides {
			standIn := GPU{Overrides: []GPUOverride{override}}.StandIns(release)
			unhelped := func(target rocm.Target) bool {
				other, _ := h.GPU(target)
				passes := target == standIn[0] || slices.Contains(other.StandIns(release), standIn[0])
				return !passes || !other.DrivenBy(release)
			}
			if standIn != nil && served(standIn[0]) && !slices.ContainsFunc(gpus, unhelped) {
				return override.Version, standIn[0]
			}
		}
	}
	return "", ""
}
