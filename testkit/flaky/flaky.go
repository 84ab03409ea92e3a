// Package flaky serves a release from a server that misbehaves, for tests of downloads.
package flaky

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
	"rocmup/testkit/fakerepo"
)

// The bulk package is large enough to be sent in pieces. Release adds it to 6.4.4.
var (
	bulkText    = strings.Repeat("0123456789", 20_000)
	BulkPackage = fakerepo.Package{Name: "bulk",
		Files: []fakerepo.Entry{fakerepo.File("./opt/rocm-6.4.4/share/bulk", bulkText)}}
	BulkDeb  = BulkPackage.Deb()
	BulkName = filepath.Base(BulkPackage.Filename())
	Release  = amdrepo.Tiny("6.4.4", amdrepo.Needing(BulkPackage))
)

// Server serves Release, with faults for some of its files.
type Server struct {
	// File is a part of those files' paths.
	File string

	mu     sync.Mutex
	faults []http.HandlerFunc
	ranges []string
}

// New makes a server that answers the requests for a file with each fault in turn, and then with the last one for
// good. A nil fault is a proper answer.
func New(file string, faults ...http.HandlerFunc) *Server {
	return &Server{File: file, faults: faults}
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var fault http.HandlerFunc
	s.mu.Lock()
	if strings.Contains(r.URL.Path, s.File) {
		fault = s.faults[min(len(s.ranges), len(s.faults)-1)]
		s.ranges = append(s.ranges, r.Header.Get("Range"))
	}
	s.mu.Unlock()
	if fault == nil {
		fault = Release.Site().ServeHTTP
	}
	fault(w, r)
}

// Asked lists the Range header of each request for the file.
func (s *Server) Asked() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.ranges)
}

// Recover ends the faults.
func (s *Server) Recover() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = []http.HandlerFunc{nil}
}

// Status answers with a status and a Retry-After header.
func Status(status int, retryAfter string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", retryAfter)
		w.WriteHeader(status)
	}
}

// Sends answers with other data.
func Sends(data []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(data) }
}

// CutsOff promises all of the bulk package, and sends its first 1000 bytes.
func CutsOff(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Length", fmt.Sprint(len(BulkDeb)))
	_, _ = w.Write(BulkDeb[:1000])
	w.(http.Flusher).Flush()
}

// Stalls is CutsOff, but keeps the connection open.
func Stalls(w http.ResponseWriter, r *http.Request) {
	CutsOff(w, r)
	<-r.Context().Done()
}

// Endless never stops sending.
func Endless(w http.ResponseWriter, r *http.Request) {
	for r.Context().Err() == nil {
		_, _ = w.Write(BulkDeb)
	}
}

// WantBulkInstalled checks that the default toolchain has the bulk package's file, whole.
func WantBulkInstalled(w *testkit.World) {
	w.T.Helper()
	if got, err := os.ReadFile(filepath.Join(w.Home, "current", "share", "bulk")); string(got) != bulkText {
		w.T.Fatalf("the installed file has %d bytes and differs (%v)", len(got), err)
	}
}
