// Package kfdsim makes real, unmodified ROCm see simulated GPUs. rocminfo, clinfo and HIP list them, and kernels are
// loaded and dispatched. No GPU instruction is executed, so code for the wrong family also "runs": compare a Launch's
// Code with its GPU. docs/testing.md lists what else is not simulated.
package kfdsim

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"rocmup/testkit"
)

// Preload is the variable without which a program finds no driver. Pass it on after `env -i`.
const Preload = "LD_PRELOAD=/dev/" + libraryName

const libraryName = "libkfdsim.so"

var library = testkit.Once("kfdsim", func(dir string) error {
	source := filepath.Join(testkit.Checkout(), "testkit/kfdsim/driver")
	output, err := exec.Command("cc", "-O2", "-Wall", "-Wextra", "-shared", "-fPIC", "-pthread", "-I"+source,
		"-o", filepath.Join(dir, libraryName), filepath.Join(source, "driver.c")).CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return nil
})

// Simulator is a /sys and a /dev with GPUs in them.
type Simulator struct {
	t   testing.TB
	dir string
}

// New makes a simulator that lasts for the test.
func New(t testing.TB, gpus ...GPU) *Simulator {
	t.Helper()
	testkit.NeedTools(t, "cc", "unshare", "mount")
	if os.Geteuid() != 0 && exec.Command("unshare", "--map-root-user", "--mount", "true").Run() != nil {
		testkit.Skip(t, "needs root or user namespaces to simulate a GPU")
	}
	driver, err := os.ReadFile(filepath.Join(library(t), libraryName))
	if err != nil {
		t.Fatal(err)
	}
	s := &Simulator{t: t, dir: t.TempDir()}
	files := &fileWriter{root: s.dir}
	files.machine(gpus)
	files.write("dev/"+libraryName, string(driver), 0o755)
	files.write(logFile, "", 0o666)
	if files.err != nil {
		t.Fatalf("cannot simulate the GPUs: %v", files.err)
	}
	return s
}

// Attach gives a world's commands these GPUs, in place of any that they had, and returns the simulator.
func Attach(w *testkit.World, gpus ...GPU) *Simulator {
	w.T.Helper()
	s := New(w.T, gpus...)
	w.Devices = s.Wrap
	return s
}

// enter mounts the simulator in $0, with what programs need of the real /sys and /dev, and runs its arguments.
const enter = `
for path in /sys/devices/system /sys/fs /sys/kernel /dev/pts /dev/shm /dev/null /dev/zero /dev/full /dev/random \
	/dev/urandom /dev/tty /dev/ptmx; do
	if [ -d $path ]; then mkdir -p "$0$path"; elif [ -e $path ]; then : >>"$0$path"; else continue; fi
	mount -n --rbind $path "$0$path"
done
mount -n --rbind "$0/sys" /sys
mount -n --rbind "$0/dev" /dev
exec env ` + Preload + ` "$@"`

// Wrap returns a command line that runs argv with the GPUs, in a mount namespace of its own. Without root, argv runs as
// the root of a user namespace. A chroot inside needs /dev, /sys and /proc bound into it.
func (s *Simulator) Wrap(argv ...string) []string {
	unshare := []string{"unshare", "--mount"}
	if os.Geteuid() != 0 {
		unshare = append(unshare, "--map-root-user")
	}
	return append(append(unshare, "sh", "-ec", strings.TrimSpace(enter), s.dir), argv...)
}
