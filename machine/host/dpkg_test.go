package host

import (
	"os"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

func TestDpkgPackagesAreThoseOnDisk(t *testing.T) {
	root := t.TempDir()
	err := os.CopyFS(root, fstest.MapFS{"var/lib/dpkg/status": {Data: []byte(`Package: a
Status: hold ok installed
Version: 1
Section: libs
Provides: v (= 2)

Package: removed
Status: deinstall ok config-files

Package: foreign
Status: install ok installed
Architecture: i386

Package: failed
Status: install ok half-configured
`)}})
	if err != nil {
		t.Fatal(err)
	}
	machine, err := Open(root)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]DpkgPackage{{"a", "1", "v (= 2)", "libs", true}, {Name: "failed"}},
		machine.DpkgPackages()); diff != "" {
		t.Error(diff)
	}
}
