package rocmtree

import (
	"io/fs"
	"os"
	"slices"
	"testing"
	"testing/fstest"

	"rocmup/machine/host"
	"rocmup/rocm"
)

func TestAdoptableTreesAndTheirReleases(t *testing.T) {
	root, files := t.TempDir(), fstest.MapFS{
		"opt/rocm":                     {Data: []byte("/opt/rocm-6.2.4"), Mode: fs.ModeSymlink},
		"opt/rocm-6.2.4/.info/version": {Data: []byte("6.2.4-139\n")},
		"opt/rocm-mixed/.info/version": {Data: []byte("6.0.0\n")},
	}
	for _, path := range []string{
		"rocm-5.7.0/bin/hipcc", "rocm-6.0.0/share/doc/left-over", "rocm-6.0.0/lib/librocblas/empty", "rocm x/bin/hipcc",
		"cuda/bin/nvcc",
		"rocm-6.1.0/lib/libhsa-runtime64.so.1", "rocm-mixed/conda-meta/rocr-runtime-6.3.3-h1_0.json", "rocmx/opencl/bin/clinfo",
	} {
		files["opt/"+path] = &fstest.MapFile{}
	}
	if err := os.CopyFS(root, files); err != nil {
		t.Fatal(err)
	}
	machine, err := host.Open(root)
	if err != nil {
		t.Fatal(err)
	}
	found, err := Adoptable(machine, []rocm.Toolchain{{Name: "old", LinkedDir: "/opt/rocm-5.7.0"}})
	for i, dir := range found {
		found[i] += " " + Release(machine, dir).String()
	}
	want := []string{"/opt/rocm-6.1.0 6.1.0", "/opt/rocm-6.2.4 6.2.4", "/opt/rocm-mixed 6.3.3", "/opt/rocmx 0.0.0"}
	if err != nil || !slices.Equal(found, want) {
		t.Errorf("got %q, %v", found, err)
	}
}
