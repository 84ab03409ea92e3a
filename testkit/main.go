package testkit

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"rocmup/release/programs"
)

// scratch lasts as long as the test binary. Anyone may enter it, so that
// commands can run as an unprivileged user.
var scratch string

// Main runs a package's tests. Call it from TestMain.
func Main(m *testing.M) {
	var err error
	if scratch, err = makeOpenDir(os.TempDir(), "rocmup-test-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(scratch)
	// test.sh sets this where there is memory to spare. Every install flushes its file system, which is slow on a disk.
	if size := os.Getenv("TEST_TMPFS"); size != "" && unix.Mount("tmpfs", scratch, "tmpfs", 0, "mode=755,size="+size) == nil {
		defer func() { _ = unix.Unmount(scratch, unix.MNT_DETACH) }()
	}
	m.Run()
}

// makeOpenDir makes a temporary directory that anyone may enter. Its name always has the same length, so that a message
// with a path in it wraps at the same place in every run.
func makeOpenDir(parent, prefix string) (string, error) {
	dir := filepath.Join(parent, fmt.Sprintf("%s%010d", prefix, rand.Uint32()))
	if err := os.Mkdir(dir, 0o755); err != nil {
		return "", err
	}
	return dir, os.Chmod(dir, 0o755)
}

// Once returns a function that makes a fixture on its first call, in a
// directory that lasts for all of the package's tests, and gives that directory.
func Once(name string, build func(dir string) error) func(testing.TB) string {
	built := sync.OnceValues(func() (string, error) {
		dir := filepath.Join(scratch, name)
		if err := os.Mkdir(dir, 0o755); err != nil {
			return "", err
		}
		return dir, build(dir)
	})
	return func(t testing.TB) string {
		t.Helper()
		if scratch == "" {
			t.Fatal("TestMain must call testkit.Main")
		}
		dir, err := built()
		if err != nil {
			t.Fatalf("cannot make the fixture %s: %v", name, err)
		}
		return dir
	}
}

// Binaries gives the directory of rocmup and rocmup-shim, built from the checkout.
var Binaries = Once("bin", func(dir string) error { return programs.Build(Checkout(), dir) })

// CachePath is a directory that outlasts the test run, for large downloads.
func CachePath(name string) string {
	return filepath.Join(os.TempDir(), fmt.Sprintf("rocmup-test-cache-%d", os.Geteuid()), name)
}

// CacheDir makes CachePath.
func CacheDir(t testing.TB, name string) string {
	t.Helper()
	dir := CachePath(name)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	return dir
}
