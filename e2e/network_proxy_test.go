package e2e

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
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
