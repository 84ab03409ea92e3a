package recording

import (
	"strings"
	"testing"
)

func FuzzRecording(f *testing.F) {
	f.Add(`{"format": 1, "files": {"/a/b": {"text": "x"}, "/a": {"errno": 1}, "..": null, "/dev/kfd": {"device": {}}, "/lib/libc.so.6": {"elf": {}}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		m, err := readRecording(strings.NewReader(text))
		if err != nil {
			return
		}
		m.GPUs()
		m.Driver()
		m.HasLibrary("libc.so.6")
		if !m.IsDir("/") {
			t.Error("it has no root")
		}
	})
}

func TestNamesGoButTheWordsThatChecksNeedStay(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"bob", "/data/Bobs-models:/opt/mybob/libbob.so", "/data/users-models:/opt/myuser/libuser.so"},
		{"tim", "/tim/libhsa-runtime64.so.1 optimal", "/user/libhsa-runtime64.so.1 optimal"},
		{"ian", "debian ian2", "debian user2"},
		{"al", "/al/local/alpha", "/user/local/alpha"},
		{"rocm", "/home/rocm/rocm-6.2 /opt/rocm", "/home/user/rocm-6.2 /opt/rocm"},
	} {
		m, err := readRecording(strings.NewReader(`{"format": 1, "files": {}, "environ": ["USER=` + c.name + `"]}`))
		if err != nil {
			t.Fatal(err)
		}
		if got := Anonymous(m, c.text); got != c.want {
			t.Errorf("for %s, got %s, want %s", c.name, got, c.want)
		}
	}
}
