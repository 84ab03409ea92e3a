package tree

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// handOver returns what the new tree holds afterwards, less its records, and what has been set aside.
func handOver(t *testing.T, old, fresh string, depth Depth) (carried, aside listing) {
	t.Helper()
	from, err := Look(t.Context(), old, depth)
	must(t, err)
	h := Handover{From: from, SameToolchain: true, Aside: t.TempDir()}
	must(t, h.To(t.Context(), fresh), h.To(t.Context(), fresh))
	carried = describe(t, fresh)
	for name := range carried {
		if isRecord(name) {
			delete(carried, name)
		}
	}
	return carried, describe(t, h.Aside)
}

func wantListing(t *testing.T, got, want listing) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestARepairKeepsReplacementsButNotDamage(t *testing.T) {
	program, err := os.ReadFile("/bin/sh")
	must(t, err)
	old, fresh := t.TempDir(), t.TempDir()
	p := newPkg("a", file("patched", "1"), file("emptied", "1"), file("rotten", "1"), file("closed", "#!"),
		file("cut", string(program)), link("dangling", "patched"))
	must(t, build(old, p), build(fresh, p))
	t.Chdir(old)
	info, err := os.Stat("rotten")
	must(t, err, os.WriteFile("patched", []byte("2"), 0), os.Truncate("emptied", 0), os.WriteFile("rotten", []byte("2"), 0),
		os.Chtimes("rotten", time.Time{}, info.ModTime()), os.Chmod("closed", 0o644), os.Truncate("cut", 4),
		os.Remove("dangling"), os.Symlink("nowhere", "dangling"))
	want := describe(t, fresh)
	delete(want, recordsDir)
	want["patched"] = "file 2"
	carried, aside := handOver(t, old, fresh, ByContents)
	wantListing(t, carried, want)
	if len(aside) != 5 {
		t.Errorf("set aside: %v", aside)
	}
}

func TestAdditionsFollowTheNewTreesLinks(t *testing.T) {
	old, fresh := t.TempDir(), t.TempDir()
	must(t, build(old, newPkg("a", file("lib64/a", "1"), file("d/a", "1"))),
		build(fresh, newPkg("a", file("lib/a", "1"), link("lib64", "lib"), file("d", "now a file"))),
		os.WriteFile(old+"/lib64/mine", []byte("1"), 0o644), os.WriteFile(old+"/d/mine", []byte("2"), 0o644))
	carried, aside := handOver(t, old, fresh, ByDates)
	wantListing(t, carried, listing{"lib/a": "file 1", "lib/mine": "file 1", "lib64": "link lib", "d": "file now a file"})
	wantListing(t, aside, listing{"d/mine": "file 2"})
}

func TestEditsToALauncherAreMergedIntoTheNext(t *testing.T) {
	const base = "#!/bin/sh\nvariables\nlibraries: hip\nexec the program\n"
	next := strings.Replace(base, "hip", "hip rocblas", 1)
	withLauncher := func(dir, text string) {
		b, err := NewBuilder(dir)
		must(t, err)
		must(t, b.Unpack(t.Context(), newPkg("a", file("hipcc", "#!real")).source()), b.Merge(),
			b.Move("hipcc", "behind/hipcc", ""), b.WriteFile("hipcc", []byte(text), 0o755), b.Finish())
	}
	for theirs, want := range map[string]string{
		base + "mine\n":                         next + "mine\n",
		"#!/usr/bin/perl\nall mine\n":           "#!/usr/bin/perl\nall mine\n",
		strings.Replace(base, "hip", "mine", 1): next,
	} {
		old, fresh := t.TempDir(), t.TempDir()
		withLauncher(old, base)
		withLauncher(fresh, next)
		must(t, os.WriteFile(filepath.Join(old, "hipcc"), []byte(theirs), 0))
		carried, aside := handOver(t, old, fresh, ByDates)
		if carried["hipcc"] != "program "+want || (aside["hipcc"] == "program "+theirs) != (want == next) {
			t.Errorf("%q became %q, with %v set aside", theirs, carried["hipcc"], aside)
		}
	}
}
