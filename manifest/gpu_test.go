package manifest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"rocmup/machine/host"
	"rocmup/rocm"
	"rocmup/rocm/gpuname"
)

func TestParseTargets(t *testing.T) {
	_, h := embeddedHardware(t)
	for text, want := range map[string]string{
		"":                                       "[]",
		" GFX90A:sramecc+:xnack- ; gfx1100,":     "[gfx90a gfx1100]",
		"RX 7900 XTX":                            "[gfx1100]",
		"rx7900xtx;mi300x,gfx1100":               "[gfx1100 gfx942]",
		"AMD Radeon(TM) RX 7700S":                "[gfx1102]",
		"radeon-rx-6700-xt":                      "[gfx1031]",
		"gfx906 Instinct MI250X rx 6600 xt":      "[gfx906 gfx90a gfx1032]",
		"AMD Radeon AI PRO R9700":                "[gfx1201]",
		"Radeon Pro VII":                         "[gfx906]",
		"Radeon 840M Graphics":                   "[gfx1152 gfx1153]",
		"Ryzen AI Max+ 395":                      "[gfx1151]",
		"ai max+ pro 395":                        "[gfx1151]",
		"AMD Ryzen AI 9 HX 370 w/ Radeon 890M":   "[gfx1150]",
		"AMD Ryzen 7 5700G with Radeon Graphics": "[gfx90c]",
		"8845HS":                                 "[gfx1103]",
		"Ryzen 9 7900":                           `no GPU target "Ryzen 9 7900"`,
		"RX 350":                                 `no GPU target "RX 350"`,
		"auto, gfx1300":                          "[auto gfx1300]",
		"gfx1110":                                `no GPU target "gfx1110"`,
		"gfx90a, RX 7900 XTZ":                    `"RX 7900 XTZ"; the nearest are RX 7900 XT`,
		"Radeon":                                 `no GPU target "Radeon"`,
	} {
		targets, err := h.ParseTargets(text, "auto", "gfx1300")
		if got := fmt.Sprint(targets, err); !strings.Contains(got, want) || (err == nil) != strings.HasPrefix(want, "[") {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
}

func TestParseBuildTargets(t *testing.T) {
	_, h := embeddedHardware(t)
	for text, want := range map[string]string{
		"GFX90A:xnack+:sramecc-, mi300x": "[gfx90a:sramecc-:xnack+ gfx942]",
		"gfx90a:xnack+ gfx90a:xnack-":    "[gfx90a:xnack+ gfx90a:xnack-]",
		"gfx9-generic:xnack-,gfx1100":    "[gfx9-generic:xnack- gfx1100]",
		"gfx90a gfx90a:xnack+":           "both gfx90a, gfx90a:xnack+",
		"gfx1030:xnack-":                 "gfx1030 has no feature xnack",
		"gfx90a:xnack":                   "cannot read the features",
		"gfx90a:xnack+:xnack-":           "cannot read the features",
		"gfx90a:":                        "cannot read the features",
		"gfx13-generic":                  "the nearest are gfx1",
	} {
		targets, err := h.ParseBuildTargets(text)
		if got := fmt.Sprint(targets, err); !strings.Contains(got, want) || (err == nil) != strings.HasPrefix(want, "[") {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
}

func TestEveryProductNamesItsTarget(t *testing.T) {
	_, h := embeddedHardware(t)
	for _, product := range gpuname.BuiltIn() {
		got, err := h.ParseTargets(product.Name)
		if product.Name != "840M" && (len(got) != 1 || got[0] != product.Target) ||
			!slices.Contains(h.KnownTargets(), product.Target) {
			t.Errorf("%v gives %s, %v", product, got, err)
		}
	}
}

func TestPinsKnowProducts(t *testing.T) {
	words := strings.Fields("gfx90a:xnack- rx 7900 xtx auto amd instinct mi300x gfx1300 nonsense")
	if got := fmt.Sprint(gpuname.Resolve(words)); got != "[gfx90a:xnack- gfx1100 auto gfx942 gfx1300 nonsense]" {
		t.Errorf("%s gives %s", words, got)
	}
}

func TestRecommend(t *testing.T) {
	m, h := embeddedHardware(t)
	newest, _ := m.Recommend(Host{}, nil)
	for text, want := range map[string]string{
		"gfx1031":        newest.Version.Series() + " the newest release that supports gfx1031",
		"gfx906,gfx1100": "6.3 the newest release that supports gfx906, gfx1100",
		"gfx803":         "3.5 the newest release that supports gfx803",
		"gfx90c":         "6.3 the newest release that runs on gfx90c, with HSA_OVERRIDE_GFX_VERSION=9.0.0",
		"gfx802":         "6.4 the newest release that can drive gfx802, though without full support",
		"gfx701":         "0.0 no release that this machine can run drives gfx701",
		"gfx803,gfx950":  "0.0 no one release that this machine can run drives all of gfx803, gfx950",
	} {
		gpus, _ := h.ParseTargets(text)
		if release, reason := m.Recommend(Host{}, gpus); release.Version.Series()+" "+reason != want {
			t.Errorf("%s gives %s: %s", text, release.Version, reason)
		}
	}
	if release, _ := m.Recommend(Host{Glibc: rocm.MustParseVersion("2.17")}, nil); release.Version.Series() != "6.2" {
		t.Errorf("glibc 2.17 gets %s", release.Version)
	}
}

func TestCodeAndKernelsForAGPU(t *testing.T) {
	_, h := embeddedHardware(t)
	debian12 := Build{Release: Release{Version: rocm.MustParseVersion("5.2.3")}, Platform: "debian-12", LLVM: 15}
	debian13 := Build{Release: Release{Version: rocm.MustParseVersion("5.7.1")}, Platform: "debian-13", LLVM: 17}
	const renoir, raphael = 0x1638, 0x164e
	for _, c := range []struct {
		build  Build
		gpu    rocm.Target
		beside uint16
		want   string
	}{
		{debian12, "gfx906", 0, "[gfx906] [gfx906] true"},
		{debian12, "gfx1032", renoir, "[gfx1032 gfx1030 gfx90c] [gfx1032 gfx1030] false"},
		{debian12, "gfx1030", raphael, "[gfx1030] [gfx1030] true"},
		{debian12, "gfx1201", 0, "[] [gfx1201] false"},
		{debian13, "gfx1012", 0, "[gfx1012] [gfx1012 gfx1010] true"},
		{debian13, "gfx906", raphael, "[gfx906 gfx1036] [gfx906] true"},
	} {
		gpus := []rocm.Target{c.gpu}
		built := h.BuildTargets(c.build, gpus, []host.GPU{{Device: c.beside}})
		if got := fmt.Sprint(built, h.KernelTargets(c.build, gpus), h.Serves(c.build, c.gpu)); got != c.want {
			t.Errorf("%s on %s gives %s, want %s", c.build.Platform, c.gpu, got, c.want)
		}
	}
}
