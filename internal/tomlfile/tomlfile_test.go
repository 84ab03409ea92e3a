package tomlfile

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"rocmup/internal/fault"

	"github.com/BurntSushi/toml"
	"github.com/google/go-cmp/cmp"
)

type sample struct {
	Format  int               `toml:"format"`
	Version string            `toml:"version"`
	Names   []string          `toml:"names"`
	Enabled bool              `toml:"enabled"`
	Mirrors map[string]string `toml:"mirrors"`
	Parts   []struct {
		Version string `toml:"version"`
	} `toml:"part"`
}

const clean = `format = 1
version = "2.10"
names = ["a", "6.20"]
enabled = true
[mirrors]
"https://a.example" = "http://b.example/x"
[[part]]
version = "3.10"
`

func inUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func decodeFile(t *testing.T, text string) (sample, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "f.toml")
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	var got sample
	err := DecodeFormat(path, 1, &got)
	return got, err
}

func TestTypedFilesReadAsTheCleanOne(t *testing.T) {
	var want sample
	if _, err := toml.Decode(clean, &want); err != nil {
		t.Fatal(err)
	}
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	for name, text := range map[string]string{
		"BOM":               "\ufeff" + clean,
		"CRLF":              with("\n", "\r\n"),
		"CR":                with("\n", "\r"),
		"UTF-16LE":          inUTF16("\ufeff"+with("\n", "\r\n"), binary.LittleEndian),
		"UTF-16BE":          inUTF16("\ufeff"+clean, binary.BigEndian),
		"UTF-16 and no BOM": inUTF16("# café\r\n"+clean, binary.LittleEndian),
		"BOM and Latin-1":   "\ufeff# caf\xe9\n" + clean,
		"Latin-1 comment":   "# caf\xe9\n" + clean,
		"DOS end mark":      clean + "\x1a",
		"no-break spaces":   with(" ", "\u00a0"),
		"no quotes": with(`"2.10"`, "2.10", `"a"`, "a", `"6.20"`, "6.20", `"3.10"`, "3.10",
			`"http://b.example/x"`, "http://b.example/x"),
		"curly quotes":  with(`"2.10"`, "“2.10”", `"a"`, "‘a’"),
		"comments":      with(`"2.10"`, "2.10 # it's \"old\"", `"a",`, "\n  a, # first\n"),
		"capitals":      with("version", "Version", "true", "True"),
		"quoted others": with("true", `"yes"`, "= 1", `= "1"`),
		"inline table":  with("[[part]]\nversion = \"3.10\"\n", "", "[mirrors]", "part = [{ version = 3.10 }]\n[mirrors]"),
	} {
		got, err := decodeFile(t, text)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestAListOfOneNeedsNoBrackets(t *testing.T) {
	got, err := decodeFile(t, "names = a")
	if err != nil || !cmp.Equal(got.Names, []string{"a"}) {
		t.Errorf("got %q, %v", got.Names, err)
	}
}

func TestMistakesNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"\r\n# c\r\nverison = 1":                         `f.toml:3: unknown key "verison"; did you mean "version"?`,
		"[[part]]\n[[part]]\nversoin = 1":                `f.toml:3: unknown key "versoin"; did you mean "version"?`,
		"names = ['''\n\n''']\n[mirror]\n":               `f.toml:4: unknown key "mirror"; did you mean "mirrors"?`,
		"\nenabled = maybe":                              `f.toml:2: "enabled" is true or false, not maybe`,
		"\nformat = one":                                 `f.toml:2: "format" is a number, not one`,
		"\nversion = [1, 2]":                             `f.toml:2: "version" takes one value, not a list`,
		"\n[version]":                                    `f.toml:2: "version" takes a value, not a table`,
		"\nmirrors = 3":                                  `f.toml:2: "mirrors" is a table`,
		"[mirrors]\na.example = 'x'":                     `f.toml:2: "a" takes a value, not a table; a key with dots in it needs quotes`,
		"version = 1\nVersion = 2":                       `f.toml:2: "Version" is also given as "version"`,
		"[[part]]\nversion = 1\n[[part]]\nversion = [2]": `f.toml:4: "version" takes one value`,
		"\nnames = " + strings.Repeat("[", 1e5):          `f.toml:2: lists and tables are nested more than 32 deep`,
		"\n" + strings.Repeat("a.", 1e5) + "a = 1":       `f.toml:2: lists and tables are nested more than 32 deep`,
		"version = 1\nversion = 2\n\nx":                  `f.toml:2: `,
		"format = 1\nversion = \"6.2\nx = 1":             `f.toml:2: `,
		"format = 1\nversion: 6.2\n":                     `f.toml:2: `,
		"format = 1\nversion =\n":                        `f.toml:2: `,
	} {
		if _, err := decodeFile(t, text); err == nil || !strings.Contains(fault.Text(err), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestANewerFormatIsRefusedHoweverItIsTyped(t *testing.T) {
	for _, text := range []string{
		"format = 2", "format = 2\nversion = 6.4.1", "version = 6.4.1\nFormat = '2'", "new = [a b]\nformat = 0x2\n[new]",
	} {
		if _, err := decodeFile(t, text); err == nil || !strings.Contains(fault.Text(err), "format 2") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestOnlySmallRegularFilesAreRead(t *testing.T) {
	large := filepath.Join(t.TempDir(), "large")
	if err := os.WriteFile(large, nil, 0o644); err != nil || os.Truncate(large, maxSize+1) != nil {
		t.Fatal("cannot make a large file")
	}
	for path, want := range map[string]string{large: "larger than", filepath.Dir(large): "not a regular file"} {
		if _, err := ReadText(path); err == nil || !strings.Contains(fault.Text(err), want) {
			t.Errorf("%s: got %v, want %s", path, err, want)
		}
	}
}

func TestSetKeepsTheRest(t *testing.T) {
	for text, want := range map[string]string{
		"":                                   "names = 1\n",
		"# top\nnames=[\n 'a', # x\n] # y\n": "# top\nnames=1 # y\n",
		"names = # none\n":                   "names = 1 # none\n",
		"# names = 2\nformat = 1":            "# names = 2\nformat = 1\nnames = 1\n",
		"format = 1\n[t]\nnames = 2\n":       "format = 1\nnames = 1\n[t]\nnames = 2\n",
	} {
		if got := Set(text, "names", "1"); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestAppendKeepsCommentsAmongTheItems(t *testing.T) {
	for text, want := range map[string]string{
		"names = [] # ]":                    "names = [1] # ]",
		"names = [a]":                       "names = [a, 1]",
		"names = [ 'a', ]":                  "names = [ 'a', 1 ]",
		"names = [\n\t'a' # x, ]\n]\nb = 2": "names = [\n\t'a', # x, ]\n\t1,\n]\nb = 2",
		"names = [\n  # 'a',\n]":            "names = [\n  # 'a',\n  1,\n]",
		"names = a, b":                      "",
		"other = []":                        "",
	} {
		if got, ok := Append(text, "names", "1"); ok != (want != "") || ok && got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

// Whatever the strict parser reads in full must mean the same after the repairs.
func FuzzDecodeText(f *testing.F) {
	f.Add(clean)
	f.Add("version = 2.10\nnames = [a, '''b''', \"c\\\"\"]\npart = [{version = 1}]")
	f.Fuzz(func(t *testing.T, text string) {
		var strict, got sample
		text = normalize(text)
		err := DecodeText("f", text, &got)
		if _, strictErr := toml.Decode(text, &strict); strictErr == nil && err == nil && !cmp.Equal(strict, got) {
			t.Errorf("%q: %s", text, cmp.Diff(strict, got))
		}
		if utf8.ValidString(text) {
			if err := DecodeText("f", Set("", "version", Quote(text)), &got); err != nil || got.Version != text {
				t.Errorf("%q came back as %q, %v", text, got.Version, err)
			}
		}
	})
}
