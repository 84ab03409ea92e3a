package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"rocmup/testkit"
)

func TestCommandReferenceIsTheHelp(t *testing.T) {
	t.Parallel()
	fresh := filepath.Join(t.TempDir(), "commands.md")
	generate := exec.Command("go", "run", "-tags=reference", "./cmd/rocmup", "write-reference", fresh)
	generate.Dir, generate.Env = testkit.Checkout(), append(os.Environ(), "CGO_ENABLED=0")
	if output, err := generate.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	w := testkit.NewWorld(t)
	if diff := cmp.Diff(w.Read(fresh), w.Read(filepath.Join(testkit.Checkout(), "docs/guide/commands.md"))); diff != "" {
		t.Errorf("docs/guide/commands.md is stale; run: go generate ./cmd/rocmup\n%s", diff)
	}
}
