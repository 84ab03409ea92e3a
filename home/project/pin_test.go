package project

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"rocmup/internal/fault"
	"rocmup/rocm"
	_ "rocmup/rocm/constraint"
)

func writePinFile(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestVersionsAsPeopleTypeThem(t *testing.T) {
	for typed, want := range map[string]string{
		"2.10": "2.10", `"2.10"`: "2.10", "'2.10'": "2.10", "6.2.4": "6.2.4", "6": "6", "3.0": "3.0",
		"v6.2": "6.2", "rocm-6.2": "6.2", `"ROCm 6.2"`: "6.2", "6.2  # why": "6.2", "latest": "latest",
		">=6.2 <7": ">=6.2 <7", "5.2.3-debian": "5.2.3-debian", "My-Build": "My-Build", "system": "system",
	} {
		for name, text := range map[string]string{PinFile: "version = " + typed, VersionFile: typed} {
			dir := t.TempDir()
			writePinFile(t, dir, name, "\ufeff# pinned\r\n\r\n  "+text+" \r\n\r\n")
			if pin, _, err := Find(dir); err != nil || pin.Version != want {
				t.Errorf("%s in %s: got %q, %v; want %s", typed, name, pin.Version, err, want)
			}
		}
	}
}

func TestListsAsPeopleTypeThem(t *testing.T) {
	want := rocm.Selection{Profile: "ml", With: []rocm.Component{"rocblas", "miopen"},
		GPUs: []rocm.Target{"gfx90a"}}
	for _, text := range []string{
		"profile = 'ml'\ncomponents = ['rocblas', 'miopen']\ngpus = ['gfx90a']",
		"profile = ML\ncomponents = rocBLAS, MIOpen\ngpus = gfx90A",
		"profile = ml\ncomponents = [\n rocblas,\n miopen, rocblas,\n]\ngpus = \"gfx90a\"",
	} {
		pin, err := parse(PinFile, "version = 6\n"+text)
		if diff := cmp.Diff(want, pin.Selection); err != nil || diff != "" {
			t.Errorf("%q: %v\n%s", text, err, diff)
		}
	}
}

func TestAPinNamesNoPathAndRunsNothing(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{PinFile, "\nversion = '../../evil'", `:2: "../../evil" is a path`},
		{VersionFile, "\n/opt/rocm", `:2: "/opt/rocm" is a path`},
		{VersionFile, "..", ":1: "},
		{VersionFile, "$(id)", ":1: "},
		{VersionFile, "6.2; id", ":1: "},
		{PinFile, "version = 6\ngpus = ['gfx90a$(id)']", ":2: "},
		{PinFile, "version = 6\npath = './rocm'", `:2: unknown key "path"`},
		{PinFile, "version = 6\n[env]\nLD_PRELOAD = 'x'", `:2: unknown key "env"`},
		{PinFile, "version = 6\ncomponent = 'x'", `:2: unknown key "component"; did you mean "components"?`},
		{PinFile, "version = 6\nprofile = ml, dev", ":2: name one profile"},
		{PinFile, "profile = 'ml'", "no version is named"},
		{VersionFile, "# nothing\n", "no version is named"},
		{VersionFile, "6.2\n\n6.3\n", ":3: a second version"},
	} {
		if _, err := parse(c.name, c.text); err == nil || !strings.Contains(fault.Text(err), c.want) ||
			!strings.HasPrefix(fault.Text(err), c.name+":") {
			t.Errorf("%q: got %v, want %s", c.text, err, c.want)
		}
	}
}

func TestTheNearestPinWinsOnTheRealWayUp(t *testing.T) {
	top := t.TempDir()
	writePinFile(t, top, "a/"+PinFile, "version = 1")
	writePinFile(t, top, "a/"+VersionFile, "2")
	writePinFile(t, top, "a/b/"+VersionFile, "3")
	writePinFile(t, top, "a/b/c/file", "")
	if err := os.Symlink("a/b/c", filepath.Join(top, "link")); err != nil {
		t.Fatal(err)
	}
	for dir, want := range map[string]string{"a": "1", "a/b": "3", "a/b/c": "3", "link": "3", ".": ""} {
		if pin, found, err := Find(filepath.Join(top, dir)); err != nil || pin.Version != want || found != (want != "") {
			t.Errorf("%s: got %q, %v; want %q", dir, pin.Version, err, want)
		}
	}
}

func TestWriteKeepsCommentsKeysAndLineEnds(t *testing.T) {
	dir := t.TempDir()
	path := writePinFile(t, dir, PinFile, "# Ours.\r\nversion = 2.10 # old\r\nprofile = 'ml'\r\n")
	wanted, err := NewPin("v6.2", "", nil, []string{"GFX90a", "gfx942"})
	if err == nil {
		_, err = Write(dir, wanted)
	}
	want := "# Ours.\r\nversion = \"6.2\" # old\r\nprofile = 'ml'\r\ngpus = [\"gfx90a\", \"gfx942\"]\r\n"
	if got, _ := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestWriteLeavesAWrongFileAlone(t *testing.T) {
	dir, text := t.TempDir(), "version = 6\nprofil = 'ml'\n"
	path := writePinFile(t, dir, PinFile, text)
	_, err := Write(dir, Pin{Version: "7"})
	if got, _ := os.ReadFile(path); err == nil || string(got) != text {
		t.Errorf("got %q, %v", got, err)
	}
}

func FuzzParsePin(f *testing.F) {
	f.Add("version = 2.10\ngpus = gfx90a:xnack-, gfx906")
	f.Add("# c\nv6.2\n")
	f.Fuzz(func(t *testing.T, text string) {
		for _, name := range []string{PinFile, VersionFile} {
			if pin, err := parse(name, text); err == nil && (pin.Version == "" || strings.ContainsAny(pin.Version, "/$`;'\"")) {
				t.Errorf("%q gave the version %q", text, pin.Version)
			}
		}
	})
}
