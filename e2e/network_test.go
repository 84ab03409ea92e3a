package e2e

import (
	"bytes"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"rocmup/internal/testkit/fakerepo"
)

const loginPage = "<!DOCTYPE html><html><body>Please sign in</body></html>"

func TestNetworkFaultsThatPassDoNotStopAnInstall(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		server *moodyServer
		asked  []string
	}{
		"cut off":        {newMoodyServer(bulkName, moodCutsOff, nil), []string{"", "bytes=1000-"}},
		"range ignored":  {newMoodyServer(bulkName, moodCutsOff, moodSends(bulkDeb)), []string{"", "bytes=1000-", ""}},
		"503, 429":       {newMoodyServer(bulkName, moodStatus(503, ""), moodStatus(429, "0"), nil), []string{"", "", ""}},
		"a web page":     {newMoodyServer(bulkName, moodSends([]byte(loginPage)), nil), []string{"", ""}},
		"signature: 503": {newMoodyServer("InRelease", moodStatus(503, ""), nil), []string{"", ""}},
	} {
		t.Run(name, func(t *testing.T) {
			w := worldBehind(t, test.server)
			w.Rocmup("install", trialVersion).OK()
			wantBulkInstalled(w)
			if got := test.server.asked(); !slices.Equal(got, test.asked) {
				t.Errorf("asked for %q, want %q", got, test.asked)
			}
		})
	}
}

func TestNetworkFaultsThatLastAreNamedAndLeaveNothing(t *testing.T) {
	t.Parallel()
	rebuilt := bytes.Replace(bulkDeb, []byte("0123"), []byte("3210"), 1)
	for name, test := range map[string]struct {
		server *moodyServer
		says   string
	}{
		"package: deleted":     {newMoodyServer(bulkName, moodStatus(404, "")), "404 Not Found"},
		"package: 403":         {newMoodyServer(bulkName, moodStatus(403, "")), "403 Forbidden"},
		"package: long wait":   {newMoodyServer(bulkName, moodStatus(429, "3600")), "asks to wait 1h"},
		"package: web page":    {newMoodyServer(bulkName, moodSends([]byte(loginPage))), "web page"},
		"package: other bytes": {newMoodyServer(bulkName, moodSends(rebuilt)), "SHA-256 mismatch"},
		"package: endless":     {newMoodyServer(bulkName, moodEndless), "larger than"},
		"index: other bytes":   {newMoodyServer("Packages", moodSends([]byte("Package: other\n"))), "SHA-256 mismatch"},
		"index: web page":      {newMoodyServer("Packages", moodSends([]byte(loginPage))), "web page"},
		"signature: web page":  {newMoodyServer("InRelease", moodSends([]byte(loginPage))), "web page"},
		"signature: endless":   {newMoodyServer("InRelease", moodEndless), "over the limit"},
	} {
		t.Run(name, func(t *testing.T) {
			w := worldBehind(t, test.server)
			installCapped(w).Exits(1).Says(test.says, test.server.suffix, "the mirror of", "https://repo.radeon.com/", "\n\t")
			wantNothingInstalled(w)
			test.server.recover()
			w.Rocmup("install", trialVersion).OK()
			wantBulkInstalled(w)
		})
	}
}

// These cases mostly wait, so they all run at once, however few the cores.
func TestNetworkWaitsForTheSlowButNotTheSilent(t *testing.T) {
	t.Parallel()
	var cases sync.WaitGroup
	defer cases.Wait()
	run := func(name string, test func(*testing.T)) { cases.Go(func() { t.Run(name, test) }) }

	run("slow but steady, for two minutes", func(t *testing.T) {
		server := newMoodyServer(bulkName, func(w http.ResponseWriter, _ *http.Request) {
			for piece := range slices.Chunk(bulkDeb, len(bulkDeb)/121) {
				time.Sleep(time.Second)
				_, _ = w.Write(piece)
				w.(http.Flusher).Flush()
			}
		})
		w := worldBehind(t, server)
		w.Rocmup("install", trialVersion).OK().Says("downloading ", " kB of ").Omits("\r", "\x1b")
		wantBulkInstalled(w)
		if got := server.asked(); len(got) != 1 {
			t.Errorf("the transfer was cut and resumed: %q", got)
		}
	})
	run("a stall is resumed", func(t *testing.T) {
		server := newMoodyServer(bulkName, moodStalls, nil)
		w := worldBehind(t, server)
		w.Rocmup("install", trialVersion).OK().Says("stalled")
		if got := server.asked(); !slices.Equal(got, []string{"", "bytes=1000-"}) {
			t.Errorf("asked for %q", got)
		}
	})
	run("a server that never answers", func(t *testing.T) {
		w := worldBehind(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
		w.Rocmup("install", trialVersion).Exits(1).Says("no answer for 10s")
		wantNothingInstalled(w)
	})
	run("503 for good", func(t *testing.T) {
		w := worldBehind(t, newMoodyServer(bulkName, moodStatus(503, "")))
		w.Rocmup("install", trialVersion).Exits(1).Says("503 Service Unavailable (tried 6 times)")
		wantNothingInstalled(w)
	})
	run("Retry-After is honoured", func(t *testing.T) {
		w := worldBehind(t, newMoodyServer(bulkName, moodStatus(429, "3"), nil))
		w.Rocmup("install", trialVersion).OK().Says("trying again in 3s")
	})
}

func TestNetworkVersionRebuiltWithNewContents(t *testing.T) {
	t.Parallel()
	first := worldServing(t, releaseNeeding(fakerepo.Package{Name: "bulk", Files: []fakerepo.Entry{fakerepo.File(trialRoot+"share/bulk", "first build")}}))
	first.Rocmup("pin", trialVersion).OK()
	first.Rocmup("sync").OK()

	// The cache is shared, and the package's name, version and URL are the same.
	second := worldServing(t, releaseNeeding(bulkPackage))
	second.Env["ROCMUP_CACHE"], second.WorkDir = filepath.Join(first.Home, "cache"), first.Dir
	second.Rocmup("sync", "--locked").Exits(1).Says("bulk")
	wantNothingInstalled(second)
	second.Rocmup("install", trialVersion).OK()
	wantBulkInstalled(second)
}

func TestNetworkCacheThatIsDamagedOrReadOnly(t *testing.T) {
	t.Parallel()
	server := newMoodyServer(bulkName, nil)
	owner := worldBehind(t, server)
	owner.Rocmup("install", trialVersion, "--profile", "runtime").OK()
	cache := filepath.Join(owner.Home, "cache")
	owner.Write(filepath.Join(cache, "v1", "sha256", fakerepo.SHA256(bulkDeb)), strings.Repeat("x", len(bulkDeb)))
	owner.Exec("chmod", "-R", "a-w", cache).OK()
	t.Cleanup(func() { owner.Exec("chmod", "-R", "u+w", cache).OK() })

	guest := worldBehind(t, server)
	guest.Env["ROCMUP_CACHE"] = cache
	guest.DropRoot()
	guest.Rocmup("install", trialVersion, "--profile", "runtime", "--offline").Exits(1).Says(bulkName, "offline")
	guest.Rocmup("install", trialVersion, "--profile", "runtime").OK()
	wantBulkInstalled(guest)
	if own, _ := os.ReadDir(filepath.Join(guest.Home, "cache", "v1", "sha256")); len(own) != 1 {
		t.Errorf("the guest downloaded %v, want only the damaged package", own)
	}
}
