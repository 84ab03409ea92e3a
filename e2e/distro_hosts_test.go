package e2e

import (
	"fmt"
	"strings"
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
)

func TestEachHostGetsItsBuild(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, amdrepo.Serving(amdrepo.Apt("6.2.4", "focal"), amdrepo.Apt("6.2.4", "jammy"),
		amdrepo.Apt("6.2.4", "noble"),
		amdrepo.RPM("6.2.4", "el8"), amdrepo.RPM("6.2.4", "el9"), amdrepo.RPM("6.2.4", "zyp")))
	for _, c := range []struct{ osRelease, glibc, inURL string }{
		{"ID=ubuntu\nVERSION_ID=20.04\nVERSION_CODENAME=focal", "2.31", "20.04_amd64.deb"},
		{"ID=ubuntu\nVERSION_ID=24.04\nVERSION_CODENAME=noble", "2.39", "24.04_amd64.deb"},
		{"ID=ubuntu\nVERSION_ID=26.04\nVERSION_CODENAME=resolute", "2.43", "24.04_amd64.deb"},
		{"ID=linuxmint\nID_LIKE=\"ubuntu debian\"\nVERSION_ID=21.3\nVERSION_CODENAME=virginia\nUBUNTU_CODENAME=jammy",
			"2.35", "22.04_amd64.deb"},
		{"ID=linuxmint\nID_LIKE=debian\nVERSION_ID=6\nVERSION_CODENAME=faye\nDEBIAN_CODENAME=bookworm", "2.36",
			"22.04_amd64.deb"},
		{"ID=pop\nID_LIKE=\"ubuntu debian\"\nVERSION_ID=22.04\nUBUNTU_CODENAME=jammy", "2.35", "22.04_amd64.deb"},
		{"ID=debian\nVERSION_ID=11\nVERSION_CODENAME=bullseye", "2.31", "20.04_amd64.deb"},
		{"ID=debian\nVERSION_ID=13\nVERSION_CODENAME=trixie", "2.41", "24.04_amd64.deb"},
		{"ID=rhel\nID_LIKE=fedora\nVERSION_ID=8.10", "2.28", "/el8/"},
		{"ID=rocky\nID_LIKE=\"rhel centos fedora\"\nVERSION_ID=9.4", "2.34", "/el9/"},
		{"ID=almalinux\nID_LIKE=\"rhel centos fedora\"\nVERSION_ID=10.0", "2.39", "/el9/"},
		{"ID=fedora\nVERSION_ID=42", "2.41", "/el9/"},
		{"ID=opensuse-leap\nID_LIKE=\"suse opensuse\"\nVERSION_ID=15.6", "2.38", "/zyp/"},
		{"ID=sles\nID_LIKE=suse\nVERSION_ID=15.5", "2.31", "/zyp/"},
		{"ID=arch", "2.42", "24.04_amd64.deb"},
		{"ID=gentoo\nVERSION_ID=2.17", "2.38", "22.04_amd64.deb"},
		{"ID=slackware\nVERSION_ID=15.0", "2.33", "20.04_amd64.deb"},
		{"ID=homemade", "2.29", "/el8/"},
	} {
		plan := w.Plan("6.2", "--profile", "opencl", "--sysroot", w.Sysroot(c.osRelease, c.glibc))
		plan.Has("rocm-opencl")
		for _, planned := range plan.Packages {
			if !strings.Contains(planned.URL, c.inURL) {
				t.Errorf("%q takes %s, want %s", c.osRelease, planned.URL, c.inURL)
			}
		}
	}
}

func TestABuildThatGlibcCannotRunIsRefusedBeforeAnyDownload(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t)
	w.MirrorAMD("file:///nonexistent")
	centos7 := w.Sysroot("ID=centos\nID_LIKE=\"rhel fedora\"\nVERSION_ID=7", "2.17")
	w.Rocmup("install", "7.2", "--dry-run", "--sysroot", centos7).Exits(1).Says("glibc", "2.17", "6.2.4").
		Omits("nonexistent")
	bookworm := w.Sysroot("ID=debian\nVERSION_ID=12", "2.36")
	w.Rocmup("install", "6.4", "--from", "noble", "--dry-run", "--sysroot", bookworm).Exits(1).
		Says("2.39", "2.36", "jammy").Omits("nonexistent")
}

func TestWithoutSourcesTheDistrosInstallCommandIsGiven(t *testing.T) {
	t.Parallel()
	testkit.NeedNoTinfo5(t)
	for id, command := range map[string]string{
		"arch": "ncurses5-compat-libs", "gentoo": "sudo emerge sys-libs/ncurses-compat",
		"fedora": "sudo dnf install ncurses-compat-libs", "opensuse-tumbleweed": "sudo zypper install libncurses5",
	} {
		w := testkit.NewWorld(t, amdrepo.Serving(amdrepo.Apt("3.1.1", "xenial"), amdrepo.Apt("6.4.4", "jammy")))
		w.With(testkit.Etc(map[string]string{"os-release": "ID=" + id + "\n"}))
		w.Rocmup("install", "3.1", "--profile", "opencl").Exits(1).Says("libtinfo.so.5", command)
		w.WantNothingInstalled()

		// A release that needs nothing more from the host still installs.
		w.Rocmup("install", "6.4", "--from", "jammy", "--profile", "opencl").OK()
		w.Sh("clinfo").OK().Prints("Number of devices: 1")
	}
}

func TestAvailableReleasesAreMarkedForTheGPUWithoutANetwork(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t)
	w.MirrorAMD("file:///nonexistent")
	root := w.Sysroot("ID=ubuntu\nVERSION_ID=24.04", "2.39")
	w.AddGPU(root, "0x744c") // gfx1100, which came long after 3.1
	var available struct {
		Releases []struct {
			Version string
			Suits   []string
		}
	}
	w.Rocmup("list", "--available", "--json", "--sysroot", root).OK().Decode(&available)
	marks := map[string]string{}
	for _, release := range available.Releases {
		marks[release.Version] = fmt.Sprint(release.Suits)
	}
	for release, want := range map[string]string{"2.1.0": "[]", "3.1.0": "[]", "6.4.4": "[gfx1100]",
		"10.2.0": "[gfx1100]"} {
		if marks[release] != want {
			t.Errorf("%s suits %q, want %s", release, marks[release], want)
		}
	}
}
