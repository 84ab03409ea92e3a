package flaky

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"rocmup/testkit"
)

// NewPrivateServer starts an https server whose certificate only caFile signs.
func NewPrivateServer(w *testkit.World, handler http.Handler) (server *httptest.Server, caFile string) {
	server = httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog, server.TLS = log.New(io.Discard, "", 0), &tls.Config{}
	server.StartTLS()
	w.T.Cleanup(server.Close)
	return server, w.Write("ca.pem",
		string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
}

// NewProxy starts a proxy for the user me with the password hunter2. It connects to one server, whatever is asked.
func NewProxy(t *testing.T, to *httptest.Server) (address string) {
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
