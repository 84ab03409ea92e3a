// Package realrocm gives test worlds Debian's real builds of ROCm, each on the Debian release that it was made for:
//
//	w := testkit.NewWorld(t, realrocm.Debian13.Installed)
//	gpus := kfdsim.Attach(w, kfdsim.GPUs("gfx1030")...)
//	w.Sh("hipcc kernel.hip -o kernel; ./kernel").OK()
//
// The world's commands run without root. Packages come from this machine's own Debian server.
package realrocm

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"rocmup/machine/host"
	"rocmup/testkit"
)

// Build is one Debian release and its ROCm.
type Build struct {
	// Name is the Debian release, as in debian-13.
	Name      string
	HasOpenCL bool

	codename string
	// packages are what its root has beyond a minimal Debian. A build without a root runs on this machine.
	packages []string
	// older are the releases of earlier Debians that Installed gives too.
	older []string
	home  func(testing.TB) string
}

var (
	minimal   = []string{"ca-certificates", "clinfo"}
	developer = append([]string{"cmake", "g++", "make", "pkgconf"}, minimal...)
)

// The builds. Debian 14 is still in development, so take its version from Toolchain.
var (
	Debian12 = newBuild(Build{Name: "debian-12", codename: "bookworm"})
	Debian13 = newBuild(Build{Name: "debian-13", codename: "trixie", packages: developer, HasOpenCL: true})
	Debian14 = newBuild(Build{Name: "debian-14", codename: "forky", packages: developer, HasOpenCL: true})
	// Together is Debian 14 with the builds of Debian 12 and 13 beside its own, which is the default.
	Together = newBuild(Build{Name: "debian-14-together", codename: "forky", packages: developer, HasOpenCL: true,
		older: []string{"5.2.3", "5.7.1"}})
	// Bare13 is a Debian 13 with no compiler, headers or Python.
	Bare13 = newBuild(Build{Name: "debian-13-bare", codename: "trixie", packages: minimal, HasOpenCL: true})
)

// All holds the three builds, on hosts that have g++ and CMake.
var All = []*Build{Debian12, Debian13, Debian14}

func newBuild(b Build) *Build {
	b.home = testkit.Once("home-"+b.Name, b.installInto)
	return &b
}

// ForEach runs a parallel subtest for each of the three builds.
func ForEach(t *testing.T, test func(*testing.T, *Build)) {
	for _, b := range All {
		t.Run(b.Name, func(t *testing.T) {
			t.Parallel()
			test(t, b)
		})
	}
}

// Host is the option that puts a world on this Debian release, with nothing installed. Packages are kept between tests.
func (b *Build) Host(w *testkit.World) {
	w.T.Helper()
	testkit.Slow(w.T)
	if b.packages == nil && !slices.Contains(host.Local().OSRelease().Codenames, b.codename) {
		testkit.Skip(w.T, "needs to run on %s, whose apt sources have its ROCm", b.Name)
	}
	w.Env["ROCMUP_CACHE"] = packageCache()
	w.Must(makePackageCache())
	w.DropRoot()
	if b.packages != nil {
		testkit.NeedRoot(w.T, "make a root of "+b.Name)
		testkit.NeedTools(w.T, "debootstrap", "unshare")
		root, err := b.root()
		w.Must(err)
		w.Root = enter(root)
	}
}

// Installed is Host with the build's dev profile as the default toolchain. The files are hard links to those of other
// worlds: replace one, and never write into it.
func (b *Build) Installed(w *testkit.World) {
	w.T.Helper()
	b.Host(w)
	w.Exec("sh", "-ec", `cd "$0"
		for entry in $(ls -A); do
			case $entry in
			trees | bin) cp -al $entry "$ROCMUP_HOME" ;;
			*) cp -a $entry "$ROCMUP_HOME" ;;
			esac
		done`, b.home(w.T)).OK()
	// A copied home is a moved one until its next change.
	w.Do("use system", "rollback")
}

// Newcomer makes a world a user of Debian 12 who has kernel.hip, and neither rocmup nor Go.
func Newcomer(w *testkit.World) {
	w.T.Helper()
	w.Write("kernel.hip", KernelSource)
	w.With(testkit.WithoutRocmup, Debian12.Host)
}

// Toolchain is the name of the toolchain that Installed gives, such as 5.7.1-debian.
func (b *Build) Toolchain(t testing.TB) string {
	t.Helper()
	testkit.Slow(t)
	destination, err := os.Readlink(filepath.Join(b.home(t), "state/current"))
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Base(destination)
}

func (b *Build) installInto(home string) error {
	err := b.install(home)
	if err == nil && len(b.older) > 0 {
		err = b.install(home, b.older...)
	}
	return err
}

func (b *Build) install(home string, versions ...string) error {
	argv := append([]string{filepath.Join(home, "../bin/rocmup"), "install", "--from", "distro"}, versions...)
	if os.Geteuid() == 0 {
		if err := os.Chown(home, testkit.Nobody, testkit.Nobody); err != nil {
			return err
		}
		argv = testkit.AsNobody(argv...)
	}
	if b.packages != nil {
		root, err := b.root()
		if err != nil {
			return err
		}
		argv = enter(root)(argv...)
	}
	install := exec.Command(argv[0], argv[1:]...)
	install.Dir = home
	install.Env = append(os.Environ(), "HOME="+home, "ROCMUP_HOME="+home, "ROCMUP_CACHE="+packageCache())
	return run(install)
}

// packageCache keeps Debian's packages between tests and between runs.
func packageCache() string { return testkit.CachePath("debian-packages") }

func makePackageCache() error {
	err := os.MkdirAll(packageCache(), 0o755)
	if os.Geteuid() == 0 {
		err = errors.Join(err, os.Chown(packageCache(), testkit.Nobody, testkit.Nobody))
	}
	return err
}

func run(command *exec.Cmd) error {
	output, err := command.CombinedOutput()
	if err != nil {
		lines := strings.SplitAfter(string(output), "\n")
		return fmt.Errorf("%s: %w\n%s", command, err, strings.Join(lines[max(0, len(lines)-30):], ""))
	}
	return nil
}
