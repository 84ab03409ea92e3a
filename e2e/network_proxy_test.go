package e2e

import (
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
	"rocmup/testkit/fakerepo"
	"rocmup/testkit/flaky"
)

// The name in httptest's certificate. The proxy connects to the test's own server whatever it is asked for.
const proxiedMirror = "https://example.com"

func TestNetworkThroughAProxyWithAPrivateCA(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t)
	server, caFile := flaky.NewPrivateServer(w, flaky.Release.Site())
	proxy := flaky.NewProxy(t, server)
	w.MirrorAMD(proxiedMirror, amdrepo.TinyKey.Path(t))
	delete(w.Env, "no_proxy")

	w.Env["https_proxy"] = "http://me:hunter3@" + proxy
	w.Rocmup("install", "6.4.4").Exits(1).Says("407", proxy, "https_proxy").Omits("hunter")
	w.Env["https_proxy"] = "http://me:hunter2@" + proxy
	w.Rocmup("install", "6.4.4").Exits(1).Says("certificate", "SSL_CERT_FILE").Omits("hunter")
	w.Env["SSL_CERT_FILE"] = caFile
	w.Rocmup("install", "6.4.4").OK().Omits("hunter")
	flaky.WantBulkInstalled(w)
}

func TestNetworkRedirectFromHTTPSToHTTPIsRefused(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t)
	plain := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter,
		*http.Request) {
		t.Error("the redirect was followed")
	}))
	defer plain.Close()
	secure, caFile := flaky.NewPrivateServer(w,
		flaky.New(flaky.BulkName, http.RedirectHandler(plain.URL, http.StatusFound).ServeHTTP))
	w.Env["SSL_CERT_FILE"] = caFile
	w.MirrorAMD(secure.URL, amdrepo.TinyKey.Path(t))
	w.Rocmup("install", "6.4.4").Exits(1).Says("redirect from https to http", flaky.BulkName)
	w.WantNothingInstalled()
}

func TestNetworkPasswordIsUsedButNeverShownOrStored(t *testing.T) {
	t.Parallel()
	w, moody := testkit.NewWorld(t), flaky.New(flaky.BulkName, flaky.Status(404, ""), flaky.Status(503, "1"), nil)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "hunter2" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		moody.ServeHTTP(w, r)
	}))
	defer server.Close()
	as := func(user string) string { return strings.Replace(server.URL, "://", "://"+user+"@", 1) }

	for _, wrong := range []string{"me:hunter3", "hunter3", "me:hunter/3", "me:12/hunter", "me:hunter#3", "me:hunter%3"} {
		w.MirrorAMD(as(wrong), amdrepo.TinyKey.Path(t))
		w.Rocmup("install", "6.4.4").Exits(1).Omits("hunter")
		w.MirrorAMD(server.URL, amdrepo.TinyKey.Path(t))
		w.Rocmup("install", "6.4.4", "--mirror", as(wrong)).Exits(1).Omits("hunter")
	}
	w.MirrorAMD(as("me:hunter2"), amdrepo.TinyKey.Path(t))
	w.Rocmup("install", "6.4.4").Exits(1).Says("404").Omits("hunter")
	for _, args := range []string{"install 6.4.4 --dry-run", "install 6.4.4 --dry-run --json", "install 6.4.4",
		"info 6.4.4", "info 6.4.4 --json", "pin 6.4.4", "sync", "history", "mirror usb 6.4.4"} {
		w.Rocmup(strings.Fields(args)...).OK().Omits("hunter")
	}
	if found := w.Exec("grep", "-rl", "hunter", w.Dir).Stdout; found != w.Home+"/config.toml\n" {
		t.Errorf("the password is stored in:\n%s", found)
	}
}

// One server is both the source and the proxy, and notes the proxy's login. The source is at 0.0.0.0, since a loopback
// address never goes through a proxy.
func TestProxiesAreChosenAsByApt(t *testing.T) {
	t.Parallel()
	testkit.NeedTools(t, "apt-get")
	site := fakerepo.Apt{Suite: "bookworm", Packages: []fakerepo.Package{{Name: "libquux7"}}}.Site()
	for name, c := range map[string]struct{ settings, variable, want string }{
		"a domain and odd characters": {settings: `Acquire::http::Proxy "http://CORP\bob:a#b^c@PROXY/";`, want: `CORP\bob:a#b^c`},
		"the same in the variable":    {variable: `http://CORP\bob:a#b^c%@PROXY`, want: `CORP\bob:a#b^c%`},
		"percent-encoded":             {variable: "http://CORP%5Cbob:p%40ss@PROXY", want: `CORP\bob:p@ss`},
		"before the variable": {settings: `Acquire::http::Proxy "http://conf:x@PROXY";`, variable: "http://env:x@PROXY",
			want: "conf:x"},
		"the host's own": {want: "host:x",
			settings: `Acquire::http { Proxy "http://all:x@PROXY"; Proxy::0.0.0.0 "http://host:x@PROXY"; };`},
		"the host's DIRECT": {settings: `Acquire::http::Proxy::0.0.0.0 "DIRECT";`, variable: "http://env:x@PROXY"},
		"detected":          {settings: `Acquire::http::Proxy-Auto-Detect "HOME/detect";`, want: "detected:x"},
		"included":          {settings: `#include "HOME/more.conf";`, variable: "http://env:x@PROXY", want: "included:x"},
		"cleared": {settings: "#include \"HOME/more.conf\";\n#clear Acquire::http::Proxy;", variable: "http://env:x@PROXY",
			want: "env:x"},
	} {
		t.Run(name, func(t *testing.T) {
			var logins sync.Map
			proxy := testkit.NewServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				login, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(r.Header.Get("Proxy-Authorization"), "Basic "))
				logins.Store(string(login), true)
				site.ServeHTTP(w, r)
			}))
			w := testkit.NewWorld(t, amdrepo.Serving(amdrepo.Tiny("6.4.4",
				amdrepo.Change("comgr", func(p *fakerepo.Package) { p.Depends = "libquux7" }))))
			fill := strings.NewReplacer("PROXY", proxy.Listener.Addr().String(), "HOME", w.Dir).Replace
			w.Write("detect", fill("#!/bin/sh\necho http://detected:x@PROXY\n"))
			w.Write("more.conf", fill(`Acquire::http::Proxy "http://included:x@PROXY";`))
			w.Write("apt/etc/apt/sources.list",
				"deb [trusted=yes] "+strings.Replace(proxy.URL, "127.0.0.1", "0.0.0.0", 1)+" bookworm main\n")
			w.Sh("chmod +x detect; mkdir -p apt/var/lib/apt/lists/partial apt/var/cache/apt/archives/partial").OK()
			w.Env["APT_CONFIG"] = w.Write("apt.conf", fill(`Dir "HOME/apt"; Dir::State::status "/dev/null";
				APT::Sandbox::User "root"; Acquire::Languages "none";`+"\n"+c.settings+"\n"))
			w.Env["http_proxy"], w.Env["no_proxy"] = fill(c.variable), ""
			for _, command := range []string{"apt-get update", "rocmup install 6.4.4 --from jammy --dry-run"} {
				logins.Clear()
				w.Sh(command).OK()
				var got []string
				logins.Range(func(login, _ any) bool { got = append(got, login.(string)); return true })
				if !slices.Equal(got, []string{c.want}) {
					t.Errorf("%s logged in as %q, want %q", command, got, c.want)
				}
			}
		})
	}
}

func TestLoginsStayPrivateInASharedHome(t *testing.T) {
	t.Parallel()
	server := testkit.NewServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "hunter2" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		flaky.Release.Site().ServeHTTP(w, r)
	}))
	owner := testkit.NewWorld(t, testkit.HomeInMemory)
	owner.MirrorAMD(server.URL, amdrepo.TinyKey.Path(t))
	owner.Line("install 6.4.4").Exits(1).Says("401", "~/.netrc")
	owner.Sh("umask 077; echo machine 127.0.0.1 login me password hunter2 > .netrc").OK()
	owner.Do("install 6.4.4")

	reader := testkit.NewWorld(t, testkit.ReaderOf(owner))
	reader.Line("use 6.4.4").OK().Omits("config.toml")
	owner.Sh("chmod 600 $ROCMUP_HOME/config.toml").OK()
	reader.Line("use 6.4.4").OK().Says("default settings", "~/.netrc")
	reader.Line("doctor --json").Prints(`"findings"`)
}
