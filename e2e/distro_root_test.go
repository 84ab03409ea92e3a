package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"rocmup/internal/host"
	"rocmup/internal/testkit"
)

// debianServer is the one from which this machine takes its own release.
func debianServer() (string, error) {
	machine := host.Local()
	for _, source := range machine.AptSources() {
		if slices.Contains(machine.OSRelease().Codenames, source.Suite) {
			return source.URI, nil
		}
	}
	return "", errors.New("this machine has no apt source for its own release")
}

var debian13Root = testkit.Once("debian-13", func(dir string) error {
	server, err := debianServer()
	if err != nil {
		return err
	}
	// In a namespace, so that no mount of debootstrap's outlives it.
	output, err := exec.Command("unshare", "--mount", "debootstrap", "--variant=minbase",
		"--include=clinfo,ca-certificates", "trixie", dir, server).CombinedOutput()
	if err != nil {
		return fmt.Errorf("debootstrap: %w\n%s", err, output[max(0, len(output)-2000):])
	}
	return nil
})

// inDebian13 returns a function that runs a script in a real Debian 13, without
// root. It has no compiler, headers or Python; it has the world's directories
// and rocmup at their usual paths.
func inDebian13(t *testing.T, w *testkit.World) func(script string) testkit.Result {
	t.Helper()
	testkit.NeedRoot(t, "make a Debian 13 root")
	testkit.NeedTools(t, "debootstrap", "unshare")
	root := debian13Root(t)
	// The last three are how this machine reaches its package server.
	shown := []string{w.Dir, testkit.Binaries(t), "/proc", "/dev", "/sys", "/etc/resolv.conf", "/etc/hosts", "/etc/ssl/certs"}
	const enter = `root=$0 script=$1; shift
		for path; do
			if [ -d "$path" ]; then mkdir -p "$root$path"; else touch "$root$path"; fi
			mount --rbind "$path" "$root$path"
		done
		exec chroot --userspec=65534:65534 "$root" sh -ec 'cd; eval "$0"' "$script"`
	return func(script string) testkit.Result {
		t.Helper()
		w.Exec("chown", "-Rh", fmt.Sprintf("%d:%d", testkit.Nobody, testkit.Nobody), w.Dir).OK()
		present := slices.DeleteFunc(slices.Clone(shown), func(path string) bool {
			_, err := os.Stat(filepath.Clean(path))
			return err != nil
		})
		return w.Exec("unshare", append([]string{"--mount", "sh", "-ec", enter, root, script}, present...)...)
	}
}
