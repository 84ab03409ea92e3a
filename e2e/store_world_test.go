package e2e

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"rocmup/internal/testkit"
	"rocmup/internal/testkit/fakerepo"
	"rocmup/internal/testkit/tracer"
)

// storeWorld is a world whose AMD servers have a few tiny releases.
type storeWorld struct {
	*testkit.World
	// downloads counts the requests for packages.
	downloads *atomic.Int64
}

// The releases that a storeWorld can install. newPatch is the last of oldPatch's series.
const (
	oldPatch     = "6.2.0"
	newPatch     = "6.2.4"
	otherRelease = "6.3.1"
)

const (
	// lean keeps an install to few steps.
	lean = " --profile runtime"
	// versionCommand prints the version of the release that it belongs to.
	versionCommand = "rocminfo"
)

var storeReleases = sync.OnceValue(func() fakerepo.Site { return fakerepo.Releases(releaseKey, oldPatch, newPatch, otherRelease) })

func servingReleases(w *testkit.World) storeWorld {
	downloads := new(atomic.Int64)
	w.ServeAMD(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		if request.Method == http.MethodGet && strings.HasSuffix(request.URL.Path, ".deb") {
			downloads.Add(1)
		}
		storeReleases().ServeHTTP(response, request)
	}), w.Write("release-key.asc", string(releaseKey.Armored())))
	return storeWorld{w, downloads}
}

func (w storeWorld) packageDownloads() int { return int(w.downloads.Load()) }

// newStoreWorld keeps the home in memory where it can: each install flushes
// its whole file system, and these tests install thousands of times.
func newStoreWorld(t *testing.T) storeWorld {
	t.Helper()
	w := testkit.NewWorld(t)
	_ = mountTmpfs(t, w.Home, "64m") // Without root the tests are only slower.
	return servingReleases(w)
}

func mountTmpfs(t *testing.T, dir, size string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "mode=755,size="+size); err != nil {
		return err
	}
	t.Cleanup(func() { _ = unix.Unmount(dir, unix.MNT_DETACH) })
	return nil
}

func needTmpfs(t *testing.T, dir, size string) {
	t.Helper()
	if err := mountTmpfs(t, dir, size); err != nil {
		testkit.Skip(t, "needs root to mount a tmpfs: %v", err)
	}
}

// do runs command lines that must succeed.
func (w storeWorld) do(lines ...string) {
	w.T.Helper()
	for _, line := range lines {
		w.line(line).OK()
	}
}

func (w storeWorld) line(line string) testkit.Result {
	w.T.Helper()
	return w.Rocmup(strings.Fields(line)...)
}

func (w storeWorld) must(err error) {
	w.T.Helper()
	if err != nil {
		w.T.Fatal(err)
	}
}

func (w storeWorld) inHome(elements ...string) string {
	return filepath.Join(w.Home, filepath.Join(elements...))
}

// ownBuild makes a tree for `link`, and returns its directory.
func (w storeWorld) ownBuild() string {
	w.Write("build/.info/version", "6.1.2-1\n")
	w.Write("build/bin/rocminfo", "#!/bin/sh\necho 6.1.2\n")
	return filepath.Join(w.Dir, "build")
}

type storeListing struct {
	Toolchains []struct {
		Name, Version, Source, Prefix string
		Default                       bool
	}
}

func (w storeWorld) listing() (listing storeListing) {
	w.T.Helper()
	w.Rocmup("list", "--json").OK().Decode(&listing)
	return listing
}

// summary gives the installed names, with a star before the default.
func (w storeWorld) summary() string {
	w.T.Helper()
	var names []string
	for _, t := range w.listing().Toolchains {
		if t.Default {
			t.Name = "*" + t.Name
		}
		names = append(names, t.Name)
	}
	return strings.Join(names, " ")
}

func (w storeWorld) wantSummary(want string) {
	w.T.Helper()
	if got := w.summary(); got != want {
		w.T.Fatalf("installed: got %q, want %q", got, want)
	}
}

// diskView maps paths to short descriptions, so that stray files fail a comparison too.
type diskView map[string]string

func (v diskView) add(label, dir string) {
	_ = fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		key, full := filepath.Join(label, path), filepath.Join(dir, path)
		switch {
		case err != nil || path == ".":
		case entry.IsDir():
			v[key] = "directory"
		case entry.Type() == fs.ModeSymlink:
			target, _ := os.Readlink(full)
			v[key] = "link to " + target
		default:
			data, _ := os.ReadFile(full)
			info, _ := entry.Info()
			v[key] = fmt.Sprintf("%v %x", info.Mode(), sha256.Sum256(data))
		}
		return nil
	})
}

func viewOfDir(dir string) diskView {
	view := diskView{}
	view.add("", dir)
	return view
}

// view is all that a user can see of the state: the listing, each prefix's
// files, the shims, and what the default prints when it is run through one.
func (w storeWorld) view() diskView {
	w.T.Helper()
	view := diskView{}
	for _, t := range w.listing().Toolchains {
		view["listed "+t.Name] = fmt.Sprint(t)
		view.add(t.Name, t.Prefix)
		if t.Default {
			view["default runs"] = w.Exec(w.inHome("shims", versionCommand)).OK().Prints(t.Version).Stdout
		}
	}
	for _, name := range []string{"current", "shims", "opencl"} {
		view.add(name, w.inHome(name))
	}
	return view
}

func (w storeWorld) wantView(want diskView, when string) {
	w.T.Helper()
	if diff := cmp.Diff(want, w.view()); diff != "" {
		w.T.Fatalf("%s, the state is not as expected:\n%s", when, diff)
	}
}

func (w storeWorld) trees() []string {
	trees, _ := filepath.Glob(w.inHome("trees", "*"))
	return trees
}

func (w storeWorld) wantNoDebris(when string) {
	w.T.Helper()
	for _, pattern := range []string{"state.next", ".stage-*", "*/.stage-*", "lock.*"} {
		if debris, _ := filepath.Glob(w.inHome(pattern)); len(debris) > 0 {
			w.T.Fatalf("%s, there is still %v", when, debris)
		}
	}
}

// checkpoint returns a function that puts the home back as it is now.
func (w storeWorld) checkpoint() (restore func()) {
	w.T.Helper()
	saved, err := os.MkdirTemp(w.Dir, "checkpoint-")
	w.must(err)
	w.Exec("cp", "-a", w.Home+"/.", saved).OK()
	return func() {
		entries, err := os.ReadDir(w.Home)
		w.must(err)
		for _, entry := range entries {
			w.must(os.RemoveAll(w.inHome(entry.Name())))
		}
		w.Exec("cp", "-a", saved+"/.", w.Home).OK()
	}
}

func (w storeWorld) trace(line string, judge func(tracer.Call) tracer.Verdict) tracer.Trace {
	w.T.Helper()
	trace, err := tracer.Run(w.Command("rocmup", strings.Fields(line)...), func(call tracer.Call) tracer.Verdict {
		if !call.IsUnder(w.Dir) {
			return tracer.Verdict{}
		}
		return judge(call)
	})
	w.must(err)
	return trace
}
