package shims

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"rocmup/internal/environ"
)

func TestProjectOf(t *testing.T) {
	dir := t.TempDir()
	for _, file := range []string{"pinned/.rocm-version", "pinned/CMakeLists.txt", "pinned/sub/Makefile", "free/CMakeLists.txt"} {
		path := filepath.Join(dir, file)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte("6.4\n"), 0o666)); err != nil {
			t.Fatal(err)
		}
	}
	for line, want := range map[string]string{
		"make -C pinned":                    "pinned",
		"/usr/bin/make -j4 -sCpinned all":   "pinned",
		"make --directory=pinned -C sub":    "pinned/sub",
		"gmake --directory pinned":          "pinned",
		"make -C free":                      ".",
		"make -C absent":                    ".",
		"make pinned -C":                    ".",
		"cmake -B free -S pinned":           "pinned",
		"cmake -DX=1 " + dir + "/pinned":    "pinned",
		"cmake -E copy_directory pinned to": ".",
		"ls -C pinned":                      ".",
	} {
		if got := ProjectOf(strings.Fields(line), dir); got != filepath.Join(dir, want) {
			t.Errorf("%s builds %s, want %s", line, got, want)
		}
	}
}

func TestOnlyAMakefilesPathsAreRedirected(t *testing.T) {
	in, a, b := twoToolchains("/home")
	shell, _ := in.Changes(nil, a, ScriptOptions{})
	v := environ.Variables(shell)
	argv := []string{a.Path("hip/bin/hipcc"), "-I" + a.Prefix, "-L" + b.Path("lib"), "dir/"}
	if got := Redirect(argv, v, b); !slices.Equal(got, argv) {
		t.Errorf("outside make, got %q", got)
	}
	v["MAKELEVEL"] = "1"
	if got := Redirect(argv, v, b); !slices.Equal(got, []string{b.Path("bin/hipcc"), "-I" + b.Prefix, argv[2], "dir/"}) {
		t.Errorf("got %q", got)
	}
}
