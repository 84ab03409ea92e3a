package e2e

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
)

// manifestCheck gives the status and the profiles of each build, by version and platform.
func manifestCheck(w *testkit.World, status int, args string) map[string]string {
	w.T.Helper()
	var report struct {
		Builds []struct {
			Version, Platform, Status string
			Profiles                  []string
		}
	}
	w.Rocmup(strings.Fields("check-manifest --json " + args)...).Exits(status).Decode(&report)
	verdicts := map[string]string{}
	for _, build := range report.Builds {
		verdicts[build.Version+" "+build.Platform] = strings.Join(append([]string{build.Status}, build.Profiles...), " ")
	}
	return verdicts
}

func TestCheckManifestPassesWhatIsThere(t *testing.T) {
	t.Parallel()
	const every = " dev full ml opencl runtime"
	w := testkit.NewWorld(t, amdrepo.OnDebian12, amdrepo.Serving(amdrepo.Apt("3.1.0", "xenial"),
		amdrepo.RPM("3.1.0", "yum"), amdrepo.Apt("6.4.4", "jammy"), amdrepo.RPM("6.4.4", "el9"),
		amdrepo.Core("debian12", "7.12.0"), amdrepo.Core("debian12", "7.14.0", "7.14.1")))
	for args, want := range map[string]map[string]string{
		"3.1.0": {"3.1.0 xenial": "ok" + every, "3.1.0 el7": "unsigned" + every,
			"3.1.0 zyp": "absent"},
		"6.4.4 --from el9": {"6.4.4 el9": "ok" + every},
		"7.12 7.14 --from debian12": {"7.12.0 debian12": "ok" + every, "7.14.0 debian12": "ok" + every,
			"7.14.1 debian12": "ok" + every},
		"7.1.0 --from distro": {"7.1.0 ubuntu-26.04": "skipped"},
	} {
		if diff := cmp.Diff(want, manifestCheck(w, 0, args)); diff != "" {
			t.Errorf("%s: %s", args, diff)
		}
	}
	w.Rocmup("check-manifest", "6.4.4", "--from", "jammy").OK().
		Prints("RELEASE", "6.4.4    amd     jammy     ok      dev, full, ml, opencl, runtime")
	w.WantNothingInstalled()
}

func TestCheckManifestFindsWhatDiffers(t *testing.T) {
	t.Parallel()
	served := []amdrepo.Repository{amdrepo.Apt("6.4.4", "jammy"), amdrepo.RPM("6.4.4", "el9"),
		amdrepo.Tarball("7.10.0", "gfx1151")}
	w := testkit.NewWorld(t, amdrepo.OnDebian12, amdrepo.Serving(served...))
	w.Rocmup("check-manifest", "6.4.4", "--from", "noble").Exits(1).
		Prints("failed", "dists/noble", "404", "repositories.toml: there is no index under https://repo.radeon.com/").
		Says("1 of 1 builds")
	w.Rocmup("check-manifest", "7.10").Exits(1).Prints("gfx1150: ").Omits("gfx1151")

	w.With(testkit.SiteManifest("[[era]]\ncomponents = { rocblas = [\"rocblas-renamed\"] }\n"))
	if got, want := manifestCheck(w, 1, "6.4.4 --from jammy")["6.4.4 jammy"], "failed dev opencl runtime"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	w.With(amdrepo.Serving(served...))
	w.With(testkit.SiteManifest("[[era]]\ncomponents = { rccl = [\"rccl-renamed?\"] }\n"))
	w.Rocmup("check-manifest", "6.4.4", "--from", "jammy").OK().Prints(" rccl, ",
		"components.toml: the index has no rccl-renamed (component rccl); the nearest are rccl-dev",
		"components.toml: no component reaches rccl, rccl-dev")

	// The index of el9 is not signed, so only a package can show the wrong key.
	w.ServeAMD(amdrepo.Handler(t, served...))
	for _, platform := range []string{"jammy", "el9"} {
		w.Rocmup("check-manifest", "6.4.4", "--from", platform).Exits(1).Prints("failed", "unknown key")
	}
}
