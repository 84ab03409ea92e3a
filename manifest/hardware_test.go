package manifest

import (
	"slices"
	"testing"

	"rocmup/machine/host"
	"rocmup/rocm"
)

func embeddedHardware(t *testing.T) (*Manifest, Hardware) {
	t.Helper()
	m, err := Load()
	if err != nil {
		t.Fatal(err)
	}
	return m, m.Hardware
}

func TestHardwareDataAgreesWithItself(t *testing.T) {
	m, h := embeddedHardware(t)
	owners := map[uint16]rocm.Target{}
	for _, gpu := range h.GPUs {
		for _, id := range gpu.PCI {
			if owners[id] != "" {
				t.Errorf("%#x is both %s and %s", id, owners[id], gpu.Target)
			}
			owners[id] = gpu.Target
		}
		for _, release := range m.Releases {
			v := release.Version
			if gpu.WorksWith(v) && !gpu.DrivenBy(v) || !gpu.Official.IsZero() && gpu.Official.Matches(v) &&
				!gpu.WorksWith(v) && gpu.Caveat == "" {
				t.Errorf("the ranges of %s disagree at %s", gpu.Target, v)
			}
			for _, target := range gpu.StandIns(v) {
				if h.GenericOf(target) == "" {
					t.Errorf("%s passes for the unknown %q", gpu.Target, target)
				}
			}
		}
	}
	for _, part := range h.Parts {
		if m.Components[part.Component] == "" {
			t.Errorf("the part %s is no component", part.Component)
		}
	}
}

func TestTargetsAreThoseToComputeOn(t *testing.T) {
	_, h := embeddedHardware(t)
	const navi31, navi23, raphael, tonga, unknown = 0x744c, 0x73ff, 0x164e, 0x6921, 0x7fff
	for _, c := range []struct {
		devices []uint16
		want    []rocm.Target
	}{
		{[]uint16{raphael, navi31, navi31, navi23}, []rocm.Target{"gfx1100", "gfx1032"}},
		{[]uint16{tonga, raphael}, []rocm.Target{"gfx1036"}},
		{[]uint16{tonga}, []rocm.Target{"gfx802"}},
		{[]uint16{unknown}, nil},
	} {
		var gpus []host.GPU
		for _, device := range c.devices {
			gpus = append(gpus, host.GPU{Device: device})
		}
		if got := h.Targets(gpus); !slices.Equal(got, c.want) {
			t.Errorf("%x gives %s, want %s", c.devices, got, c.want)
		}
	}
}

func TestSuits(t *testing.T) {
	_, h := embeddedHardware(t)
	for release, want := range map[string]bool{"5.2.3": false, "5.7.1": true, "6.3.4": true, "6.4.0": false} {
		if got := h.Suits(rocm.MustParseVersion(release), "gfx906", "gfx1100", "gfx9999"); got != want {
			t.Errorf("%s suits: %v", release, got)
		}
	}
}
