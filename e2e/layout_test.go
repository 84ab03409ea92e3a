package e2e

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"rocmup/testkit"
)

// layers are the product's folders. Each imports only from itself and from those after it.
var layers = []string{"cmd", "app", "installers", "doctor", "wheels", "store", "manifest", "machine", "shims", "home",
	"rocm", "internal"}

func TestFoldersImportInOneOrder(t *testing.T) {
	t.Parallel()
	list := exec.Command("go", "list", "-f", "{{.ImportPath}} {{join .Imports \" \"}}")
	for _, layer := range layers {
		list.Args = append(list.Args, "./"+layer+"/...")
	}
	list.Dir = testkit.Checkout()
	output, err := list.Output()
	if err != nil || len(output) == 0 {
		t.Fatalf("cannot list the packages: %v", err)
	}
	place := func(path string) int { return slices.Index(layers, strings.Split(path, "/")[1]) }
	for line := range strings.Lines(string(output)) {
		paths := strings.Fields(line)
		for _, imported := range paths[1:] {
			if strings.HasPrefix(imported, "rocmup/") && place(imported) < place(paths[0]) {
				t.Errorf("%s imports %s, which lies above it", paths[0], imported)
			}
		}
	}
}
