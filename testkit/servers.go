package testkit

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"
)

// outsideHosts are mapped to a local server in every world, so that no test can reach them.
var outsideHosts = []string{"repo.radeon.com", "repo.amd.com", "stable.repo.amd.com", "nightly.repo.amd.com",
	"download.pytorch.org", "download-r2.pytorch.org", "pypi.org"}

// NewServer starts a local web server that lasts as long as the test.
func NewServer(t testing.TB, handler http.Handler) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

// StoppedServer returns the URL of a local server that refuses connections.
func StoppedServer() string {
	server := httptest.NewServer(nil)
	server.Close()
	return server.URL
}

// ServeAMD writes a config.toml that maps https://HOST/PATH of AMD's hosts to
// /HOST/PATH of handler, and trusts the given key files.
func (w *World) ServeAMD(handler http.Handler, trustedKeys ...string) *httptest.Server {
	server := NewServer(w.T, http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		if ending := path.Ext(request.URL.Path); request.Method == http.MethodGet &&
			(ending == ".deb" || ending == ".rpm") {
			w.downloads.Add(1)
		}
		handler.ServeHTTP(response, request)
	}))
	w.MirrorAMD(server.URL, trustedKeys...)
	return server
}

// PackageDownloads counts the requests for debs and rpms that the servers of ServeAMD have had.
func (w *World) PackageDownloads() int { return int(w.downloads.Load()) }

// MirrorAMD is ServeAMD for a server, or a file URL, that is already there.
func (w *World) MirrorAMD(baseURL string, trustedKeys ...string) {
	var config strings.Builder
	config.WriteString("trusted_keys = [")
	for _, key := range trustedKeys {
		fmt.Fprintf(&config, "%q, ", key)
	}
	config.WriteString("]\n\n[mirrors]\n")
	for _, host := range outsideHosts {
		fmt.Fprintf(&config, "%q = %q\n", "https://"+host, baseURL+"/"+host)
	}
	w.Write(w.InHome("config.toml"), config.String())
}

// SiteManifest lays a manifest of format 1 over the embedded one, in place of any earlier site manifest.
// ServeAMD and MirrorAMD write a new config.toml, so apply it after them.
func SiteManifest(text string) Option {
	return func(w *World) {
		w.T.Helper()
		const setting = "manifests = [\"site.toml\"]\n"
		w.Write(w.InHome("site.toml"), "format = 1\n"+text)
		w.Write(w.InHome("config.toml"), setting+strings.TrimPrefix(w.Read(w.InHome("config.toml")), setting))
	}
}
