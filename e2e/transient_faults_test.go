package e2e

import (
	"net/http"
	"path"
	"strings"
	"sync/atomic"
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
	"rocmup/testkit/fakerepo"
)

// The first InRelease is a login page and the second is out of date. Every file is behind a password and a redirect,
// and a proxy compresses it.
func TestAnInstallOutlastsSeveralFaultsAtOnce(t *testing.T) {
	t.Parallel()
	outdated := amdrepo.Tiny("6.4.4", amdrepo.Needing(fakerepo.Package{Name: "withdrawn"})).Site()
	current := amdrepo.Tiny("6.4.4").Site()
	var releases atomic.Int32
	server := testkit.NewServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name, moved := strings.CutPrefix(r.URL.Path, "/moved/")
		if _, password, _ := r.BasicAuth(); password != "hunter2" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		} else if !moved {
			http.Redirect(w, r, "http://"+r.Host+"/moved"+r.URL.EscapedPath(), http.StatusFound)
			return
		}
		content, found := current[name]
		if !found {
			http.NotFound(w, r)
			return
		}
		if path.Base(name) == "InRelease" {
			switch releases.Add(1) {
			case 1:
				content = []byte("<html><body>Please sign in</body></html>")
			case 2:
				content = outdated[name]
			}
		}
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(fakerepo.Compress(fakerepo.Gzip, content))
	}))
	w := testkit.NewWorld(t)
	w.MirrorAMD(strings.Replace(server.URL, "://", "://me:hunter2@", 1), amdrepo.TinyKey.Path(t))
	w.Line("install 6.4.4").OK().Omits("hunter2")
	w.WantInstalled("*6.4.4")
	if got := releases.Load(); got != 3 {
		t.Errorf("InRelease was asked for %d times, want 3", got)
	}
}

func TestConfigSetsTheTimeLimits(t *testing.T) {
	t.Parallel()
	silent := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	w := testkit.NewWorld(t, amdrepo.ServedBy(silent))
	config := w.InHome("config.toml")
	w.Write(config, w.Read(config)+"\n[timeouts]\nstall = 1\n")
	w.Line("install 6.4.4").Exits(1).Says("500ms", "[timeouts]")
}

func TestAdviceNamesOnlyWhatCanBeHad(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, forgetfulHost())
	w.Line("install").Exits(1).Says("404", "rocmup install 5.2.3 --from debian-12").
		Omits("rhel", "can be had")
	w.With(amdrepo.Serving(amdrepo.Tiny("6.2.4", func(apt *fakerepo.Apt) { apt.Suite, apt.MoreSuites = "focal", nil })))
	w.Line("install 6.2.4").Exits(1).Says("rocmup info 6.2.4")
	w.Line("info 6.2.4").OK().Prints("focal")
	w.Do("install 6.2.4 --from focal")

	// S3 answers 403 for a file that is not there.
	w.ServeAMD(http.HandlerFunc(func(reply http.ResponseWriter, _ *http.Request) { reply.WriteHeader(http.StatusForbidden) }))
	for _, line := range []string{"install", "install 7.14"} {
		w.Line(line).Exits(1).Says("403", "--from debian-12").Omits("rhel", "can be had")
	}
	machine := w.Sysroot("ID=debian\nVERSION_ID=12", "2.36")
	w.AddGPU(machine, "0x744c")
	w.Line("install --dry-run --sysroot " + machine).Exits(1).Omits("5.2.3")
}
