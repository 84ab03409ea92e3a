package home

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"rocmup/internal/toolchain"
)

// maxName leaves room in a file name for what the store adds to a toolchain's name.
const maxName = 100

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
			return unusableDir(dir, fmt.Sprintf("it contains the shell character %c, and hipcc builds shell commands without quoting", r))
		}
	}
	return nil
}

func unusableDir(dir, reason string) error {
	return fmt.Errorf("cannot use %q as rocmup's home: %s\n\trun: export ROCMUP_HOME=/a/plain/path", dir, reason)
}

// CheckName refuses what cannot be a toolchain's name. A name becomes part of
// the toolchain's prefix, of command lines and of module files.
func CheckName(name string) error {
	var reason string
	switch {
	case name == "":
		reason = "it is empty"
	case strings.EqualFold(name, toolchain.System), strings.EqualFold(name, "latest"):
		reason = "that word already has a meaning as a version"
	case len(name) > maxName:
		reason = fmt.Sprintf("it is longer than %d characters", maxName)
	case strings.ContainsFunc(name, func(r rune) bool { return !isAlphanumeric(r) && !strings.ContainsRune("._+-", r) }):
		reason = "a name is part of a path that ROCm's scripts do not quote, so it may hold only letters, digits and . _ + -"
	case !isAlphanumeric(rune(name[0])):
		reason = "it must start with a letter or a digit"
	default:
		return nil
	}
	return fmt.Errorf("cannot name a toolchain %q: %s\n\tchoose a name like my-build or 6.4-site", name, reason)
}

func isAlphanumeric(r rune) bool {
	return r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r))
}
