package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"rocmup/internal/fault"
	"rocmup/internal/fetch"

	"github.com/google/go-cmp/cmp"
)

func load(t *testing.T, dir, text string) (Config, error) {
	t.Helper()
	path := filepath.Join(dir, "config.toml")
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return Load(path, t.Errorf)
}

func TestWithoutAFileTheDefaultsHold(t *testing.T) {
	got, err := Load(filepath.Join(t.TempDir(), "config.toml"), t.Errorf)
	if err != nil || !cmp.Equal(got, Config{LibraryPath: true}) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestPathsBecomeAbsolute(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("HOME", "/home/u")
	got, err := load(t, dir, "\ufefflibrary_path = False # wheels\r\n"+
		"trusted_keys = ['k.asc', '/etc/k.asc', '~/k.asc']\r\nmanifests = site.toml\r\n\r\n"+
		"[mirrors]\r\n\"https://a.example\" = http://m.example/a\r\n\"https://b.example\" = \"/mnt/usb disk\"\r\n")
	want := Config{
		TrustedKeys: []string{dir + "/k.asc", "/etc/k.asc", "/home/u/k.asc"},
		Manifests:   []string{dir + "/site.toml"},
		Mirrors: map[string]string{"https://a.example": "http://m.example/a",
			"https://b.example": "file:///mnt/usb%20disk"},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestTimeoutsAreLengthsOfTimeOrSeconds(t *testing.T) {
	got, err := load(t, t.TempDir(), "[timeouts]\nconnect = 30\nstall = '1m 30s'\nretry = 10M\n")
	want := fetch.Timeouts{Connect: fetch.Duration(30 * time.Second), Stall: fetch.Duration(90 * time.Second), Retry: fetch.Duration(10 * time.Minute)}
	if err != nil || got.Timeouts != want {
		t.Errorf("got %+v, %v", got.Timeouts, err)
	}
}

func TestMistakesNameTheirLineAndNoPassword(t *testing.T) {
	for text, want := range map[string]string{
		"\nlibary_path = true":                                        `config.toml:2: unknown key "libary_path"; did you mean "library_path"?`,
		"[timeouts]\nretry = soon":                                    `config.toml:2: "soon" is not a length of time`,
		"[timeouts]\nstall = 0":                                       `config.toml:2: "0" is not a length of time`,
		"[timeouts]\nmanifests = a":                                   `config.toml:2: "manifests" is under [timeouts]`,
		"[mirrors]\n\nlibrary_path = false":                           `config.toml:3: "library_path" is under [mirrors]`,
		"[mirrors]\n'repo.example' = 'http://m.example'":              "config.toml:2: a key under [mirrors] is the start of a URL",
		"[mirrors]\n'https://a.example' = 'ftp://u:secret@m.example'": "config.toml:2: a mirror is a URL",
	} {
		_, err := load(t, t.TempDir(), text)
		if err == nil || !strings.Contains(fault.Text(err), want) || strings.Contains(fault.Text(err), "secret") {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}
