package testkit

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/go-cmp/cmp"
)

// View maps paths to short descriptions, so that stray files fail a comparison too.
type View map[string]string

// ViewOf describes every entry under a directory.
func ViewOf(dir string) View {
	view := View{}
	view.add("", dir)
	return view
}

func (v View) add(label, dir string) {
	_ = fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		key, full := filepath.Join(label, path), filepath.Join(dir, path)
		switch {
		case err != nil || path == ".":
		case entry.IsDir():
			v[key] = "directory"
		case entry.Type() == fs.ModeSymlink:
			destination, _ := os.Readlink(full)
			v[key] = "link to " + destination
		default:
			data, _ := os.ReadFile(full)
			info, _ := entry.Info()
			v[key] = fmt.Sprintf("%v %x", info.Mode(), sha256.Sum256(data))
		}
		return nil
	})
}

// View describes all that a user can see of the state: the listing, each prefix's files, the shims, and what the
// default toolchain's rocminfo prints when a shim runs it.
func (w *World) View() View {
	w.T.Helper()
	view := View{}
	for _, t := range w.Toolchains() {
		view["listed "+t.Name] = fmt.Sprint(t)
		view.add(t.Name, t.Prefix)
		if t.Default {
			view["default runs"] = w.Exec(w.InHome("shims", "rocminfo")).OK().Prints(t.Version).Stdout
		}
	}
	for _, name := range []string{"current", "shims", "opencl"} {
		view.add(name, w.InHome(name))
	}
	return view
}

// WantView checks the result of View.
func (w *World) WantView(want View, when string) {
	w.T.Helper()
	if diff := cmp.Diff(want, w.View()); diff != "" {
		w.T.Fatalf("%s, the state is not as expected:\n%s", when, diff)
	}
}
