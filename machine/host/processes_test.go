package host

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestProcessesUsing(t *testing.T) {
	root := t.TempDir()
	for path, content := range map[string]string{
		"10/comm":    "trainer\n",
		"10/maps":    "7f00-7f10 r-xp 0 fe:00 12  /h/trees/a/lib/x.so (deleted)\n7f10-7f20 r--p 0 fe:00 13  /usr/lib/libc.so.6\n",
		"10/environ": "PATH=/h/toolchains/6.4/bin:/bin\x00ROCM_PATH=/h/toolchains/6.4\x00",
		"9/exe":      "-> /h/trees/b/bin/x",
		"11/cwd":     "-> /h/trees/c",
		"12/fd/7":    "-> /h/trees/d/share/kernel.dat",
		"13/cmdline": "perl\x00/h/toolchains/e/bin/hipcc\x00",
		"15/cmdline": "sh\x00-c\x00du /h/toolchains/e; rocmup gc\x00",
		"14/environ": "A=/h/trees\x00B=/h/trees/\x00C=/h/trees2/a\x00D=/other/h/trees/a\x00",
		"self/exe":   "-> /h/trees/f/bin/x",
	} {
		path = filepath.Join(root, "proc", path)
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			err = errors.Join(err, os.Symlink(target, path))
		} else {
			err = errors.Join(err, os.WriteFile(path, []byte(content), 0o644))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	machine, err := Open(root)
	if err != nil {
		t.Fatal(err)
	}
	want := []Process{
		{PID: 9, Uses: []string{"/h/trees/b"}},
		{PID: 10, Command: "trainer", Uses: []string{"/h/toolchains/6.4", "/h/trees/a"}},
		{PID: 11, Uses: []string{"/h/trees/c"}},
		{PID: 12, Uses: []string{"/h/trees/d"}},
		{PID: 13, Uses: []string{"/h/toolchains/e"}},
		// A longer path may be this home seen from outside a chroot.
		{PID: 14, Uses: []string{"/h/trees/a"}},
	}
	if diff := cmp.Diff(want, machine.ProcessesUsing("/h/trees", "/h/toolchains")); diff != "" {
		t.Error(diff)
	}
}

func FuzzEntriesNamed(f *testing.F) {
	f.Add("PATH=/h/trees/a/bin:/h/trees/b\x00/h/trees/")
	f.Fuzz(func(t *testing.T, text string) {
		for _, path := range entriesNamed([]byte(text), []string{"/h/trees"}) {
			if entry := strings.TrimPrefix(path, "/h/trees/"); entry == "" || strings.Contains(entry, "/") ||
				!strings.Contains(text, path) {
				t.Errorf("found %q in %q", path, text)
			}
		}
	})
}
