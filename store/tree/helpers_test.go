package tree

import (
	"archive/tar"
	"bytes"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"rocmup/testkit/fakerepo"
)

var (
	file     = fakerepo.File
	dir      = fakerepo.Dir
	link     = fakerepo.Link
	hardLink = fakerepo.HardLink
)

// listing describes each path of a tree. Directories that hold something are left out.
type listing map[string]string

type tarPayload struct{ *tar.Reader }

func (tarPayload) Close() error { return nil }

// placeUsr merges /usr into the root, and leaves out /etc.
func placeUsr(name string) (string, bool) {
	if name == "usr" {
		return "", true
	}
	return strings.TrimPrefix(name, "usr/"), !strings.HasPrefix(name, "etc")
}

// pkg gives a fresh Source each time, since a payload can be read only once.
type pkg struct {
	name     string
	data     []byte
	replaces []string
}

func newPkg(name string, entries ...fakerepo.Entry) pkg {
	return pkg{name: name, data: fakerepo.Tar(fakerepo.Plain, entries...)}
}

func (p pkg) replacing(names ...string) pkg {
	p.replaces = names
	return p
}

func (p pkg) source() Source {
	open := func() (Payload, error) { return tarPayload{tar.NewReader(bytes.NewReader(p.data))}, nil }
	payload, _ := open()
	return Source{Package: p.name, Payload: payload, Reopen: open, Place: placeUsr, Replaces: p.replaces}
}

func build(root string, packages ...pkg) error {
	b, err := NewBuilder(root)
	for _, p := range packages {
		if err == nil {
			err = b.Unpack(context.Background(), p.source())
		}
	}
	if err != nil {
		return err
	}
	return b.Finish()
}

func must(t testing.TB, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

func describe(t testing.TB, root string) listing {
	t.Helper()
	found := listing{}
	must(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		name := strings.TrimPrefix(path, root+"/")
		if err != nil || path == root {
			return err
		}
		delete(found, filepath.Dir(name))
		switch info, _ := entry.Info(); {
		case name == inventoryFile, name == standInsFile:
		case entry.IsDir():
			found[name] = "dir"
		case entry.Type() == fs.ModeSymlink:
			destination, _ := os.Readlink(path)
			found[name] = "link " + destination
		default:
			data, _ := os.ReadFile(path)
			found[name] = "file " + string(data)
			if info.Mode()&0o100 != 0 {
				found[name] = "program " + string(data)
			}
			if info.Mode()&^0o755 != 0 {
				found[name] += " " + info.Mode().String()
			}
		}
		return nil
	}))
	return found
}

func wantTree(t *testing.T, root string, want listing) {
	t.Helper()
	if diff := cmp.Diff(want, describe(t, root)); diff != "" {
		t.Errorf("the tree differs (-want +got):\n%s", diff)
	}
	if d, err := Verify(t.Context(), root); err != nil || !d.IsWhole() || len(d.Extra) > 0 {
		t.Errorf("the new tree does not verify: %+v, %v", d, err)
	}
}
