package testkit

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

// Skip skips a test and says why. In CI it fails the test instead.
func Skip(t testing.TB, format string, args ...any) {
	t.Helper()
	reason := fmt.Sprintf(format, args...)
	if os.Getenv("CI") != "" {
		t.Fatalf("cannot be skipped in CI: %s", reason)
	}
	t.Skip(reason)
}

// slowTools are those that test.sh does not install for the quick set.
var slowTools = []string{
	"ccache", "cmake", "createrepo_c", "debootstrap", "dnf", "ld.lld", "llvm-strip", "man", "meson", "micromamba", "modulecmd",
	"rpm", "rpmbuild",
}

// NeedTools skips the test unless every command is on PATH. Needing one of slowTools makes a test Slow.
func NeedTools(t testing.TB, commands ...string) {
	t.Helper()
	for _, command := range commands {
		if slices.Contains(slowTools, command) {
			Slow(t)
		}
	}
	for _, command := range commands {
		if _, err := exec.LookPath(command); err != nil {
			Skip(t, "needs %s", command)
		}
	}
}

// NeedRoot skips the test unless it runs as root.
func NeedRoot(t testing.TB, purpose string) {
	t.Helper()
	if os.Geteuid() != 0 {
		Skip(t, "needs root to %s", purpose)
	}
}

// NeedUserNamespaces skips the test unless the world's user may make user and mount namespaces.
func (w *World) NeedUserNamespaces() {
	w.T.Helper()
	NeedTools(w.T, "unshare")
	if w.Exec("unshare", "--map-root-user", "--mount", "true").Status != 0 {
		Skip(w.T, "needs user namespaces")
	}
}

// NeedNoTinfo5 skips a test that is about a host without libtinfo.so.5.
func NeedNoTinfo5(t testing.TB) {
	t.Helper()
	if _, err := os.Stat("/lib/x86_64-linux-gnu/libtinfo.so.5"); err == nil {
		Skip(t, "needs a machine without libtinfo5")
	}
}

// Checkout is the top of the source tree: the nearest directory with a go.mod, from where the program started.
func Checkout() string { return checkout }

var checkout = func() string {
	dir, _ := os.Getwd() // Without one, every use of the result fails with a clear path.
	for parent := dir; parent != filepath.Dir(parent); parent = filepath.Dir(parent) {
		if _, err := os.Stat(filepath.Join(parent, "go.mod")); err == nil {
			return parent
		}
	}
	return dir
}()

// Shared returns a file of the reference data in ../shared. That directory is not part of the project, so without it
// the test is skipped, even in CI.
func Shared(t testing.TB, relative string) string {
	t.Helper()
	shared := filepath.Join(Checkout(), "..", "shared")
	if _, err := os.Stat(shared); err != nil {
		t.Skip("needs the reference data in ../shared")
	}
	path := filepath.Join(shared, relative)
	if _, err := os.Stat(path); err != nil {
		Skip(t, "needs ../shared/%s", relative)
	}
	return path
}

// Slow marks a test that the quick set leaves out.
func Slow(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("slow; to run it too: ./test.sh --all")
	}
}
