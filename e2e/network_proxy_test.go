package e2e

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"rocmup/internal/testkit"
)

// The name in httptest's certificate. The proxy connects to the test's own server whatever it is asked for.
const proxiedMirror = "https://example.com"

func newPrivateServer(t *testing.T, w *testkit.World, handler http.Handler) (server *httptest.Server, caFile string) {
	server = httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog, server.TLS = log.New(io.Discard, "", 0), &tls.Config{}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server, w.Write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
}

// newTunnel is a proxy for the user me with the password hunter2.
func newTunnel(t *testing.T, to *httptest.Server) (address string) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("me:hunter2")) {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		server, err := net.Dial("tcp", to.Listener.Addr().String())
		if err != nil {
			t.Error(err)
			return
		}
		defer server.Close()
		client, _, _ := w.(http.Hijacker).Hijack()
		defer client.Close()
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, server) }()
		_, _ = io.Copy(server, client)
	}))
	t.Cleanup(proxy.Close)
	return proxy.Listener.Addr().String()
}

func TestNetworkThroughAProxyWithAPrivateCA(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t)
	server, caFile := newPrivateServer(t, w, releaseNeeding(bulkPackage))
	proxy := newTunnel(t, server)
	w.MirrorAMD(proxiedMirror, releaseKeyFile(w))
	delete(w.Env, "no_proxy")

	w.Env["https_proxy"] = "http://me:hunter3@" + proxy
	w.Rocmup("install", trialVersion).Exits(1).Says("407", proxy, "https_proxy").Omits("hunter")
	w.Env["https_proxy"] = "http://me:hunter2@" + proxy
	w.Rocmup("install", trialVersion).Exits(1).Says("certificate", "SSL_CERT_FILE").Omits("hunter")
	w.Env["SSL_CERT_FILE"] = caFile
	w.Rocmup("install", trialVersion).OK().Omits("hunter")
	wantBulkInstalled(w)
}

func TestNetworkRedirectFromHTTPSToHTTPIsRefused(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t)
	plain := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer plain.Close()
	secure, caFile := newPrivateServer(t, w, newMoodyServer(bulkName, http.RedirectHandler(plain.URL, http.StatusFound).ServeHTTP))
	w.Env["SSL_CERT_FILE"] = caFile
	w.MirrorAMD(secure.URL, releaseKeyFile(w))
	w.Rocmup("install", trialVersion).Exits(1).Says("redirect from https to http", bulkName)
	wantNothingInstalled(w)
}

func TestNetworkPasswordIsUsedButNeverShownOrStored(t *testing.T) {
	t.Parallel()
	w, moody := testkit.NewWorld(t), newMoodyServer(bulkName, moodStatus(404, ""), moodStatus(503, "1"), nil)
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
		w.MirrorAMD(as(wrong), releaseKeyFile(w))
		w.Rocmup("install", trialVersion).Exits(1).Omits("hunter")
		w.MirrorAMD(server.URL, releaseKeyFile(w))
		w.Rocmup("install", trialVersion, "--mirror", as(wrong)).Exits(1).Omits("hunter")
	}
	w.MirrorAMD(as("me:hunter2"), releaseKeyFile(w))
	w.Rocmup("install", trialVersion).Exits(1).Says("404").Omits("hunter")
	for _, args := range []string{"install 6.4.4 --dry-run", "install 6.4.4 --dry-run --json", "install 6.4.4", "info 6.4.4", "info 6.4.4 --json", "pin 6.4.4", "sync", "history", "mirror usb 6.4.4"} {
		w.Rocmup(strings.Fields(args)...).OK().Omits("hunter")
	}
	if found := w.Exec("grep", "-rl", "hunter", w.Dir).Stdout; found != w.Home+"/config.toml\n" {
		t.Errorf("the password is stored in:\n%s", found)
	}
}
