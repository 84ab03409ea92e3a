package aptconf

import (
	"cmp"
	"net/url"
	"strings"

	"rocmup/machine/host"
)

// Logins are the entries of auth.conf, in apt's order.
type Logins []login

type login struct{ machine, user, password string }

// ReadLogins reads those of auth.conf and auth.conf.d that the user may read.
func ReadLogins(m *host.Machine) (logins Logins) {
	for _, file := range append([]string{"/etc/apt/auth.conf"}, m.Glob("/etc/apt/auth.conf.d/*")...) {
		if !isConfigFile(file) {
			continue
		}
		var current *login
		for words := strings.Fields(m.Value(file)); len(words) > 1; words = words[1:] {
			switch keyword, value := words[0], words[1]; {
			case keyword == "machine":
				logins = append(logins, login{machine: value})
				current = &logins[len(logins)-1]
			case keyword == "login" && current != nil:
				current.user = value
			case keyword == "password" && current != nil:
				current.password = value
			default:
				continue
			}
			words = words[1:]
		}
	}
	return logins
}

// For returns the first login that matches a URL, or nil. As in apt, an entry without a scheme is for https only.
func (l Logins) For(address *url.URL) *url.Userinfo {
	for _, entry := range l {
		scheme, place, hasScheme := strings.Cut(entry.machine, "://")
		if !hasScheme {
			scheme, place = "https", entry.machine
		}
		matches := place == address.Host || place == address.Hostname()
		if strings.Contains(place, "/") {
			matches = strings.HasPrefix(address.Host+cmp.Or(address.Path, "/"), place)
		}
		if matches && scheme == address.Scheme {
			return url.UserPassword(entry.user, entry.password)
		}
	}
	return nil
}
