package home

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"rocmup/internal/fault"
)

// CheckDir refuses a home whose path ROCm cannot work under.
func CheckDir(dir string) error {
	for _, r := range dir {
		switch {
		case unicode.IsSpace(r):
			return unusableDir(dir, "it contains white space, and hipcc builds shell commands without quoting")
		case r == utf8.RuneError || unicode.IsControl(r):
			return unusableDir(dir, "it contains a character that is not text")
		case r == ':':
			return unusableDir(dir, "it contains ':', which separates the entries of PATH and LD_LIBRARY_PATH")
		case r == ',':
			return unusableDir(dir, "it contains ',', at which the compiler splits the linker's arguments")
		case strings.ContainsRune("\"'`\\$&|;<>()[]{}*?!#", r):
			return unusableDir(dir, fmt.Sprintf("it contains the shell character %c, "+
				"and hipcc builds shell commands without quoting", r))
		}
	}
	return nil
}

func unusableDir(dir, reason string) error {
	return fault.Errorf("cannot use %q as rocmup's home: %s", dir, reason).Next("run: export ROCMUP_HOME=/a/plain/path")
}
