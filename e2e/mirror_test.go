package e2e

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
	"rocmup/testkit/fakerepo"
	"rocmup/testkit/realrocm"
)

func TestMirrorServesFromADiskOrAWebServer(t *testing.T) {
	t.Parallel()
	online := testkit.NewWorld(t, amdrepo.Releases("6.2.4", "6.4.4"))
	mirror := filepath.Join(online.Dir, "usb disk")
	online.Rocmup("mirror", mirror, "6.2").OK()
	online.Rocmup("mirror", mirror, "6.4", "--profile", "runtime").OK().
		Says("rocmup install 6.4.4 --profile runtime --from jammy --mirror")
	if links := online.Exec("find", mirror, "!", "-type", "f", "!", "-type", "d").OK().Stdout; links != "" {
		t.Errorf("not plain files: %s", links)
	}
	server := httptest.NewServer(http.FileServer(http.Dir(mirror)))
	defer server.Close()
	for _, place := range []string{mirror, server.URL} {
		w := testkit.NewWorld(t, amdrepo.NeverAsked)
		w.Rocmup("install", "6.2", "--mirror", place).OK()
		w.Rocmup("install", "6.4", "--mirror", place).Exits(1).Says("rocmup mirror")
		w.Rocmup("install", "6.4", "--profile", "runtime", "--mirror", place).OK()
		w.Sh("hipcc; rocmup run 6.4 -- rocminfo").OK().Prints("hipcc 6.2.4", "rocminfo 6.4.4")
	}
}

func TestMirrorIsVerifiedLikeItsOrigin(t *testing.T) {
	t.Parallel()
	online := testkit.NewWorld(t, amdrepo.Releases("6.4.4"))
	online.Rocmup("mirror", "mirror", "6.4").OK()
	mirror := filepath.Join(online.Dir, "mirror")
	w := testkit.NewWorld(t, amdrepo.NeverAsked)

	online.Sh("for deb in $(find mirror -name 'comgr*.deb'); do rm $deb; head -c 2000 /dev/zero > $deb; done").OK()
	w.Rocmup("install", "6.4", "--mirror", mirror).Exits(1).Says("comgr")
	w.Must(amdrepo.Tiny("6.4.4", amdrepo.SignedBy(fakerepo.NewKey())).Site().WriteUnder(mirror))
	w.Rocmup("install", "6.4", "--mirror", mirror).Exits(1).Says("unknown key")
	w.Rocmup("list", "--json").OK().Prints(`"toolchains": []`)
}

func TestMirrorHasTheDependenciesOfARecordedMachine(t *testing.T) {
	t.Parallel()
	distroKey := fakerepo.NewKey()
	distro := httptest.NewServer(fakerepo.Apt{Suite: "jammy", Key: distroKey, Packages: []fakerepo.Package{
		{Name: "libnuma1", Files: []fakerepo.Entry{fakerepo.File("./usr/lib/x86_64-linux-gnu/libnuma.so.1", "numa")}},
	}}.Site())
	defer distro.Close()
	online := testkit.NewWorld(t, amdrepo.Serving(amdrepo.Tiny("6.4.4",
		amdrepo.Change("comgr", func(p *fakerepo.Package) { p.Depends = "libnuma1" }))))
	online.Write("node/etc/os-release", "ID=ubuntu\nVERSION_CODENAME=jammy\n")
	online.Write("node/var/lib/dpkg/status",
		"Package: libc6\nStatus: install ok installed\nVersion: 2.35\n\nPackage: libelf1\n"+
			"Status: install ok installed\nVersion: 1\n")
	online.Write("node/etc/apt/trusted.gpg.d/distro.asc", string(distroKey.Armored()))
	online.Write("node/etc/apt/sources.list", "deb "+strings.Replace(distro.URL, "//", "//user:secret@", 1)+
		" jammy main\n")
	online.Rocmup("doctor", "--sysroot", "node", "--record", "node.rec")
	online.Rocmup("mirror", "mirror", "6.4", "--profile", "runtime", "--sysroot", "node.rec").OK().Omits("secret")
	online.Sh("find mirror -name 'libnuma1*.deb' | grep . && ! grep -r secret mirror").OK()
	distro.Close()

	// The offline machine needs no package sources.
	online.Sh("rm node/etc/apt/sources.list").OK()
	w := testkit.NewWorld(t, amdrepo.NeverAsked)
	args := []string{"6.4", "--profile", "runtime", "--mirror", filepath.Join(online.Dir, "mirror"), "--sysroot",
		filepath.Join(online.Dir, "node")}
	if names := w.Plan(args...).Names(); !strings.Contains(strings.Join(names, " "), "libnuma1") {
		t.Errorf("no libnuma1 among %v", names)
	}
	online.Sh("rm node/etc/apt/trusted.gpg.d/distro.asc").OK()
	w.Rocmup(append([]string{"install", "--dry-run"}, args...)...).Exits(1).Says("unknown key")
}

func TestRealROCmInstallsFromAMirrorWithNoNetwork(t *testing.T) {
	t.Parallel()
	testkit.NeedTools(t, "unshare")
	online := testkit.NewWorld(t, realrocm.Debian12.Host, testkit.OpenToOthers)
	online.Rocmup("mirror", "mirror", "5.2", "--profile", "runtime").OK()
	w := testkit.NewWorld(t)
	w.Exec("unshare", "--map-root-user", "--net", filepath.Join(w.Bin, "rocmup"), "install", "5.2", "--profile",
		"runtime", "--mirror", filepath.Join(online.Dir, "mirror")).OK()
	w.Sh("rocminfo || true").Prints("ROCk module is NOT loaded")
}

// rebuilt is 6.4.4 with a file in each package that names its build. The packages' names and versions stay.
func rebuilt(build string) testkit.Option {
	return amdrepo.Serving(amdrepo.Tiny("6.4.4", func(apt *fakerepo.Apt) {
		for i, p := range apt.Packages {
			apt.Packages[i].Files = append(slices.Clip(p.Files), fakerepo.File("./opt/rocm-6.4.4/share/build/"+p.Name, build+"\n"))
		}
	}))
}

func TestAddingToAMirrorKeepsWhatItServed(t *testing.T) {
	t.Parallel()
	online := testkit.NewWorld(t, rebuilt("first"))
	online.Do("pin 6.4.4 --profile runtime", "sync", "mirror usb", "mirror usb 6.4.4")
	online.With(rebuilt("second")).Do("mirror usb 6.4.4 --profile runtime")
	for line, build := range map[string]string{
		"install 6.4.4 --profile runtime": "second", "install 6.4.4": "first", "sync --locked": "first",
	} {
		w := testkit.NewWorld(t, amdrepo.NeverAsked)
		if strings.HasPrefix(line, "sync") {
			w.WorkDir = online.Dir
		}
		w.Line(line + " --mirror " + filepath.Join(online.Dir, "usb")).OK()
		if got := w.Sh("sort -u $ROCMUP_HOME/current/share/build/*").OK().Stdout; got != build+"\n" {
			t.Errorf("%s gave the builds %q, want %s", line, got, build)
		}
	}
}

func TestATokenInASourcesURLStaysPrivate(t *testing.T) {
	t.Parallel()
	const token = "k3Jd92LxQw7p"
	site := fakerepo.Site{}.Mount(token+"/debian", fakerepo.Apt{Suite: "bookworm", Key: amdrepo.TinySigner,
		Packages: []fakerepo.Package{libraryPackage("libquux7", "./usr/lib/x86_64-linux-gnu/", "libquux.so.7")}}.Site())
	server := testkit.NewServer(t, site)
	host := func(sources string) testkit.Option {
		return testkit.Etc(map[string]string{
			"os-release": "ID=debian\nVERSION_ID=12\nVERSION_CODENAME=bookworm\n", "apt/sources.list": sources,
			"apt/trusted.gpg.d/site.asc": string(amdrepo.TinySigner.Armored()),
		})
	}
	online := testkit.NewWorld(t, host("deb "+server.URL+"/"+token+"/debian bookworm main\n"), amdrepo.Serving(
		amdrepo.Tiny("6.4.4", amdrepo.Change("comgr", func(p *fakerepo.Package) { p.Depends = "libquux7" }))))
	const release = " 6.4.4 --from jammy --profile runtime"
	for _, line := range []string{"install --dry-run --json" + release, "mirror usb" + release, "install" + release} {
		online.Line(line).OK().Omits(token)
	}
	online.Line("doctor --record machine.json").Omits(token)
	online.Sh("find usb; cat machine.json; grep -rl "+token+" usb $ROCMUP_HOME || true").OK().
		Prints("libquux7", "/xxxxx/debian").Omits(token, online.Home+"/")
	server.Close()
	online.Line("mirror other" + release).Exits(1).Says(server.URL + "/xxxxx/debian").Omits(token)

	w := testkit.NewWorld(t, host(""), amdrepo.NeverAsked)
	w.Line("install" + release + " --mirror " + filepath.Join(online.Dir, "usb")).OK()
}
