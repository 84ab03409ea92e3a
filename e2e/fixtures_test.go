package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"rocmup/internal/host"
	"rocmup/internal/testkit"
	"rocmup/internal/testkit/fakerepo"
	"rocmup/manifest"
)

// releaseKey signs the tiny releases.
var releaseKey = fakerepo.NewKey()

// worldWith returns a world in which AMD's server has tiny builds of the versions. None is installed.
func worldWith(t *testing.T, versions ...string) *testkit.World {
	t.Helper()
	return worldServing(t, fakerepo.Releases(releaseKey, versions...))
}

// worldServing returns a world in which AMD's server is site, and releaseKey is trusted.
func worldServing(t *testing.T, site fakerepo.Site) *testkit.World {
	t.Helper()
	w := testkit.NewWorld(t)
	w.ServeAMD(site, w.Write("release-key.asc", string(releaseKey.Armored())))
	return w
}

// needDebian12 skips a test of Debian's real ROCm 5.2.3 on any other host.
func needDebian12(t *testing.T) {
	t.Helper()
	known, err := manifest.Load()
	if err != nil {
		t.Fatal(err)
	}
	if name := known.Host(host.Local()).Name(); name != "debian-12" {
		testkit.Skip(t, "needs Debian 12, whose apt sources have ROCm 5.2.3; this is %q", name)
	}
}

// realCache keeps Debian's packages between tests and between runs.
func realCache(t *testing.T) string { return testkit.CacheDir(t, "packages") }

var realHome = testkit.Once("real", func(dir string) error {
	install := exec.Command(filepath.Join(dir, "..", "bin", "rocmup"), "install", "5.2")
	install.Env = append(os.Environ(), "ROCMUP_HOME="+dir, "ROCMUP_CACHE="+testkit.CachePath("packages"))
	if output, err := install.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return nil
})

// worldWithRealROCm returns a world whose default is Debian's real 5.2.3-debian.
// Its files are hard links to those of other such worlds: replace one, never write into it.
func worldWithRealROCm(t *testing.T) *testkit.World {
	t.Helper()
	needDebian12(t)
	w := testkit.NewWorld(t)
	w.Env["ROCMUP_CACHE"] = realCache(t)
	original := realHome(t)
	w.Sh(fmt.Sprintf(`cd %s && for entry in $(ls -A); do case $entry in trees|bin) cp -al $entry "$ROCMUP_HOME";; *) cp -a $entry "$ROCMUP_HOME";; esac; done`, original)).OK()
	return w
}
