package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
)

func TestAKeyMustHaveBeenValidWhenItSigned(t *testing.T) {
	t.Parallel()
	served := []amdrepo.Repository{amdrepo.Apt("3.1.1", "xenial"), amdrepo.Apt("6.4.4", "jammy"),
		amdrepo.RPM("6.4.4", "el9")}
	for _, c := range []struct {
		key              amdrepo.Key
		request, refusal string
	}{
		{amdrepo.ExpiredRadeonKey, "3.1", ""},
		{amdrepo.ExpiredRadeonKey, "6.4", "expired"},
		{amdrepo.ExpiredRadeonKey, "6.4 --from el9", "expired"},
		{amdrepo.RevokedRadeonKey, "3.1", "revoked"},
		// The server offers the key that signed, which is not the one that the manifest pins.
		{amdrepo.CoreKey, "6.4", "CA8BB4727A47B4D09B4EE8969386B48A1A693C5C"},
		{amdrepo.CoreKey, "6.4 --from el9 --allow-unsigned", "CA8BB4727A47B4D09B4EE8969386B48A1A693C5C"},
	} {
		w := testkit.NewWorld(t, amdrepo.OnDebian12)
		w.ServeAMD(amdrepo.Handler(t, served...), c.key.Path(t))
		result := w.Rocmup(strings.Fields("install --profile opencl " + c.request)...)
		if c.refusal == "" {
			result.OK()
			continue
		}
		result.Exits(1).Says(c.refusal)
		w.WantNothingInstalled()
	}
}

func TestPinnedKeysAreFetchedAndTheirSubkeysAccepted(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, amdrepo.OnDebian12)
	// The local copy has expired, and the server has the renewed one.
	w.ServeAMD(amdrepo.Handler(t, amdrepo.RPM("6.4.4", "el9"), amdrepo.Core("debian12", "10.1.0", "10.2.0")),
		amdrepo.ExpiredRadeonKey.Path(t))
	w.With(testkit.SiteManifest(fmt.Sprintf(`[key]
radeon = { fingerprints = [%q], urls = ["https://repo.radeon.com/rocm/rocm.gpg.key"] }
amd = { fingerprints = [%q], urls = ["https://stable.repo.amd.com/rocm/gpg/packages.gpg"] }
`, amdrepo.RadeonKey.Fingerprint(t), amdrepo.CoreKey.Fingerprint(t))))
	w.Rocmup("install", "10.2").OK()
	w.Rocmup("install", "6.4", "--from", "el9").OK()
	amdrepo.WantWorking(w, "10.2.0", "10.2.0")
}

func TestWhatAMDDoesNotSignNeedsAHashOrConsent(t *testing.T) {
	t.Parallel()
	tarball := amdrepo.Tarball("7.10.0", "gfx1151")
	w := testkit.NewWorld(t, amdrepo.OnDebian12, amdrepo.Serving(tarball, amdrepo.RPM("3.1.1", "yum")))
	w.Rocmup("install", "3.1", "--from", "el7").Exits(1).Says("--allow-unsigned")
	w.Rocmup("install", "7.10", "--gpu", "gfx1151").Exits(1).Says("--allow-unsigned")

	listHashOf := func(content []byte) {
		w.With(amdrepo.Serving(tarball))
		w.With(testkit.SiteManifest(fmt.Sprintf(`tarball = [{ version = "7.10.0", family = "gfx1151", sha256 = "%x" }]`,
			sha256.Sum256(content))))
	}
	listHashOf([]byte("another file"))
	w.Rocmup("install", "7.10", "--gpu", "gfx1151", "--allow-unsigned").Exits(1).Says("SHA-256")
	w.WantNothingInstalled()

	content, err := os.ReadFile(filepath.Join(tarball.Dir(t), "therock-dist-linux-gfx1151-7.10.0.tar.gz"))
	if err != nil {
		t.Fatal(err)
	}
	listHashOf(content)
	w.Rocmup("install", "7.10", "--gpu", "gfx1151").OK()
	amdrepo.WantWorking(w, "7.10.0-therock", "7.10.0")
}

func TestMissingRepositoriesAndPackages(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, amdrepo.OnDebian12)
	whole := amdrepo.Handler(t, amdrepo.Apt("3.1.1", "xenial"), amdrepo.Apt("6.4.4", "jammy"))
	w.ServeAMD(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		if strings.Contains(request.URL.Path, "/3.1.1/pool/main/c/comgr/") {
			http.NotFound(response, request)
			return
		}
		whole.ServeHTTP(response, request)
	}), amdrepo.RadeonKey.Path(t))
	w.With(testkit.SiteManifest("[[era]]\nversions = \"6.4\"\ncomponents = { rocblas = [\"rocblas-renamed\"] }\n"))

	for request, says := range map[string][]string{
		"6.3.3":                               {"6.3.3", "rocm/apt/6.3.3", "404"},
		"6.3.3 --from el9":                    {"6.3.3", "rocm/el9/6.3.3/main", "404"},
		"7.14":                                {"7.14.1", "packages-multi-arch/debian12", "403"},
		"7.10 --gpu gfx1150 --allow-unsigned": {"7.10.0", "therock-dist-linux-gfx1150-7.10.0.tar.gz", "403"},
		"3.1":                                 {"3.1.1", "pool/main/c/comgr/", "404"},
		"6.4 --with rocblas":                  {"6.4.4", "rocm/apt/6.4.4", "rocblas-renamed"},
	} {
		// The next step is on a separate line.
		w.Rocmup(strings.Fields("install " + request)...).Exits(1).Says(append(says, "\n\t")...)
		w.WantNothingInstalled()
	}
}

func TestATrustedKeyMustBeASmallFile(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t)
	w.Sh("mkfifo pipe; truncate -s 17M large").OK()
	for _, name := range []string{"pipe", "large"} {
		w.MirrorAMD("file:///nowhere", w.Dir+"/"+name)
		w.Line("install 6.4").Exits(1).Says(name, "at most 16 MiB", "correct trusted_keys")
	}
}
