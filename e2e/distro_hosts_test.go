package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"rocmup/internal/testkit"
	"rocmup/internal/testkit/amdrepo"
)

// recordedHost makes a directory for --sysroot: a machine with the usual
// libraries and tools, but no libtinfo.so.5 and no package sources.
func recordedHost(w *testkit.World, osRelease, glibc string) string {
	w.T.Helper()
	root, err := os.MkdirTemp(w.Dir, "machine-")
	if err != nil {
		w.T.Fatal(err)
	}
	w.Write(filepath.Join(root, "etc/os-release"), osRelease+"\n")
	w.Exec("sh", "-ec", `cd "$0"; mkdir -p usr/lib64 usr/bin usr/include/c++/11 sys/bus/pci/devices
		cp /usr/lib/x86_64-linux-gnu/libOpenCL.so.1 usr/lib64/libc-$1.so
		for name in c.so.6 stdc++.so.6 gcc_s.so.1 numa.so.1 elf.so.1 pci.so.3 drm.so.2 drm_amdgpu.so.1 z.so.1 tinfo.so.6 udev.so.1 atomic.so.1 xml2.so.2 OpenCL.so.1
		do ln -s libc-$1.so usr/lib64/lib$name; done
		touch usr/include/stdio.h usr/include/c++/11/cmath; cd usr/bin; touch gcc perl python3 file lsmod lspci`, root, glibc).OK()
	return root
}

func addRecordedGPU(w *testkit.World, root, device string) {
	for name, value := range map[string]string{"vendor": "0x1002", "device": device, "class": "0x030000"} {
		w.Write(filepath.Join(root, "sys/bus/pci/devices/0000:03:00.0", name), value+"\n")
	}
}

func TestEachHostGetsItsBuild(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t)
	amdrepo.Serve(w, amdrepo.Apt("6.2.4", "focal"), amdrepo.Apt("6.2.4", "jammy"), amdrepo.Apt("6.2.4", "noble"),
		amdrepo.RPM("6.2.4", "el8"), amdrepo.RPM("6.2.4", "el9"), amdrepo.RPM("6.2.4", "zyp"))
	for _, c := range []struct{ osRelease, glibc, inURL string }{
		{"ID=ubuntu\nVERSION_ID=20.04\nVERSION_CODENAME=focal", "2.31", "20.04_amd64.deb"},
		{"ID=ubuntu\nVERSION_ID=24.04\nVERSION_CODENAME=noble", "2.39", "24.04_amd64.deb"},
		{"ID=ubuntu\nVERSION_ID=26.04\nVERSION_CODENAME=resolute", "2.43", "24.04_amd64.deb"},
		{"ID=linuxmint\nID_LIKE=\"ubuntu debian\"\nVERSION_ID=21.3\nVERSION_CODENAME=virginia\nUBUNTU_CODENAME=jammy", "2.35", "22.04_amd64.deb"},
		{"ID=linuxmint\nID_LIKE=debian\nVERSION_ID=6\nVERSION_CODENAME=faye\nDEBIAN_CODENAME=bookworm", "2.36", "22.04_amd64.deb"},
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
		plan := amdPlanOf(w, "6.2", "--profile", "opencl", "--sysroot", recordedHost(w, c.osRelease, c.glibc))
		plan.has(t, "rocm-opencl")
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
	centos7 := recordedHost(w, "ID=centos\nID_LIKE=\"rhel fedora\"\nVERSION_ID=7", "2.17")
	w.Rocmup("install", "7.2", "--dry-run", "--sysroot", centos7).Exits(1).Says("glibc", "2.17", "6.2.4").Omits("nonexistent")
	bookworm := recordedHost(w, "ID=debian\nVERSION_ID=12", "2.36")
	w.Rocmup("install", "6.4", "--from", "noble", "--dry-run", "--sysroot", bookworm).Exits(1).Says("2.39", "2.36", "jammy").Omits("nonexistent")
}

func TestWithoutSourcesTheDistrosInstallCommandIsGiven(t *testing.T) {
	t.Parallel()
	needNoTinfo5(t)
	for id, command := range map[string]string{
		"arch": "ncurses5-compat-libs", "gentoo": "sudo emerge sys-libs/ncurses-compat",
		"fedora": "sudo dnf install ncurses-compat-libs", "opensuse-tumbleweed": "sudo zypper install libncurses5",
	} {
		w := testkit.NewWorld(t)
		amdrepo.Serve(w, amdrepo.Apt("3.1.1", "xenial"), amdrepo.Apt("6.4.4", "jammy"))
		withEtc(w, map[string]string{"os-release": "ID=" + id + "\n"})
		w.Rocmup("install", "3.1", "--profile", "opencl").Exits(1).Says("libtinfo.so.5", command)
		wantNothingInstalled(w)

		// What needs nothing more from the host installs all the same.
		w.Rocmup("install", "6.4", "--from", "jammy", "--profile", "opencl").OK()
		w.Sh("clinfo").OK().Prints("Number of devices: 1")
	}
}

func TestAvailableReleasesAreMarkedForTheGPUWithoutANetwork(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t)
	w.MirrorAMD("file:///nonexistent")
	root := recordedHost(w, "ID=ubuntu\nVERSION_ID=24.04", "2.39")
	addRecordedGPU(w, root, "0x744c") // gfx1100, which came long after 3.1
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
	for release, want := range map[string]string{"2.1.0": "[]", "3.1.0": "[]", "6.4.4": "[gfx1100]", "10.2.0": "[gfx1100]"} {
		if marks[release] != want {
			t.Errorf("%s suits %q, want %s", release, marks[release], want)
		}
	}
}
