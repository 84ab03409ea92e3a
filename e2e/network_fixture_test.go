package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"rocmup/internal/testkit"
	"rocmup/internal/testkit/fakerepo"
)

const (
	trialVersion = "6.4.4"
	trialRoot    = "./opt/rocm-" + trialVersion + "/"
)

// releaseNeeding returns a tiny release that also needs the given packages.
func releaseNeeding(extra ...fakerepo.Package) fakerepo.Site {
	packages := fakerepo.ReleasePackages(trialVersion)
	var names []string
	for i, p := range extra {
		names = append(names, p.Name)
		if p.Data == nil {
			extra[i].Data = fakerepo.Tar(p.Compression, p.Files...) // Once, not for each suite.
		}
	}
	packages[0].Depends = strings.Join(names, ", ")
	return fakerepo.Release(releaseKey, trialVersion, append(packages, extra...))
}

var (
	bulkText    = strings.Repeat("0123456789", 20_000)
	bulkPackage = fakerepo.Package{Name: "bulk", Files: []fakerepo.Entry{fakerepo.File(trialRoot+"share/bulk", bulkText)}}
	bulkDeb     = bulkPackage.Deb()
	bulkName    = filepath.Base(bulkPackage.Filename())
)

// moodyServer serves a release with bulkPackage. Requests for one file get its
// moods in turn, and then the last one for good. A nil mood is a proper answer.
type moodyServer struct {
	site   fakerepo.Site
	suffix string

	mu     sync.Mutex
	moods  []http.HandlerFunc
	ranges []string
}

func newMoodyServer(suffix string, moods ...http.HandlerFunc) *moodyServer {
	return &moodyServer{site: releaseNeeding(bulkPackage), suffix: suffix, moods: moods}
}

func (m *moodyServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var mood http.HandlerFunc
	m.mu.Lock()
	if strings.Contains(r.URL.Path, m.suffix) {
		mood = m.moods[min(len(m.ranges), len(m.moods)-1)]
		m.ranges = append(m.ranges, r.Header.Get("Range"))
	}
	m.mu.Unlock()
	if mood == nil {
		mood = m.site.ServeHTTP
	}
	mood(w, r)
}

// asked lists the Range header of each request for the file.
func (m *moodyServer) asked() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.ranges)
}

func (m *moodyServer) recover() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.moods = []http.HandlerFunc{nil}
}

func worldBehind(t *testing.T, handler http.Handler) *testkit.World {
	w := testkit.NewWorld(t)
	w.ServeAMD(handler, releaseKeyFile(w))
	return w
}

func releaseKeyFile(w *testkit.World) string {
	return w.Write("release-key.asc", string(releaseKey.Armored()))
}

func moodStatus(status int, retryAfter string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", retryAfter)
		w.WriteHeader(status)
	}
}

func moodSends(data []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(data) }
}

// moodCutsOff promises all of the bulk package, and sends its first 1000 bytes.
func moodCutsOff(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Length", fmt.Sprint(len(bulkDeb)))
	_, _ = w.Write(bulkDeb[:1000])
	w.(http.Flusher).Flush()
}

func moodStalls(w http.ResponseWriter, r *http.Request) {
	moodCutsOff(w, r)
	<-r.Context().Done()
}

func moodEndless(w http.ResponseWriter, r *http.Request) {
	for r.Context().Err() == nil {
		_, _ = w.Write(bulkDeb)
	}
}

// installCapped installs with 400 MB of memory at most, on two cores.
func installCapped(w *testkit.World) testkit.Result {
	w.T.Helper()
	testkit.NeedTools(w.T, "prlimit")
	w.Env["GOMAXPROCS"] = "2"
	return w.Exec("prlimit", "--data=400000000", "rocmup", "install", trialVersion)
}

func wantBulkInstalled(w *testkit.World) {
	w.T.Helper()
	if got, err := os.ReadFile(filepath.Join(w.Home, "current", "share", "bulk")); string(got) != bulkText {
		w.T.Fatalf("the installed file has %d bytes and differs (%v)", len(got), err)
	}
}

func wantNothingInstalled(w *testkit.World) {
	w.T.Helper()
	w.Rocmup("list", "--json").OK().Prints(`"toolchains": []`)
	if left, _ := os.ReadDir(filepath.Join(w.Home, "trees")); len(left) > 0 {
		w.T.Fatalf("the failed install left %v", left)
	}
}
