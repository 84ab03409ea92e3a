package recording

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"rocmup/machine/host"
)

// scrubServices keeps of a unit, its environment files and /etc/group only what decides a service's access to the GPU.
func (r *document) scrubServices(who identity) {
	var users []string
	alias := func(name string) string {
		if who.isNamedIn(name) && name != "render" && name != "video" {
			return anonymous
		}
		return name
	}
	variables := func(text string) []string { return scrubEnviron(host.Assignments(text), nil) }
	var environmentFiles []string
	for path, file := range r.Files {
		if !strings.Contains(path, "/systemd/") {
			continue
		}
		var kept []string
		for line := range strings.Lines(file.Text + string(file.Data)) {
			switch key, value, _ := strings.Cut(strings.TrimSpace(line), "="); key {
			case "Environment":
				for _, entry := range variables(value) {
					kept = append(kept, `Environment="`+entry+`"`)
				}
			case "User", "Group":
				users, kept = append(users, value), append(kept, key+"="+alias(value))
			case "EnvironmentFile":
				environmentFiles = append(environmentFiles, filepath.Clean(strings.TrimPrefix(value, "-")))
				fallthrough
			case "SupplementaryGroups", "UnsetEnvironment":
				kept = append(kept, key+"="+value)
			}
		}
		file.Text, file.Data = strings.Join(kept, "\n"), nil
	}
	for _, path := range environmentFiles {
		if file := r.Files[path]; file != nil {
			file.Text, file.Data = strings.Join(variables(hashComment.ReplaceAllString(file.Text, "")), "\n"), nil
		}
	}
	if file := r.Files["/etc/group"]; file != nil {
		var kept []string
		for line := range strings.Lines(file.Text) {
			if fields := strings.Split(strings.TrimSpace(line), ":"); len(fields) == 4 && r.ownsDevice(fields[2]) {
				members := slices.DeleteFunc(strings.Split(fields[3], ","), func(name string) bool {
					return !slices.Contains(users, name)
				})
				for i, name := range members {
					members[i] = alias(name)
				}
				kept = append(kept, fmt.Sprintf("%s:x:%s:%s", alias(fields[0]), fields[2], strings.Join(members, ",")))
			}
		}
		file.Text, file.Data = strings.Join(kept, "\n"), nil
	}
}

var hashComment = regexp.MustCompile(`(?m)^\s*#.*`)

func (r *document) ownsDevice(gid string) bool {
	for _, file := range r.Files {
		if file.Device != nil && strconv.Itoa(file.Device.GID) == gid {
			return true
		}
	}
	return false
}
