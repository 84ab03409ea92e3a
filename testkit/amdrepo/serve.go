package amdrepo

import (
	"fmt"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/fakerepo"
)

// Releases gives a world's AMD servers the Tiny repositories of these versions. None is installed.
func Releases(versions ...string) testkit.Option {
	var served []Repository
	for _, version := range versions {
		served = append(served, Tiny(version))
	}
	return Serving(served...)
}

// Serving gives a world's AMD servers these repositories and no others, and trusts their keys.
func Serving(served ...Repository) testkit.Option {
	return func(w *testkit.World) {
		w.T.Helper()
		trusted := []string{TinyKey.Path(w.T)}
		if slices.ContainsFunc(served, Repository.isOnDisk) {
			trusted = append(trusted, RadeonKey.Path(w.T), CoreKey.Path(w.T))
		}
		w.ServeAMD(Handler(w.T, served...), trusted...)
	}
}

// ServedBy lets a test's handler answer for a world's AMD servers, and trusts TinyKey.
func ServedBy(handler http.Handler) testkit.Option {
	return func(w *testkit.World) { w.ServeAMD(handler, TinyKey.Path(w.T)) }
}

// NeverAsked trusts TinyKey, and fails the test if the world asks AMD's servers for anything.
func NeverAsked(w *testkit.World) {
	w.With(ServedBy(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { w.T.Errorf("asked for %s", r.URL) })))
}

func (r Repository) isOnDisk() bool { return r.site == nil }

// Handler serves the repositories, and the keys that AMD publishes, with https://HOST/PATH at /HOST/PATH.
func Handler(t testing.TB, served ...Repository) http.Handler {
	t.Helper()
	type mount struct{ prefix, path string }
	var mounts []mount
	files := fakerepo.Site{}
	for _, r := range served {
		if r.isOnDisk() {
			mounts = append(mounts, mount{strings.TrimPrefix(r.URL, "https:/"), r.Dir(t)})
		} else {
			files.Mount("", r.Site())
		}
	}
	if len(mounts) > 0 {
		mounts = append(mounts,
			mount{"/repo.radeon.com/rocm/rocm.gpg.key", RadeonKey.Path(t)},
			mount{"/repo.amd.com/rocm/packages/gpg/rocm.gpg", CoreKey.Path(t)},
			mount{"/stable.repo.amd.com/rocm/gpg/packages.gpg", CoreKey.Path(t)})
	}
	pages := pagesOf(served)
	return http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		if page, found := pages["https:/"+request.URL.Path]; found {
			fmt.Fprint(response, page)
			return
		}
		for _, m := range mounts {
			rest, under := strings.CutPrefix(path.Clean(request.URL.Path), m.prefix)
			if _, err := os.Stat(m.path + rest); under && err == nil {
				http.ServeFile(response, request, m.path+rest)
				return
			}
		}
		if strings.HasPrefix(request.URL.Path, "/repo.amd.com/") {
			http.Error(response, "Forbidden", http.StatusForbidden) // It is an S3 bucket.
			return
		}
		files.ServeHTTP(response, request)
	})
}

// WantWorking checks that a toolchain from a repository other than a Tiny one is the default and works. It runs its
// programs through their shims, and the host's real clinfo under it.
func WantWorking(w *testkit.World, name, release string) {
	w.T.Helper()
	w.Sh("rocminfo").OK().Prints("rocminfo " + release + ", runtime " + release + " at " + w.Home)
	w.Sh("hipcc").OK().Prints(w.InHome("toolchains", name), "of ROCm "+release)
	w.Sh("rocm-smi").OK().Prints("of ROCm " + release)
	w.Sh("clinfo").OK().Prints("Number of devices: 1", "stand-in device of ROCm "+release)
	w.Rocmup("run", name, "--", "/usr/bin/clinfo", "--list").OK().Prints("stand-in device of ROCm " + release)
}
