package amdrepo

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"rocmup/testkit"
)

// OnDebian12 makes the world's rocmup see a Debian 12 whose only package source is DistroApt.
func OnDebian12(w *testkit.World) {
	w.T.Helper()
	source := fmt.Sprintf("deb [signed-by=%s] file://%s bookworm main\n", DistroKey.Path(w.T), DistroApt().Dir(w.T))
	w.With(testkit.Etc(map[string]string{
		"os-release":       "ID=debian\nVERSION_ID=12\nVERSION_CODENAME=bookworm\n",
		"apt/sources.list": source,
	}))
}

// OnRPMDistro makes the world's rocmup see the given files in /etc, and DistroKey in /etc/pki/rpm-gpg/KEY. In the
// files, SERVER stands for the URL of the DistroServer.
func OnRPMDistro(distro *httptest.Server, files map[string]string) testkit.Option {
	return func(w *testkit.World) {
		w.T.Helper()
		testkit.NeedNoTinfo5(w.T)
		etc := map[string]string{"pki/rpm-gpg/KEY": w.Read(DistroKey.Path(w.T))}
		for name, content := range files {
			etc[name] = strings.ReplaceAll(content, "SERVER", distro.URL)
		}
		w.With(testkit.Etc(etc))
	}
}

// DistroServer serves DistroRPM at /9/x86_64, and a metalink to it at /metalink.
func DistroServer(t testing.TB) *httptest.Server {
	t.Helper()
	dir := DistroRPM().Dir(t)
	repomd, err := os.ReadFile(filepath.Join(dir, "repodata/repomd.xml"))
	if err != nil {
		t.Fatal(err)
	}
	site := http.NewServeMux()
	site.Handle("/9/x86_64/", http.StripPrefix("/9/x86_64", http.FileServer(http.Dir(dir))))
	site.HandleFunc("/metalink", func(response http.ResponseWriter, request *http.Request) {
		fmt.Fprintf(response, `<metalink><files><file name="repomd.xml">
			<verification><hash type="sha256">%x</hash></verification>
			<resources><url>http://%s/9/%s/repodata/repomd.xml</url></resources></file></files></metalink>`,
			sha256.Sum256(repomd), request.Host, request.FormValue("arch"))
	})
	return testkit.NewServer(t, site)
}

// LocalURL serves the repository for a real package manager, and returns its URL.
func (r Repository) LocalURL(t testing.TB) string {
	t.Helper()
	return testkit.NewServer(t, Handler(t, r)).URL + strings.TrimPrefix(r.URL, "https:/")
}

// RealApt makes the world's $HOME the root of the real apt-get, with one repository and a host's usual libraries.
func RealApt(r Repository, suite string, key Key) testkit.Option {
	return func(w *testkit.World) {
		w.T.Helper()
		testkit.NeedTools(w.T, "apt-get")
		w.Write("etc/apt/sources.list",
			fmt.Sprintf("deb [arch=amd64 signed-by=%s] %s %s main\n", key.Path(w.T), r.LocalURL(w.T), suite))
		status := w.Write("status", "Package: host\nStatus: install ok installed\nVersion: 1\nArchitecture: amd64\n"+
			"Provides: libc6, libnuma1, libpci3, zlib1g, libudev1, libelf-dev, libtinfo-dev, libtinfo5, libdrm-amdgpu1\n")
		w.Env["APT_CONFIG"] = w.Write("apt.conf",
			fmt.Sprintf("Dir %q; Dir::State::status %q; APT::Sandbox::User \"\";\n", w.Dir, status))
		w.Sh(`mkdir -p var/lib/apt/lists/partial var/cache/apt/archives/partial etc/apt/preferences.d etc/apt/apt.conf.d
			apt-get update --error-on=any`).OK()
	}
}
