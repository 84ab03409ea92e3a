package fetch

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"rocmup/internal/checksum"
	"rocmup/internal/progress"
)

func TestCachedFileIsCheckedAgain(t *testing.T) {
	server, c := serve(t, whole), newClient(t, Options{})
	f := pinned(server.URL + "/a")
	f.SHA256 = strings.ToUpper(f.SHA256)
	path := wantFile(t, c, f, payload)
	wantFile(t, c, f, payload)
	write(t, path, make([]byte, len(payload)))
	wantFile(t, c, f, payload)
	if got := len(server.ranges()); got != 2 || !c.Cached(f) {
		t.Errorf("made %d requests, want 2", got)
	}
}

func TestOfflineReplaysWhatWasAccepted(t *testing.T) {
	server, cache := serve(t, sends([]byte("good")), sends([]byte("forged")), answers(404), whole), t.TempDir()
	forged := errors.New("forged")
	accept := func(data []byte) error {
		if string(data) != "good" {
			return forged
		}
		return nil
	}
	online := newClient(t, Options{Cache: cache})
	if _, err := online.Document(t.Context(), server.URL+"/InRelease", accept); err != nil {
		t.Fatal(err)
	}
	_, err := online.Document(t.Context(), server.URL+"/InRelease", accept)
	wantError(t, err, forged)
	_, err = online.Document(t.Context(), server.URL+"/optional", nil)
	wantError(t, err, ErrNotFound)
	wantFile(t, online, pinned(server.URL+"/a"), payload)

	offline := newClient(t, Options{Cache: cache, Offline: true})
	if data, err := offline.Document(t.Context(), server.URL+"/InRelease", accept); string(data) != "good" {
		t.Errorf("got %q, %v", data, err)
	}
	wantFile(t, offline, pinned(server.URL+"/a"), payload)
	_, err = offline.Document(t.Context(), server.URL+"/optional", nil)
	wantError(t, err, ErrNotFound)
	_, err = offline.Get(t.Context(), File{URL: server.URL + "/b"})
	wantError(t, err, ErrOffline, "without --offline")
	if got := len(server.ranges()); got != 4 {
		t.Errorf("made %d requests, want the 4 of the run online", got)
	}
}

func TestWaiterSaysForWhomAndUsesTheResult(t *testing.T) {
	said, saying := io.Pipe()
	server, c := serve(t, whole), newClient(t, Options{Progress: progress.New(saying, os.Getenv)})
	other, err := c.claim(t.Context(), checksum.Of(payload), "")
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		line := make([]byte, 200)
		n, _ := said.Read(line)
		if text := string(line[:n]); !strings.HasPrefix(text, "waiting for process ") ||
			!strings.HasSuffix(text, "downloading a.deb\n") {
			t.Errorf("said %q", text)
		}
		said.Close()
		_ = os.WriteFile(other.path, payload, 0o644)
		_, _ = other.commit(checksum.Of(payload))
		other.release(false)
	}()
	wantFile(t, c, pinned(server.URL+"/a.deb"), payload)
	if len(server.ranges()) > 0 {
		t.Error("the file was downloaded again")
	}
}

func TestWorksWithoutLocks(t *testing.T) {
	server, cache := serve(t, whole), t.TempDir()
	failed := make(chan error)
	for range 8 {
		c := newClient(t, Options{Cache: cache})
		c.tryLock = func(path string) (*os.File, bool, error) {
			file, err := os.Create(path)
			return file, false, err
		}
		go func() {
			_, err := c.Get(t.Context(), pinned(server.URL+"/a"))
			failed <- err
		}()
	}
	for range 8 {
		if err := <-failed; err != nil {
			t.Error(err)
		}
	}
	if got, want := filesUnder(t, cache), []string{"v1/sha256/" + checksum.Of(payload), "v1/users.lock"}; !slices.Equal(got, want) {
		t.Errorf("the cache holds %q, want %q", got, want)
	}
}

func TestPruneSparesWhatIsWantedOrInUse(t *testing.T) {
	origin, cache := t.TempDir(), t.TempDir()
	c := newClient(t, Options{Cache: cache})
	for _, name := range []string{"wanted", "index", "unwanted"} {
		write(t, filepath.Join(origin, name), []byte(name))
		wantFile(t, c, File{URL: "file://" + origin + "/" + name, SHA256: checksum.Of([]byte(name))}, []byte(name))
	}
	write(t, origin+"/InRelease", []byte(" "+checksum.Of([]byte("index"))+" 5 Packages\n"))
	if _, err := c.Document(t.Context(), "file://"+origin+"/InRelease", nil); err != nil {
		t.Fatal(err)
	}
	write(t, c.caches[0].path(partials, "old"), []byte("xx"))
	write(t, cache+"/the user's own", nil)
	prune := func(dryRun bool, want Pruned) {
		t.Helper()
		got, err := Prune(t.Context(), cache, PruneOptions{DryRun: dryRun, Keep: func(sum string) bool {
			return sum == checksum.Of([]byte("wanted"))
		}})
		if err != nil || got != want {
			t.Fatalf("got %+v, %v; want %+v", got, err, want)
		}
	}
	prune(false, Pruned{Busy: true})
	c.Close()
	before := len(filesUnder(t, cache))
	prune(true, Pruned{Files: 2, Bytes: 10})
	prune(false, Pruned{Files: 2, Bytes: 10})
	if after := len(filesUnder(t, cache)); after != before-2 {
		t.Errorf("%d of %d files are left", after, before)
	}
}
