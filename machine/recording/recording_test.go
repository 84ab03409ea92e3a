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
