// Package programs builds rocmup and its shim as install.sh does, for releases, tests and the benchmark.
package programs

import (
	"fmt"
	"os"
	"os/exec"
)

// Build compiles a checkout's two programs into the absolute directory dir.
// Further flags for go build win over the usual ones.
func Build(checkout, dir string, flags ...string) error {
	args := append([]string{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", dir + "/"}, flags...)
	build := exec.Command("go", append(args, "./cmd/...")...)
	build.Dir, build.Env = checkout, append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("cannot build rocmup: %w\n%s", err, output)
	}
	return nil
}
