package host

import (
	"slices"
	"strconv"
	"strings"
)

// User is the process's identity. It holds no names, so recordings can store it.
type User struct {
	Known bool `json:"known"`
	UID   int  `json:"uid"`
	// Groups are those that the process has.
	Groups []int `json:"groups,omitempty"`
	// Granted are those that /etc/group gives the user at the next login.
	Granted []int `json:"granted,omitempty"`
	// Mapped says that ids are mapped by a user namespace, as in a rootless container.
	Mapped bool `json:"mapped,omitempty"`
}

// UserNames lists the names that the user may have, which a recording must hide.
func (m *Machine) UserNames() (names []string) {
	for _, account := range parseAccounts(m.Value("/etc/passwd")) {
		if user := m.User(); user.Known && account.id == user.UID {
			names = append(names, account.name)
		}
	}
	return names
}

func (d directory) User() User {
	user := parseStatus(d.text("/proc/self/status"))
	if !user.Known {
		return user
	}
	return d.withGrants(user)
}

func parseStatus(status string) (user User) {
	for line := range strings.Lines(status) {
		key, rest, _ := strings.Cut(line, ":")
		var ids []int
		for _, field := range strings.Fields(rest) {
			if id, err := strconv.Atoi(field); err == nil {
				ids = append(ids, id)
			}
		}
		if len(ids) == 0 {
			continue
		}
		// Of the four ids, the last is the one that files are checked against.
		switch key {
		case "Uid":
			user.Known, user.UID = true, ids[len(ids)-1]
		case "Gid":
			user.Groups = append(user.Groups, ids[len(ids)-1])
		case "Groups":
			user.Groups = append(user.Groups, ids...)
		}
	}
	return user
}

func (d directory) withGrants(user User) User {
	names := d.userNames(user.UID)
	for _, group := range parseAccounts(d.text("/etc/group")) {
		if slices.ContainsFunc(group.members, func(member string) bool { return slices.Contains(names, member) }) {
			user.Granted = append(user.Granted, group.id)
		}
	}
	for _, path := range []string{"/proc/self/gid_map", "/proc/self/uid_map"} {
		if ranges := strings.Fields(d.text(path)); len(ranges) > 0 &&
			!slices.Equal(ranges, []string{"0", "0", "4294967295"}) {
			user.Mapped = true
		}
	}
	return user
}

// userNames falls back on the variables, because /etc/passwd lacks the users of LDAP.
func (d directory) userNames(uid int) (names []string) {
	for _, account := range parseAccounts(d.text("/etc/passwd")) {
		if account.id == uid {
			return []string{account.name}
		}
	}
	for _, entry := range d.Environ() {
		if name, value, _ := strings.Cut(entry, "="); value != "" && (name == "USER" || name == "LOGNAME") {
			names = append(names, value)
		}
	}
	return names
}

// account is a line of /etc/passwd or /etc/group.
type account struct {
	name    string
	id      int
	members []string
}

func parseAccounts(text string) (accounts []account) {
	for line := range strings.Lines(text) {
		fields := append(strings.Split(strings.TrimSpace(line), ":"), "", "", "")
		if id, err := strconv.Atoi(fields[2]); err == nil {
			members := strings.FieldsFunc(fields[3], func(r rune) bool { return r == ',' || r == ' ' })
			accounts = append(accounts, account{name: fields[0], id: id, members: members})
		}
	}
	return accounts
}
