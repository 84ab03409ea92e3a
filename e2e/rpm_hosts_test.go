package e2e

import (
	"fmt"
	"path/filepath"
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
)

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
			"os-release": rocky9,
			"yum.repos.d/a.repo": "[dead]\nbaseurl=SERVER/gone\n[base]\nbaseurl=SERVER/$releasever/$basearch/\n" +
				rpmHostKey,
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
			w := testkit.NewWorld(t, amdrepo.Serving(c.repository), amdrepo.OnRPMDistro(amdrepo.DistroServer(t), c.files))
			w.Plan(c.release, "--profile", "opencl").Has("ncurses-compat-libs !glibc !numactl-libs")
			w.Rocmup("install", c.release, "--profile", "opencl").OK()
			w.Sh("clinfo").OK().Prints("stand-in device of ROCm " + c.release)
		})
	}
}

func TestHostPackageByAnotherKeyIsRefused(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, amdrepo.OnRPMDistro(amdrepo.DistroServer(t), map[string]string{
		"os-release": rocky9, "yum.repos.d/a.repo": "[base]\nbaseurl=SERVER/9/x86_64\ngpgkey=file://" +
			amdrepo.CoreKey.Path(t),
	}), amdrepo.Serving(amdrepo.RPM("5.0.2", "centos8")))
	w.Rocmup("install", "5.0", "--profile", "opencl").Exits(1).
		Says("ncurses-compat-libs", "unknown key", "/etc/yum.repos.d/a.repo")
	w.WantNothingInstalled()
}

func TestMirrorCarriesAnRPMBuildAndTheHostsLibraries(t *testing.T) {
	t.Parallel()
	server := amdrepo.DistroServer(t)
	w := testkit.NewWorld(t, amdrepo.Serving(amdrepo.RPM("5.0.2", "centos8")),
		amdrepo.OnRPMDistro(server, map[string]string{"os-release": rocky9, "yum.repos.d/a.repo": metalinkRepo}))
	// The key is pinned but not in trusted_keys, so the mirror has to carry it.
	amd := w.ServeAMD(amdrepo.Handler(t, amdrepo.RPM("5.0.2", "centos8")))
	w.With(testkit.SiteManifest(fmt.Sprintf("key.radeon = { fingerprints = [%q], "+
		"urls = [\"https://repo.radeon.com/rocm/rocm.gpg.key\"] }", amdrepo.RadeonKey.Fingerprint(t))))
	w.Rocmup("mirror", "disk", "5.0", "--profile", "opencl").OK()
	amd.Close()
	server.Close()
	w.Env["ROCMUP_CACHE"] = filepath.Join(w.Dir, "empty-cache")
	w.Rocmup("install", "5.0", "--profile", "opencl", "--mirror", "disk").OK()
	w.Sh("clinfo").OK().Prints("stand-in device of ROCm 5.0.2")
}

func TestAnRPMToolchainIsExtendedRepairedAndInstalledOffline(t *testing.T) {
	t.Parallel()
	server := amdrepo.DistroServer(t)
	w := testkit.NewWorld(t, amdrepo.Serving(amdrepo.RPM("5.0.2", "centos8")),
		amdrepo.OnRPMDistro(server, map[string]string{"os-release": rocky9, "yum.repos.d/a.repo": metalinkRepo}))
	w.Rocmup("install", "5.0").OK()
	w.Rocmup("install", "5.0", "--with", "rocblas").OK()
	amdrepo.WantWorking(w, "5.0.2", "5.0.2")

	server.Close()
	w.Sh(`cd "$ROCMUP_HOME/current"; rm -f .host/lib64/libtinfo.so.5.0 lib/libhsa-runtime64.so.1.0`).OK()
	w.Rocmup("verify").Exits(1)
	w.Rocmup("verify", "--repair").OK()
	amdrepo.WantWorking(w, "5.0.2", "5.0.2")
	w.Rocmup("uninstall", "5.0").OK()
	w.Rocmup("install", "5.0", "--offline").OK()
	amdrepo.WantWorking(w, "5.0.2", "5.0.2")
}
