package fetch

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"rocmup/internal/checksum"
	"rocmup/internal/fault"
)

var payload = bytes.Repeat([]byte("0123456789"), 10_000)

func pinned(url string) File {
	return File{URL: url, SHA256: checksum.Of(payload), Size: int64(len(payload))}
}

// newClient waits a hundredth as long as a real one between tries.
func newClient(t *testing.T, options Options) *Client {
	if options.Cache == "" {
		options.Cache = t.TempDir()
	}
	c := New(options)
	c.backoff /= 100
	c.patience /= 100
	t.Cleanup(c.Close)
	return c
}

// script answers each GET with the next step, and then with the last one for good.
type script struct {
	*httptest.Server
	mu       sync.Mutex
	requests []*http.Request
}

func serve(t *testing.T, steps ...http.HandlerFunc) *script {
	s := &script{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodHead {
			whole(w, r)
			return
		}
		s.mu.Lock()
		step := steps[min(len(s.requests), len(steps)-1)]
		s.requests = append(s.requests, r)
		s.mu.Unlock()
		step(w, r)
	}))
	t.Cleanup(s.Close)
	return s
}

// ranges lists the Range header of each request.
func (s *script) ranges() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var ranges []string
	for _, r := range s.requests {
		ranges = append(ranges, r.Header.Get("Range"))
	}
	return ranges
}

func whole(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("ETag", `"first"`)
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(payload))
}

func sends(data []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(data) }
}

func answers(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }
}

func cutAt(size int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("ETag", `"first"`)
		w.Header().Set("Content-Length", fmt.Sprint(len(payload)))
		_, _ = w.Write(payload[:size])
		w.(http.Flusher).Flush()
	}
}

func stallsAt(size int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		cutAt(size)(w, r)
		<-r.Context().Done()
	}
}

func wantFile(t *testing.T, c *Client, f File, want []byte) string {
	t.Helper()
	path, err := c.Get(t.Context(), f)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile(path); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("got %d bytes that are not the %d wanted (%v)", len(got), len(want), err)
	}
	return path
}

func wantError(t *testing.T, err, kind error, texts ...string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) {
		t.Fatalf("got %v, want an error of the kind %v", err, kind)
	}
	for _, text := range texts {
		if !strings.Contains(fault.Text(err), text) {
			t.Errorf("want %q in %q", text, err)
		}
	}
}

func filesUnder(t *testing.T, dir string) []string {
	t.Helper()
	var names []string
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, strings.TrimPrefix(path, dir+"/"))
		}
		return err
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	return names
}

func write(t *testing.T, path string, data []byte) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, 0o644)); err != nil {
		t.Fatal(err)
	}
}
