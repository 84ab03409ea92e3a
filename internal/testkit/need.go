// Package testkit runs the real binaries in a throwaway home, for tests.
package testkit

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// Skip skips a test and says why. In CI nothing may be skipped, so there it fails.
func Skip(t testing.TB, format string, args ...any) {
	t.Helper()
	reason := fmt.Sprintf(format, args...)
	if os.Getenv("CI") != "" {
		t.Fatalf("cannot be skipped in CI: %s", reason)
	}
	t.Skip(reason)
}

// NeedTools skips the test unless every command is on PATH.
func NeedTools(t testing.TB, commands ...string) {
	t.Helper()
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

// Checkout is the top of the source tree.
func Checkout() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(file, "..", "..", "..")
}

// Shared returns a file of the reference data that may lie beside the checkout.
func Shared(t testing.TB, relative string) string {
	t.Helper()
	path := filepath.Join(Checkout(), "..", "shared", relative)
	if _, err := os.Stat(path); err != nil {
		Skip(t, "needs ../shared/%s", relative)
	}
	return path
}
