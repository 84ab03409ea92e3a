package e2e

import (
	"crypto/rand"
	"os"
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
	"rocmup/testkit/fakerepo"
)

const commonSize = 1 << 20

// releasesWithCommonFiles serves releases that all have the same share/common, and two copies of one header.
func releasesWithCommonFiles(versions ...string) testkit.Option {
	noise := make([]byte, commonSize)
	rand.Read(noise)
	var served []amdrepo.Repository
	for _, version := range versions {
		root := "./opt/rocm-" + version
		served = append(served, amdrepo.Tiny(version, amdrepo.Needing(fakerepo.Package{Name: "common", Files: []fakerepo.Entry{
			fakerepo.File(root+"/share/common", string(noise)),
			fakerepo.File(root+"/include/a/all.h", "#pragma once"), fakerepo.File(root+"/include/b/all.h", "#pragma once"),
		}})))
	}
	return amdrepo.Serving(served...)
}

func isOneFile(w *testkit.World, a, b string) bool {
	w.T.Helper()
	first, err := os.Stat(w.InHome("toolchains", a))
	w.Must(err)
	second, err := os.Stat(w.InHome("toolchains", b))
	w.Must(err)
	return os.SameFile(first, second)
}

type sizes struct {
	Toolchains []struct {
		Bytes     int64
		Exclusive int64 `json:"exclusive_bytes"`
	}
	Bytes   int64
	Cache   int64 `json:"cache_bytes"`
	Garbage int64 `json:"garbage_bytes"`
}

func TestIdenticalFilesAreStoredOnceAndListSaysSo(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, testkit.HomeInMemory, releasesWithCommonFiles("6.2.0", "6.3.1"), testkit.Unprivileged)
	w.InstallRuntimes("6.2.0", "6.3.1")
	for _, name := range []string{"share/common", "include/a/all.h", "include/b/all.h"} {
		if !isOneFile(w, "6.2.0/"+name, "6.3.1/"+name) {
			t.Errorf("%s is stored twice", name)
		}
	}
	if isOneFile(w, "6.3.1/include/a/all.h", "6.3.1/include/b/all.h") {
		t.Error("a compiler would take two headers for one")
	}

	var both, one sizes
	w.Line("list --json").OK().Decode(&both)
	second := both.Toolchains[1]
	if second.Bytes-second.Exclusive < commonSize || both.Bytes != both.Toolchains[0].Bytes+second.Exclusive ||
		both.Cache < commonSize || both.Garbage != 0 {
		t.Errorf("list says %+v", both)
	}
	w.Do("uninstall 6.3.1")
	w.Line("list --json").OK().Decode(&one)
	if freed := collect(w, ""); freed.Bytes != one.Garbage || freed.Trees[0].Bytes != second.Exclusive {
		t.Errorf("list announced %d for the toolchain and %d in all; gc freed %+v", second.Exclusive, one.Garbage, freed)
	}
	w.Do("verify")
}

func TestDamageToASharedFileIsRepairedInEachToolchain(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, testkit.HomeInMemory, releasesWithCommonFiles("6.2.0", "6.2.4", "6.3.1"), testkit.Unprivileged)
	w.InstallRuntimes("6.2.0", "6.2.4")
	// This leaves the size and the date as they were.
	w.Sh(`cd $ROCMUP_HOME/current/share; touch -r common ~/date; chmod u+w common
		printf 'bit rot!' | dd of=common conv=notrunc; touch -r ~/date common`).OK()

	w.InstallRuntimes("6.3.1")
	w.Do("verify 6.3.1")
	w.Line("verify 6.2.0").Exits(1).Prints("6.2.0: damaged", "6.2.4: damaged").Omits("6.3.1")
	w.Line("verify 6.2.0 --repair").OK().Prints("6.2.0: repaired", "6.2.4: repaired")
	w.Do("verify")
	if !isOneFile(w, "6.2.0/share/common", "6.2.4/share/common") || !isOneFile(w, "6.2.0/share/common", "6.3.1/share/common") {
		t.Error("the repaired file is not shared again")
	}
}

// editInPlace appends to a file of a prefix, as an editor does, and reports whether it could.
func editInPlace(w *testkit.World, path string) bool {
	w.T.Helper()
	return w.Sh("echo edited >> $ROCMUP_HOME/toolchains/"+path).Status == 0
}

func TestAnEditInPlaceReachesNoOtherToolchain(t *testing.T) {
	t.Parallel()
	asRoot := func(w *testkit.World) { testkit.NeedRoot(w.T, "write to read-only files") }
	for name, c := range map[string]struct {
		disk, user       testkit.Option
		canEdit, isSaved bool
	}{
		"hard links":       {testkit.HomeInMemory, testkit.Unprivileged, false, true},
		"root":             {testkit.HomeInMemory, asRoot, true, false},
		"reflinks":         {testkit.HomeWithReflinks, testkit.Unprivileged, true, true},
		"reflinks as root": {testkit.HomeWithReflinks, asRoot, true, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := testkit.NewWorld(t, c.disk, releasesWithCommonFiles("6.2.0", "6.2.4", "6.3.1"), c.user)
			w.InstallRuntimes("6.2.0", "6.3.1")
			w.Do("update 6.2.0")
			var listed sizes
			w.Line("list --json").OK().Decode(&listed)
			if isSaved := listed.Bytes < 2*commonSize; isSaved != c.isSaved {
				t.Errorf("list says %+v", listed)
			}
			for _, name := range []string{"share/common", "include/a/all.h"} {
				if editInPlace(w, "6.2.0/"+name) != c.canEdit {
					t.Errorf("%s: want %v for an edit", name, c.canEdit)
				}
			}
			if !editInPlace(w, "6.2.0/bin/rocminfo") {
				t.Error("a file that is not shared is read-only")
			}
			w.Do("verify 6.2.4", "verify 6.3.1", "uninstall 6.3.1")
			if freed := collect(w, "").Trees[0].Bytes; freed < commonSize != c.isSaved {
				t.Errorf("gc says that it freed %d bytes", freed)
			}
		})
	}
}

func TestAnEditInPlaceDoesNotSurviveARollback(t *testing.T) {
	t.Parallel()
	for _, disk := range []testkit.Option{testkit.HomeInMemory, testkit.HomeWithReflinks} {
		w := testkit.NewWorld(t, disk, amdrepo.Releases("6.2.0"), testkit.Unprivileged)
		w.Do("install 6.2.0 --profile runtime", "install 6.2.0 --with rocblas")
		if !editInPlace(w, "6.2.0/.info/version") {
			w.Sh("sed -i s/6/7/ $ROCMUP_HOME/current/.info/version").OK()
		}
		w.Line("verify").Exits(1)
		w.Do("rollback", "verify")
	}
}

func TestARepairProtectsWhatAnEarlierRocmupShared(t *testing.T) {
	t.Parallel()
	for _, user := range []testkit.Option{testkit.Unprivileged, func(*testkit.World) {}} {
		w := testkit.NewWorld(t, testkit.HomeInMemory, releasesWithCommonFiles("6.2.0", "6.3.1"), user)
		w.InstallRuntimes("6.2.0", "6.3.1")
		w.Sh("cd $ROCMUP_HOME/toolchains; ln -f 6.2.0/share/common new; mv new 6.3.1/share/common || rm new; " +
			"chmod u+w 6.2.0/share/common").OK()
		w.Do("verify --repair")
		editInPlace(w, "6.2.0/share/common")
		w.Do("verify 6.3.1")
	}
}
