package e2e

import (
	"archive/tar"
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"rocmup/internal/testkit"
	"rocmup/internal/testkit/fakerepo"
)

func oddPackage(entries ...fakerepo.Entry) []fakerepo.Package {
	return []fakerepo.Package{{Name: "odd", Files: entries, Compression: fakerepo.Zstd}}
}

// headerOnly is an archive that announces a file and ends.
func headerOnly(t *testing.T, size int64) []byte {
	var data bytes.Buffer
	if err := tar.NewWriter(&data).WriteHeader(&tar.Header{Name: trialRoot + "huge", Size: size}); err != nil {
		t.Fatal(err)
	}
	return data.Bytes()
}

func TestArchiveThatIsHostileOrDamagedIsRefused(t *testing.T) {
	t.Parallel()
	outside := t.TempDir()
	up := strings.Repeat("../", 20) + outside[1:]
	whole := fakerepo.Tar(fakerepo.XZ, bulkPackage.Files...)
	swarm := make([]fakerepo.Entry, 500_001)
	for i := range swarm {
		swarm[i] = fakerepo.Link(fmt.Sprint(trialRoot, "l", i), "x")
	}
	for name, test := range map[string]struct {
		packages []fakerepo.Package
		says     string
	}{
		"dot dot":            {oddPackage(fakerepo.File(trialRoot+up+"/x", "x")), "outside the prefix"},
		"link out":           {oddPackage(fakerepo.Link(trialRoot+"l", up)), "outside the prefix"},
		"hard link out":      {oddPackage(fakerepo.HardLink(trialRoot+"l", up+"/x")), "outside the prefix"},
		"file under a link":  {oddPackage(fakerepo.Link(trialRoot+"l", outside), fakerepo.File(trialRoot+"l/x", "x")), "under the link"},
		"dangling hard link": {oddPackage(fakerepo.HardLink(trialRoot+"l", trialRoot+"absent")), "no file of the package"},
		"device":             {oddPackage(fakerepo.Special(trialRoot+"null", tar.TypeChar)), "device"},
		"FIFO":               {oddPackage(fakerepo.Special(trialRoot+"pipe", tar.TypeFifo)), "FIFO"},
		"rocmup's records":   {oddPackage(fakerepo.File(trialRoot+".rocmup/receipt.json", "{}")), "own records"},
		"two with one path":  {oddPackage(fakerepo.File(trialRoot+"bin/hipcc", "other")), `hipcc and odd conflict: both have "bin/hipcc"`},
		"cut short":          {[]fakerepo.Package{{Name: "odd", Data: whole[:len(whole)/2]}}, "damaged"},
		"no archive":         {[]fakerepo.Package{{Name: "odd", Data: []byte(bulkText)}}, "damaged"},
		"past declared size": {[]fakerepo.Package{{Name: "odd", Compression: fakerepo.Zstd, Files: []fakerepo.Entry{fakerepo.Zeros(trialRoot+"bomb", 1e9)}, Fields: map[string]string{"Installed-Size": "1"}}}, "declared size"},
		"file of 1 TB":       {[]fakerepo.Package{{Name: "odd", Data: headerOnly(t, 1e12)}}, "limit of 32 GiB"},
		"too many files":     {oddPackage(swarm...), "limit of 500000 files"},
	} {
		t.Run(name, func(t *testing.T) {
			w := worldServing(t, releaseNeeding(test.packages...))
			installCapped(w).Exits(1).Says(test.says, "odd", "\n\t")
			wantNothingInstalled(w)
			if written, _ := os.ReadDir(outside); len(written) > 0 {
				t.Errorf("wrote %v outside the prefix", written)
			}
		})
	}
}

func TestArchiveIsTamedWhereItCanBe(t *testing.T) {
	t.Parallel()
	outside := t.TempDir()
	packages := oddPackage(
		fakerepo.File(trialRoot+"libexec/su", "x").WithMode(0o6777),
		fakerepo.Link(trialRoot+"libexec/absolute", "/opt/rocm-"+trialVersion+"/bin/hipcc"),
		fakerepo.Link(trialRoot+"libexec/host", outside),
		fakerepo.File(outside+"/x", "x"),
		fakerepo.File(trialRoot+".info/version", trialVersion+"-1\n"))
	packages[0].Scripts = map[string]string{"preinst": "#!/bin/sh\ntouch " + outside + "/ran\n"}
	packages = append(packages,
		fakerepo.Package{Name: "under", Files: []fakerepo.Entry{fakerepo.File(trialRoot+"libexec/host/y", "y")}},
		fakerepo.Package{Name: "successor", Fields: map[string]string{"Replaces": "rocminfo"}, Files: []fakerepo.Entry{fakerepo.File(trialRoot+"bin/rocminfo", "#!/bin/sh\necho new\n")}})
	w := worldServing(t, releaseNeeding(packages...))
	w.Rocmup("install", trialVersion).OK()
	w.Sh(`cd "$ROCMUP_HOME/current/libexec"; find . -perm /6022 -type f; readlink absolute; cat host/y; rocminfo`).OK().Prints("../bin/hipcc\nynew\n").Omits("su")
	w.Rocmup("verify").OK()
	if written, _ := os.ReadDir(outside); len(written) > 0 {
		t.Errorf("wrote %v outside the prefix", written)
	}
}

func TestArchiveOfEveryCompressionInstalls(t *testing.T) {
	t.Parallel()
	testkit.NeedTools(t, "bzip2")
	var packages []fakerepo.Package
	for i, compression := range []fakerepo.Compression{fakerepo.Plain, fakerepo.Gzip, fakerepo.XZ, fakerepo.Zstd, fakerepo.Bzip2} {
		name := fmt.Sprint("p", i)
		packages = append(packages, fakerepo.Package{Name: name, Compression: compression, Files: []fakerepo.Entry{fakerepo.File(trialRoot+"share/"+name, name)}})
	}
	w := worldServing(t, releaseNeeding(packages...))
	w.Rocmup("install", trialVersion).OK()
	w.Sh(`cat "$ROCMUP_HOME"/current/share/p?`).OK().Prints("p0p1p2p3p4")
}

func TestArchiveLargerThanMemoryInstalls(t *testing.T) {
	t.Parallel()
	w := worldServing(t, releaseNeeding(oddPackage(fakerepo.Zeros(trialRoot+"large", 500e6))...))
	installCapped(w).OK()
	if info, err := os.Stat(filepath.Join(w.Home, "current", "large")); err != nil || info.Size() != 500e6 {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestArchiveIndexThatExpandsIsRefused(t *testing.T) {
	t.Parallel()
	// Members of a gzip file follow one another, so this is 4 GB.
	bomb := bytes.Repeat(fakerepo.Compress(fakerepo.Gzip, bytes.Repeat([]byte("Package:x\n"), 4e5)), 1000)
	for name, plainEntry := range map[string]string{"size not given": "", "size understated": " %s 1000 main/binary-amd64/Packages\n", "size over the limit": " %s 4000000000 main/binary-amd64/Packages\n"} {
		t.Run(name, func(t *testing.T) {
			signed := releaseKey.ClearSign(fmt.Appendf(nil, "Suite: jammy\nCodename: jammy\nSHA256:\n %s %d main/binary-amd64/Packages.gz\n%s",
				fakerepo.SHA256(bomb), len(bomb), strings.ReplaceAll(plainEntry, "%s", fakerepo.SHA256(nil))))
			site := fakerepo.Site{}
			for _, suite := range []string{"focal", "jammy", "noble"} {
				site.Mount(fakerepo.ReleaseDir(trialVersion)+"/dists/"+suite, fakerepo.Site{"InRelease": signed, "main/binary-amd64/Packages.gz": bomb})
			}
			w := worldServing(t, site)
			installCapped(w).Exits(1).Says("Packages.gz", "\n\t")
			wantNothingInstalled(w)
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
			w := worldServing(t, releaseNeeding(test.odd))
			for _, result := range []testkit.Result{
				w.Rocmup("install", trialVersion, "--dry-run"), w.Rocmup("install", trialVersion, "--dry-run", "--json"),
				w.Rocmup("install", trialVersion).Exits(test.status), w.Rocmup("info", trialVersion),
			} {
				result.Omits("\x1b", "\a", "\u009b")
			}
		})
	}
}
