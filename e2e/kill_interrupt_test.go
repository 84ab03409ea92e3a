package e2e

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
	"rocmup/testkit/fakerepo"
)

func TestKillOrCtrlCDuringADownloadIsResumed(t *testing.T) {
	t.Parallel()
	noise := make([]byte, 1<<20)
	rand.Read(noise)
	large := fakerepo.Package{Name: "noise",
		Files: []fakerepo.Entry{fakerepo.File("./opt/rocm-6.2.0/noise", string(noise))}}
	site := amdrepo.Tiny("6.2.0", amdrepo.Needing(large)).Site()
	half := len(noise) / 2

	for _, sent := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGKILL} {
		t.Run(sent.String(), func(t *testing.T) {
			t.Parallel()
			var resumedAt atomic.Value
			var stalled atomic.Bool
			w := testkit.NewWorld(t,
				amdrepo.ServedBy(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
					data := site[strings.TrimPrefix(request.URL.Path, "/")]
					if len(data) > half && request.Method == http.MethodGet {
						if !stalled.Swap(true) {
							response.Header().Set("Content-Length", strconv.Itoa(len(data)))
							_, _ = response.Write(data[:half])
							response.(http.Flusher).Flush()
							<-request.Context().Done()
							return
						}
						resumedAt.Store(request.Header.Get("Range"))
					}
					site.ServeHTTP(response, request)
				})))

			config := w.InHome("config.toml")
			w.Write(config, w.Read(config)+"\n[timeouts]\nstall = 3600\n")

			install := w.Command("rocmup", "install", "6.2.0")
			w.Must(testkit.StartWithDefaultSignals(install))
			awaitFileOfSize(w, w.InHome("cache/*/partial/*"), half)
			w.Must(install.Process.Signal(sent))
			// The server stays silent, and the time limit is an hour, so only the signal can end it.
			overdue := time.AfterFunc(time.Minute, func() { _ = install.Process.Kill() })
			err := install.Wait()
			if !overdue.Stop() || err == nil || resumedAt.Load() != nil {
				t.Fatalf("it went on after the signal, and ended with %v", err)
			}
			w.WantInstalled("")

			w.Do("install 6.2.0", "verify")
			w.WantNoDebris("after the second run")
			if want := fmt.Sprintf("bytes=%d-", half); resumedAt.Load() != want {
				t.Errorf("the second run asked for %q, want %q", resumedAt.Load(), want)
			}
		})
	}
}

func awaitFileOfSize(w *testkit.World, pattern string, size int) {
	w.T.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			if info, err := os.Stat(path); err == nil && info.Size() == int64(size) {
				return
			}
		}
	}
	w.T.Errorf("no %s reached %d bytes", pattern, size)
}
