package recording

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"rocmup/machine/host"
)

const anonymous = "user"

// identity is what a recording must not give away.
type identity struct {
	home string
	// names are the user's and the host's.
	names []string
}

func identityOf(m *host.Machine) identity {
	who := identity{names: m.UserNames()}
	if home, _ := m.Getenv("HOME"); filepath.IsAbs(home) && filepath.Dir(home) != home {
		who.home = filepath.Clean(home)
	}
	for _, variable := range []string{"USER", "LOGNAME", "HOSTNAME"} {
		name, _ := m.Getenv(variable)
		who.names = append(who.names, name)
	}
	for _, path := range []string{"/proc/sys/kernel/hostname", "/etc/hostname"} {
		short, _, _ := strings.Cut(m.Value(path), ".")
		who.names = append(who.names, short)
	}
	who.names = slices.DeleteFunc(who.names, func(name string) bool { return name == "" || name == "root" })
	return who
}

// Anonymous returns a path as a recording of the machine would spell it.
func Anonymous(m *host.Machine, path string) string { return identityOf(m).hideIn(path) }

var (
	absolutePath = regexp.MustCompile(`(^|["\s=:,;]|\\n)/[^/\s":=,;\\][^\s":=,;\\]*`)
	// Checks depend on these paths, and a user may well be called rocm, dev or lib.
	systemPath = regexp.MustCompile(`^/(sys|proc|dev|etc|run|usr|s?bin|lib(64)?|var/lib|opt/(rocm|amdgpu)[^/]*)(/|$)`)
	plainName  = regexp.MustCompile(`^(s?bin|lib(64)?|share|include|rocm|rocmup|llvm|hip|toolchains|shims|home)$`)
)

// hideIn rewrites the paths in a text, which may be JSON.
func (who identity) hideIn(text string) string {
	if who.home != "" && !systemPath.MatchString(who.home) {
		quoted, _ := json.Marshal(who.home) // A string always has an encoding.
		home := regexp.MustCompile(`(^|["\s=:,;]|\\n)` + regexp.QuoteMeta(strings.Trim(string(quoted), `"`)) + `\b`)
		text = home.ReplaceAllString(text, "${1}/home/"+anonymous)
	}
	return absolutePath.ReplaceAllStringFunc(text, func(match string) string {
		before, path, _ := strings.Cut(match, "/")
		if systemPath.MatchString("/" + path) {
			return match
		}
		names := strings.Split(path, "/")
		for i, name := range names {
			if i == 1 && names[0] == "home" || who.isNamedIn(name) && !plainName.MatchString(name) {
				names[i] = anonymous
			}
		}
		return before + "/" + strings.Join(names, "/")
	})
}

// isNamedIn takes a short name only as a whole: it would occur in other words by chance.
func (who identity) isNamedIn(word string) bool {
	return slices.ContainsFunc(who.names, func(name string) bool {
		return word == name || len(name) > 4 && strings.Contains(word, name)
	})
}
