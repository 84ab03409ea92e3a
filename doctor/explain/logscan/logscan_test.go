package logscan

import (
	"fmt"
	"strings"
	"testing"
	"unicode"
)

var patterns = []string{`(lib\w+\.so): cannot open`, `no (?:AMD ?)?GPUs? (?:was )?found|no kernel \w+ is|nothing\d`, `^False$`}

func TestAMessageIsFoundAnywhereInALongLog(t *testing.T) {
	s, err := New(patterns)
	if err != nil {
		t.Fatal(err)
	}
	noise := strings.Repeat("libok.so: loaded, and no GPU was lost\n", 20000)
	got := s.Scan(noise + "\x1b[31mliba.so:\x1b[0m CANNOT\r\n> open\n" + noise + "False")
	if want := "[[[liba.so: CANNOT open liba.so]] [] []]"; fmt.Sprint(got) != want {
		t.Errorf("got %q", got)
	}
	if _, err := New([]string{`long enough|\d+`}); err == nil {
		t.Error("a pattern that would be missed is accepted")
	}
}

// FuzzScan compares the scanner with the plain regular expressions.
func FuzzScan(f *testing.F) {
	for _, seed := range []string{"No AMDGPU found", "x no kernel image is", "false", "libx.so: cannot\topen", "NOTHING4"} {
		f.Add(seed)
	}
	s, _ := New(patterns)
	f.Fuzz(func(t *testing.T, log string) {
		if len(log) > reach/2 || strings.ContainsFunc(log, func(r rune) bool { return r > unicode.MaxASCII }) {
			return
		}
		for i, got := range s.Scan(log) {
			if want := s.patterns[i].FindAllStringSubmatch(string(normalise(log)), -1); fmt.Sprint(got) != fmt.Sprint(want) {
				t.Errorf("%s finds %q, want %q", patterns[i], got, want)
			}
		}
	})
}
