package host

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Service is what a systemd unit gives its processes.
type Service struct {
	// Name is empty if the machine has no such unit.
	Name    string
	Environ []string

	// asRoot is also set where the user's groups cannot be known.
	asRoot bool
	// groups are those that it gets, and listed all that /etc/group has.
	groups, listed []int
}

var assignment = regexp.MustCompile(`"([^"]*)"|'([^']*)'|(\w+=(?:"[^"]*"|'[^']*'|\S*))`)

// Assignments splits the value of Environment=, or a line of an environment file, into NAME=value.
func Assignments(text string) (environ []string) {
	for _, match := range assignment.FindAllStringSubmatch(text, -1) {
		if name, value, ok := strings.Cut(match[1]+match[2]+match[3], "="); ok {
			environ = append(environ, name+"="+strings.Trim(value, `"'`))
		}
	}
	return environ
}

// Service reads a system unit and its drop-ins.
func (m *Machine) Service(name string) (s Service) {
	var files []string
	dropIns := map[string]string{}
	for _, dir := range []string{"/lib/systemd/system", "/usr/lib/systemd/system", "/etc/systemd/system"} {
		if unit := dir + "/" + name + ".service"; m.Exists(unit) {
			files, s.Name = []string{unit}, name
		}
		for _, path := range m.Find(dir+"/"+name+".service.d", "*.conf") {
			dropIns[filepath.Base(path)] = path
		}
	}
	if s.Name == "" {
		return s
	}
	for _, base := range slices.Sorted(maps.Keys(dropIns)) {
		files = append(files, dropIns[base])
	}
	settings := map[string][]string{}
	for _, path := range files {
		for line := range strings.Lines(m.Value(path)) {
			key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
			// An empty value clears what came before.
			if settings[key] = append(settings[key], value); value == "" {
				delete(settings, key)
			}
		}
	}
	s.Environ = m.unitEnviron(settings)
	user := ""
	if users := settings["User"]; users != nil {
		user = users[len(users)-1]
	}
	s.asRoot = user == "" || user == "root" || user == "0"
	named := strings.Fields(strings.Join(slices.Concat(settings["Group"], settings["SupplementaryGroups"]), " "))
	for _, group := range parseAccounts(m.Value("/etc/group")) {
		s.listed = append(s.listed, group.id)
		if slices.Contains(group.members, user) || slices.Contains(named, group.name) ||
			slices.Contains(named, strconv.Itoa(group.id)) {
			s.groups = append(s.groups, group.id)
		}
	}
	return s
}

func (m *Machine) unitEnviron(settings map[string][]string) []string {
	environ := Assignments(strings.Join(settings["Environment"], " "))
	for _, path := range settings["EnvironmentFile"] {
		for line := range strings.Lines(m.Value(strings.TrimPrefix(path, "-"))) {
			if !strings.HasPrefix(strings.TrimSpace(line), "#") {
				environ = append(environ, Assignments(line)...)
			}
		}
	}
	unset := strings.Fields(strings.Join(settings["UnsetEnvironment"], " "))
	return slices.DeleteFunc(environ, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(unset, name)
	})
}

// Denied reports whether the service certainly cannot open a device. A group from LDAP leaves that unknown.
func (s Service) Denied(device Device) bool {
	return !s.asRoot && slices.Contains(s.listed, device.GID) && !device.admits(User{UID: -1, Groups: s.groups})
}
