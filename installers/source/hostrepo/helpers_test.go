package hostrepo

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"rocmup/installers/source/repo"
	"rocmup/internal/fetch"
	"rocmup/internal/progress"
	"rocmup/internal/signature"
	"rocmup/machine/host"
	"rocmup/manifest"
	"rocmup/testkit"
	"rocmup/testkit/fakerepo"
)

var known = sync.OnceValues(func() (*manifest.Manifest, error) { return manifest.Load() })

// testHost is a machine in a directory, and what rocmup makes of its repositories.
type testHost struct {
	*Repositories
	t    *testing.T
	root string
	said strings.Builder
}

func newHost(t *testing.T, files map[string]string) *testHost {
	t.Helper()
	h := &testHost{t: t, root: t.TempDir()}
	site := fakerepo.Site{}
	for name, text := range files {
		site[name] = []byte(text)
	}
	must(t, site.WriteUnder(h.root))
	h.reopen(fetch.Options{})
	return h
}

// reopen starts a new run with an empty cache.
func (h *testHost) reopen(options fetch.Options) {
	machine, err := host.Open(h.root)
	must(h.t, err)
	data, err := known()
	must(h.t, err)
	options.Cache, options.Access = h.t.TempDir(), Access(machine)
	client := fetch.New(options)
	h.t.Cleanup(client.Close)
	h.Repositories = New(Options{
		Machine: machine, Manifest: data, Client: client, Progress: progress.New(&h.said, os.Getenv),
		TrustedKeys: func() (signature.Keyring, error) { return signature.Keyring{}, nil },
	})
}

// find returns what the first group that has a name or provides it offers, and the failures up to that group.
func (h *testHost) find(name string) (found []*repo.Package, failure error) {
	h.t.Helper()
	for group := range h.Dependencies(h.t.Context()) {
		if failure == nil {
			failure = group.Failure
		}
		for _, look := range []func(string) ([]*repo.Package, error){group.Index.Named, group.Index.Providing} {
			found, err := look(name)
			if must(h.t, err); len(found) > 0 {
				return found, failure
			}
		}
	}
	return nil, failure
}

// want checks the packages that find gives, as "name=version ...", and that no source failed.
func (h *testHost) want(name, want string) {
	h.t.Helper()
	found, failure := h.find(name)
	var got []string
	for _, p := range found {
		got = append(got, p.Name+"="+p.Version)
	}
	if slices.Sort(got); strings.Join(got, " ") != want || failure != nil {
		h.t.Errorf("%s: got %q and the failure %v, want %q", name, got, failure, want)
	}
}

// download gets the package called a.
func (h *testHost) download() {
	h.t.Helper()
	found, failure := h.find("a")
	if len(found) == 0 {
		h.t.Fatalf("found no package: %v\n%s", failure, &h.said)
	}
	_, err := h.options.Client.Get(h.t.Context(), fetch.File{URL: found[0].URL, SHA256: found[0].SHA256})
	must(h.t, err)
}

// run runs a real package manager in the machine's directory, with none of this machine's variables.
func (h *testHost) run(env []string, program string, args ...string) (output string, ok bool) {
	h.t.Helper()
	testkit.NeedTools(h.t, program)
	command := exec.Command(program, args...)
	command.Dir = h.root
	command.Env = slices.Concat(env, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + h.root, "LC_ALL=C"})
	text, err := command.CombinedOutput()
	return string(text), err == nil
}

// apt runs the real apt-get on the machine's sources.
func (h *testHost) apt(args ...string) (output string, ok bool) {
	h.t.Helper()
	for _, dir := range []string{"var/lib/apt/lists/partial", "var/cache/apt/archives/partial", "var/lib/dpkg"} {
		must(h.t, os.MkdirAll(filepath.Join(h.root, dir), 0o755))
	}
	config := filepath.Join(h.root, "apt.conf")
	must(h.t, os.WriteFile(config, []byte(`Dir "`+h.root+`"; Dir::State::status "/dev/null"; APT::Architecture "amd64";
		APT::Sandbox::User "root"; Acquire::Retries "0"; Acquire::Languages "none"; Debug::NoLocking "true";`), 0o644))
	env := []string{"APT_CONFIG=" + config}
	if output, ok := h.run(env, "apt-get", "update"); !ok {
		return output, false
	}
	return h.run(env, "apt-get", args...)
}

// dnf runs the real dnf on the machine's repositories.
func (h *testHost) dnf(args ...string) (output string, ok bool) {
	h.t.Helper()
	return h.run(nil, "dnf", append([]string{
		"--installroot", h.root, "--config", h.root + "/etc/dnf/dnf.conf", "--releasever", "9", "--noplugins",
		"--setopt", "reposdir=" + h.root + "/etc/yum.repos.d", "--setopt", "retries=1",
	}, args...)...)
}

// recording serves a site, and returns a function that lists the paths that were asked for.
func recording(t *testing.T, site http.Handler) (url string, asked func() string) {
	var mu sync.Mutex
	var paths []string
	server := testkit.NewServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		paths = append(paths, r.URL.Path)
		mu.Unlock()
		site.ServeHTTP(w, r)
	}))
	return server.URL, func() string {
		mu.Lock()
		defer mu.Unlock()
		return strings.Join(paths, "\n")
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
