package e2e

import (
	"archive/tar"
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
	"rocmup/testkit/fakerepo"
	"rocmup/testkit/flaky"
)

func oddPackage(entries ...fakerepo.Entry) []fakerepo.Package {
	return []fakerepo.Package{{Name: "odd", Files: entries, Compression: fakerepo.Zstd}}
}

// headerOnly is an archive that announces a file and ends.
func headerOnly(t *testing.T, size int64) []byte {
	var data bytes.Buffer
	if err := tar.NewWriter(&data).WriteHeader(&tar.Header{Name: "./opt/rocm-6.4.4/huge", Size: size}); err != nil {
		t.Fatal(err)
	}
	return data.Bytes()
}

func TestArchiveThatIsHostileOrDamagedIsRefused(t *testing.T) {
	t.Parallel()
	outside := t.TempDir()
	up := strings.Repeat("../", 20) + outside[1:]
	whole := fakerepo.Tar(fakerepo.XZ, flaky.BulkPackage.Files...)
	swarm := make([]fakerepo.Entry, 500_001)
	for i := range swarm {
		swarm[i] = fakerepo.Link(fmt.Sprint("./opt/rocm-6.4.4/", "l", i), "x")
	}
	for name, test := range map[string]struct {
		packages []fakerepo.Package
		says     string
	}{
		"dot dot":       {oddPackage(fakerepo.File("./opt/rocm-6.4.4/"+up+"/x", "x")), "outside the prefix"},
		"link out":      {oddPackage(fakerepo.Link("./opt/rocm-6.4.4/l", up)), "outside the prefix"},
		"hard link out": {oddPackage(fakerepo.HardLink("./opt/rocm-6.4.4/l", up+"/x")), "outside the prefix"},
		"file under a link": {oddPackage(fakerepo.Link("./opt/rocm-6.4.4/l", outside),
			fakerepo.File("./opt/rocm-6.4.4/l/x", "x")), "under the link"},
		"dangling hard link": {oddPackage(fakerepo.HardLink("./opt/rocm-6.4.4/l", "./opt/rocm-6.4.4/absent")),
			"no file of the package"},
		"device":           {oddPackage(fakerepo.Special("./opt/rocm-6.4.4/null", tar.TypeChar)), "device"},
		"FIFO":             {oddPackage(fakerepo.Special("./opt/rocm-6.4.4/pipe", tar.TypeFifo)), "FIFO"},
		"rocmup's records": {oddPackage(fakerepo.File("./opt/rocm-6.4.4/.rocmup/receipt.json", "{}")), "own records"},
		"two with one path": {oddPackage(fakerepo.File("./opt/rocm-6.4.4/bin/hipcc", "other")),
			`hipcc and odd conflict: both have "bin/hipcc"`},
		"cut short":  {[]fakerepo.Package{{Name: "odd", Data: whole[:len(whole)/2]}}, "damaged"},
		"no archive": {[]fakerepo.Package{{Name: "odd", Data: []byte("not an archive")}}, "damaged"},
		"past declared size": {[]fakerepo.Package{{Name: "odd", Compression: fakerepo.Zstd,
			Files:  []fakerepo.Entry{fakerepo.Zeros("./opt/rocm-6.4.4/bomb", 1e9)},
			Fields: map[string]string{"Installed-Size": "1"}}}, "declared size"},
		"file of 1 TB":   {[]fakerepo.Package{{Name: "odd", Data: headerOnly(t, 1e12)}}, "limit of 32 GiB"},
		"too many files": {oddPackage(swarm...), "limit of 500000 files"},
	} {
		t.Run(name, func(t *testing.T) {
			w := testkit.NewWorld(t, amdrepo.Serving(amdrepo.Tiny("6.4.4", amdrepo.Needing(test.packages...))))
			w.LineInLittleMemory("install 6.4.4").Exits(1).Says(test.says, "odd", "\n\t")
			w.WantNothingInstalled()
			if written, _ := os.ReadDir(outside); len(written) > 0 {
				t.Errorf("wrote %v outside the prefix", written)
			}
		})
	}
}

func TestArchiveLosesSetuidBitsAndAbsoluteLinks(t *testing.T) {
	t.Parallel()
	outside := t.TempDir()
	packages := oddPackage(
		fakerepo.File("./opt/rocm-6.4.4/libexec/su", "x").WithMode(0o6777),
		fakerepo.Link("./opt/rocm-6.4.4/libexec/absolute", "/opt/rocm-6.4.4/bin/hipcc"),
		fakerepo.Link("./opt/rocm-6.4.4/libexec/host", outside),
		fakerepo.File(outside+"/x", "x"),
		fakerepo.File("./opt/rocm-6.4.4/.info/version", "6.4.4-35\n"))
	packages[0].Scripts = map[string]string{"preinst": "#!/bin/sh\ntouch " + outside + "/ran\n"}
	packages = append(packages,
		fakerepo.Package{Name: "under", Files: []fakerepo.Entry{fakerepo.File("./opt/rocm-6.4.4/libexec/host/y", "y")}},
		fakerepo.Package{Name: "successor", Fields: map[string]string{"Replaces": "rocminfo"},
			Files: []fakerepo.Entry{fakerepo.File("./opt/rocm-6.4.4/bin/rocminfo", "#!/bin/sh\necho new\n")}})
	w := testkit.NewWorld(t, amdrepo.Serving(amdrepo.Tiny("6.4.4", amdrepo.Needing(packages...))))
	w.Rocmup("install", "6.4.4").OK()
	w.Sh(`cd "$ROCMUP_HOME/current/libexec"; find . -perm /6022 -type f; readlink absolute; cat host/y; rocminfo`).OK().
		Prints("../bin/hipcc\nynew\n").Omits("su")
	w.Rocmup("verify").OK()
	if written, _ := os.ReadDir(outside); len(written) > 0 {
		t.Errorf("wrote %v outside the prefix", written)
	}
}

func TestArchiveOfEveryCompressionInstalls(t *testing.T) {
	t.Parallel()
	testkit.NeedTools(t, "bzip2")
	var packages []fakerepo.Package
	for i, compression := range []fakerepo.Compression{fakerepo.Plain, fakerepo.Gzip, fakerepo.XZ, fakerepo.Zstd,
		fakerepo.Bzip2} {
		name := fmt.Sprint("p", i)
		packages = append(packages, fakerepo.Package{Name: name, Compression: compression,
			Files: []fakerepo.Entry{fakerepo.File("./opt/rocm-6.4.4/share/"+name, name)}})
	}
	w := testkit.NewWorld(t, amdrepo.Serving(amdrepo.Tiny("6.4.4", amdrepo.Needing(packages...))))
	w.Rocmup("install", "6.4.4").OK()
	w.Sh(`cat "$ROCMUP_HOME"/current/share/p?`).OK().Prints("p0p1p2p3p4")
}

func TestArchiveLargerThanMemoryInstalls(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	w := testkit.NewWorld(t, amdrepo.Serving(amdrepo.Tiny("6.4.4",
		amdrepo.Needing(oddPackage(fakerepo.Zeros("./opt/rocm-6.4.4/large", 500e6))...))))
	w.LineInLittleMemory("install 6.4.4").OK()
	if info, err := os.Stat(filepath.Join(w.Home, "current", "large")); err != nil || info.Size() != 500e6 {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestArchiveIndexThatExpandsIsRefused(t *testing.T) {
	t.Parallel()
	// Members of a gzip file follow one another, so this is 4 GB.
	bomb := bytes.Repeat(fakerepo.Compress(fakerepo.Gzip, bytes.Repeat([]byte("Package:x\n"), 4e5)), 1000)
	for name, plainEntry := range map[string]string{"size not given": "",
		"size understated":    " %s 1000 main/binary-amd64/Packages\n",
		"size over the limit": " %s 4000000000 main/binary-amd64/Packages\n"} {
		t.Run(name, func(t *testing.T) {
			signed := amdrepo.TinySigner.ClearSign(fmt.Appendf(nil,
				"Suite: jammy\nCodename: jammy\nSHA256:\n %s %d main/binary-amd64/Packages.gz\n%s",
				fakerepo.SHA256(bomb), len(bomb), strings.ReplaceAll(plainEntry, "%s", fakerepo.SHA256(nil))))
			site := fakerepo.Site{}
			for _, suite := range []string{"focal", "jammy", "noble"} {
				site.Mount("repo.radeon.com/rocm/apt/6.4.4/dists/"+suite,
					fakerepo.Site{"InRelease": signed, "main/binary-amd64/Packages.gz": bomb})
			}
			w := testkit.NewWorld(t, amdrepo.ServedBy(site))
			w.LineInLittleMemory("install 6.4.4").Exits(1).Says("Packages.gz", "\n\t")
			w.WantNothingInstalled()
		})
	}
}

func TestArchiveAndIndexTextCannotDriveTheTerminal(t *testing.T) {
	t.Parallel()
	const escape = "\x1b]0;title\a\u009b2J"
	for name, test := range map[string]struct {
		odd    fakerepo.Package
		status int
	}{
		"version":    {fakerepo.Package{Version: "1" + escape, Fields: map[string]string{"Filename": "pool/odd.deb"}}, 0},
		"file name":  {fakerepo.Package{Fields: map[string]string{"Filename": "pool/" + escape + "%41?#.deb"}}, 0},
		"dependency": {fakerepo.Package{Depends: "rocm-absent (= 1" + escape + ")"}, 1},
		"hash":       {fakerepo.Package{Fields: map[string]string{"SHA256": escape}}, 1},
		"entry":      {fakerepo.Package{Files: []fakerepo.Entry{fakerepo.Special(escape, tar.TypeChar)}}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			test.odd.Name = "odd"
			w := testkit.NewWorld(t, amdrepo.Serving(amdrepo.Tiny("6.4.4", amdrepo.Needing(test.odd))))
			for _, result := range []testkit.Result{
				w.Rocmup("install", "6.4.4", "--dry-run"), w.Rocmup("install", "6.4.4", "--dry-run", "--json"),
				w.Rocmup("install", "6.4.4").Exits(test.status), w.Rocmup("info", "6.4.4"),
			} {
				result.Omits("\x1b", "\a", "\u009b")
			}
		})
	}
}
