package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"rocmup/internal/testkit"
	"rocmup/internal/testkit/amdrepo"
)

// rpmHost is a user on an rpm distro. In its files SERVER stands for a server of
// the distro's repository at /9/x86_64, which also has a /metalink to it.
func rpmHost(t *testing.T, files map[string]string, served ...amdrepo.Repository) (*testkit.World, *httptest.Server) {
	t.Helper()
	needNoTinfo5(t)
	dir := amdrepo.DistroRPM().Dir(t)
	repomd, err := os.ReadFile(filepath.Join(dir, "repodata/repomd.xml"))
	key, keyErr := os.ReadFile(amdrepo.DistroKey.Path(t))
	if err != nil || keyErr != nil {
		t.Fatal(err, keyErr)
	}
	site := http.NewServeMux()
	site.Handle("/9/x86_64/", http.StripPrefix("/9/x86_64", http.FileServer(http.Dir(dir))))
	site.HandleFunc("/metalink", func(response http.ResponseWriter, request *http.Request) {
		fmt.Fprintf(response, `<metalink><files><file name="repomd.xml"><verification><hash type="sha256">%x</hash></verification>
			<resources><url>http://%s/9/%s/repodata/repomd.xml</url></resources></file></files></metalink>`,
			sha256.Sum256(repomd), request.Host, request.FormValue("arch"))
	})
	server := httptest.NewServer(site)
	t.Cleanup(server.Close)

	etc := map[string]string{"pki/rpm-gpg/KEY": string(key)}
	for name, content := range files {
		etc[name] = strings.ReplaceAll(content, "SERVER", server.URL)
	}
	w := testkit.NewWorld(t)
	amdrepo.Serve(w, served...)
	withEtc(w, etc)
	return w, server
}

const (
	rocky9       = "ID=rocky\nID_LIKE=\"rhel centos fedora\"\nVERSION_ID=\"9.4\"\n"
	rpmHostKey   = "gpgkey=file:///etc/pki/rpm-gpg/KEY\n"
	metalinkRepo = "[base]\nmetalink=SERVER/metalink?repo=base-$releasever&arch=$basearch\n" + rpmHostKey
)

func TestHostLibrariesComeFromDnfAndZypperRepositories(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		files      map[string]string
		repository amdrepo.Repository
		release    string
	}{
		"an rpm build on Rocky, beside a dead repository": {map[string]string{
			"os-release": rocky9, "yum.repos.d/a.repo": "[dead]\nbaseurl=SERVER/gone\n[base]\nbaseurl=SERVER/$releasever/$basearch/\n" + rpmHostKey,
		}, amdrepo.RPM("5.0.2", "centos8"), "5.0.2"},
		"the signed deb build on Fedora": {map[string]string{
			"os-release": "ID=fedora\nVERSION_ID=42\n", "yum.repos.d/fedora.repo": metalinkRepo,
		}, amdrepo.Apt("3.1.1", "xenial"), "3.1.1"},
		"zypper": {map[string]string{
			"os-release": "ID=opensuse-leap\nVERSION_ID=15.6\n", "zypp/vars.d/series": "9\n",
			"zypp/repos.d/oss.repo": "[oss]\nbaseurl=SERVER/${series}/$basearch\n" + rpmHostKey,
		}, amdrepo.RPM("4.3.0", "zyp"), "4.3.0"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, _ := rpmHost(t, c.files, c.repository)
			amdPlanOf(w, c.release, "--profile", "opencl").has(t, "ncurses-compat-libs !glibc !numactl-libs")
			w.Rocmup("install", c.release, "--profile", "opencl").OK()
			w.Sh("clinfo").OK().Prints("stand-in device of ROCm " + c.release)
		})
	}
}

func TestHostPackageByAnotherKeyIsRefused(t *testing.T) {
	t.Parallel()
	w, _ := rpmHost(t, map[string]string{
		"os-release": rocky9, "yum.repos.d/a.repo": "[base]\nbaseurl=SERVER/9/x86_64\ngpgkey=file://" + amdrepo.CoreKey.Path(t),
	}, amdrepo.RPM("5.0.2", "centos8"))
	w.Rocmup("install", "5.0", "--profile", "opencl").Exits(1).Says("ncurses-compat-libs", "unknown key", "/etc/yum.repos.d/a.repo")
	wantNothingInstalled(w)
}

func TestMirrorCarriesAnRPMBuildAndTheHostsLibraries(t *testing.T) {
	t.Parallel()
	w, server := rpmHost(t, map[string]string{"os-release": rocky9, "yum.repos.d/a.repo": metalinkRepo}, amdrepo.RPM("5.0.2", "centos8"))
	// Pinned and not trusted, so that the key has to travel too.
	amd := w.ServeAMD(amdrepo.Handler(t, amdrepo.RPM("5.0.2", "centos8")))
	withSiteManifest(w, fmt.Sprintf("key.radeon = { fingerprints = [%q], urls = [\"https://repo.radeon.com/rocm/rocm.gpg.key\"] }", amdrepo.RadeonKey.Fingerprint(t)))
	w.Rocmup("mirror", "disk", "5.0", "--profile", "opencl").OK()
	amd.Close()
	server.Close()
	w.Env["ROCMUP_CACHE"] = filepath.Join(w.Dir, "empty-cache")
	w.Rocmup("install", "5.0", "--profile", "opencl", "--mirror", "disk").OK()
	w.Sh("clinfo").OK().Prints("stand-in device of ROCm 5.0.2")
}

func TestAnRPMToolchainIsExtendedRepairedAndInstalledOffline(t *testing.T) {
	t.Parallel()
	w, server := rpmHost(t, map[string]string{"os-release": rocky9, "yum.repos.d/a.repo": metalinkRepo}, amdrepo.RPM("5.0.2", "centos8"))
	w.Rocmup("install", "5.0").OK()
	w.Rocmup("install", "5.0", "--with", "rocblas").OK()
	wantWorkingStandIn(w, "5.0.2", "5.0.2")

	server.Close()
	w.Sh(`cd "$ROCMUP_HOME/current"; rm -f .host/lib64/libtinfo.so.5.0 lib/libhsa-runtime64.so.1.0`).OK()
	w.Rocmup("verify").Exits(1)
	w.Rocmup("verify", "--repair").OK()
	wantWorkingStandIn(w, "5.0.2", "5.0.2")
	w.Rocmup("uninstall", "5.0").OK()
	w.Rocmup("install", "5.0", "--offline").OK()
	wantWorkingStandIn(w, "5.0.2", "5.0.2")
}
