package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"rocmup/internal/testkit"
	"rocmup/internal/testkit/amdrepo"
)

// withEtc makes the world's rocmup see only the given files in /etc. The
// libraries, and so the glibc, stay this machine's.
func withEtc(w *testkit.World, files map[string]string) {
	w.T.Helper()
	testkit.NeedTools(w.T, "unshare")
	for name, content := range files {
		w.Write(filepath.Join("guest/etc", name), content)
	}
	w.Bin = filepath.Dir(w.Write("guest/bin/rocmup", fmt.Sprintf(
		"#!/bin/sh\nexec unshare --map-root-user --mount sh -c 'mount --bind \"$0\" /etc && exec \"$@\"' %q %q \"$@\"\n",
		filepath.Join(w.Dir, "guest/etc"), filepath.Join(testkit.Binaries(w.T), "rocmup"))))
}

// amdWorld is a user on a Debian 12 whose only package source is a small local
// one, and for whom AMD's hosts have the given repositories.
func amdWorld(t *testing.T, served ...amdrepo.Repository) *testkit.World {
	t.Helper()
	w := testkit.NewWorld(t)
	amdrepo.Serve(w, served...)
	withEtc(w, map[string]string{
		"os-release":       "ID=debian\nVERSION_ID=12\nVERSION_CODENAME=bookworm\n",
		"apt/sources.list": fmt.Sprintf("deb [signed-by=%s] file://%s bookworm main\n", amdrepo.DistroKey.Path(t), amdrepo.DistroApt().Dir(t)),
	})
	return w
}

// needNoTinfo5 skips a test that is about a host without that library.
func needNoTinfo5(t *testing.T) {
	t.Helper()
	if found, _ := filepath.Glob("/lib/x86_64-linux-gnu/libtinfo.so.5"); len(found) > 0 {
		testkit.Skip(t, "needs a machine without libtinfo5")
	}
}

// withSiteManifest lays a manifest over the embedded one.
func withSiteManifest(w *testkit.World, text string) {
	w.T.Helper()
	w.Write(filepath.Join(w.Home, "site.toml"), "format = 1\n"+text)
	w.Sh(`sed -i '1i manifests = ["site.toml"]' "$ROCMUP_HOME/config.toml"`).OK()
}

// amdPlan is what --dry-run prints.
type amdPlan struct {
	Version, Source string
	Packages        []struct{ Name, Version, URL, SHA256, Reason string }
}

func amdPlanOf(w *testkit.World, args ...string) (plan amdPlan) {
	w.T.Helper()
	w.Rocmup(append([]string{"install", "--dry-run", "--json"}, args...)...).OK().Decode(&plan)
	return plan
}

func (p amdPlan) names() (names []string) {
	for _, entry := range p.Packages {
		names = append(names, strings.ToLower(entry.Name))
	}
	return names
}

// has checks for each name, and for the absence of those that start with "!". They may be patterns.
func (p amdPlan) has(t *testing.T, patterns string) {
	t.Helper()
	for pattern := range strings.FieldsSeq(patterns) {
		pattern, unwanted := strings.CutPrefix(pattern, "!")
		found := slices.ContainsFunc(p.names(), func(name string) bool {
			matches, _ := filepath.Match(pattern, name)
			return matches
		})
		if found == unwanted {
			t.Errorf("%s is in the plan of %s: %v, want %v\n%v", pattern, p.Version, found, !unwanted, p.names())
		}
	}
}

// wantWorkingStandIn runs a stand-in release's programs, each of which loads the
// others' libraries, through shims, and the host's real clinfo under it.
func wantWorkingStandIn(w *testkit.World, name, release string) {
	w.T.Helper()
	prefix := filepath.Join(w.Home, "toolchains", name)
	w.Sh("rocminfo").OK().Prints("rocminfo " + release + ", runtime " + release + " at " + w.Home)
	w.Sh("hipcc").OK().Prints(prefix, "of ROCm "+release)
	w.Sh("rocm-smi").OK().Prints("of ROCm " + release)
	w.Sh("clinfo").OK().Prints("Number of devices: 1", "stand-in device of ROCm "+release)
	w.Rocmup("run", name, "--", "/usr/bin/clinfo", "--list").OK().Prints("stand-in device of ROCm " + release)
}
