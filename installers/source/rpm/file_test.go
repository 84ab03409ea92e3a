package rpm

import (
	"path/filepath"
	"testing"

	"rocmup/installers/source/repo"
	"rocmup/internal/signature"
)

// testdata/rpm6.rpm holds /opt/a. rpm 6.1.0 built it with %_rpmformat 6, and signed it with a throwaway key. It has no
// tag for the algorithm of the payload's digest, and no signature of the older kinds.
func TestAPackageOfRPM6(t *testing.T) {
	keys, err := signature.Parse(read(t, "testdata/rpm6.asc"))
	if err != nil {
		t.Fatal(err)
	}
	good, damaged := read(t, "testdata/rpm6.rpm"), read(t, "testdata/rpm6.rpm")
	damagePayload(damaged)
	for want, c := range map[string]struct {
		content []byte
		keys    signature.Keyring
	}{"": {good, keys}, "not those that were signed": {damaged, keys}, "unknown key": {content: good}} {
		path := filepath.Join(t.TempDir(), "sample.rpm")
		write(t, path, string(c.content))
		files, err := (&packageFile{
			listed:     &repo.Package{Name: "sample", Version: "1-1", SHA256: "checked by the cache"},
			repository: &repository{verify: func(check func(signature.Keyring) error) error { return check(c.keys) }},
		}).Open(path)
		if wantError(t, err, want); err != nil {
			continue
		}
		if tree, err := walk(files); err != nil || len(tree) != 1 || tree["./opt/a"]+tree["/opt/a"] != "644 3 odd" {
			t.Errorf("got %v, %v", tree, err)
		}
	}
}
