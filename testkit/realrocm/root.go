package realrocm

import (
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"rocmup/machine/aptconf"
	"rocmup/machine/host"
	"rocmup/testkit"
)

// Server is the one from which this machine takes its own Debian release.
func Server() (string, error) {
	machine := host.Local()
	for _, source := range aptconf.Sources(machine) {
		if slices.Contains(machine.OSRelease().Codenames, source.Suite) {
			return source.URI, nil
		}
	}
	return "", errors.New("this machine has no apt source for its own release")
}

// rootLifetime limits how far a kept root falls behind its suite, whose packages must still run in it.
const rootLifetime = 24 * time.Hour

// root returns the directory of the build's Debian, which it makes if no recent run has.
func (b *Build) root() (string, error) {
	packages := strings.Join(b.packages, ",")
	dir := testkit.CachePath(fmt.Sprintf("roots/%s-%08x", b.codename, crc32.ChecksumIEEE([]byte(packages))))
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return "", err
	}
	lock, err := os.Create(dir + ".lock")
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	finished := filepath.Join(dir, "finished")
	if info, err := os.Stat(finished); err == nil && info.ModTime().After(started.Add(-rootLifetime)) {
		return dir, nil
	}
	server, err := Server()
	if err = errors.Join(err, os.RemoveAll(dir)); err != nil {
		return "", err
	}
	// The namespace ends debootstrap's mounts. An old debootstrap has no script for a new suite, and sid's serves all.
	err = run(exec.Command("unshare", "--mount", "debootstrap", "--variant=minbase", "--include="+packages,
		b.codename, dir, server, "/usr/share/debootstrap/scripts/sid"))
	if err != nil {
		return "", err
	}
	// The root reaches the server as this machine does.
	settings := exec.Command("sh", "-ec", `apt-config dump | grep -iE '^Acquire::(Check-|https?::Proxy)' >"$0" || true`,
		filepath.Join(dir, "etc/apt/apt.conf.d/host"))
	if err := run(settings); err != nil {
		return "", err
	}
	return dir, os.WriteFile(finished, nil, 0o644)
}

// started keeps a root from expiring while tests run in it.
var started = time.Now()

// enter returns the wrapper that runs a command in a root. The temporary directory, which holds the worlds and the
// programs under test, is at its usual path there.
func enter(root string) testkit.Wrapper {
	const script = `root=$0 temporary=$1; shift
		mkdir -p "$root$temporary"
		mount --rbind "$temporary" "$root$temporary"
		for path in /proc /dev /sys /etc/resolv.conf /etc/hosts /etc/ssl/certs; do
			[ -e "$root$path" ] || touch "$root$path"
			[ ! -e "$path" ] || mount --rbind "$path" "$root$path"
		done
		exec unshare --root "$root" --wd "$PWD" "$@"`
	return func(argv ...string) []string {
		return append([]string{"unshare", "--mount", "sh", "-ec", script, root, os.TempDir()}, argv...)
	}
}
