package aptconf

import (
	"strings"

	"rocmup/machine/host"
)

// Pins reports whether any of apt's preferences pins an origin whose name contains the word.
func Pins(m *host.Machine, word string) bool {
	for _, path := range append(m.Glob("/etc/apt/preferences.d/*"), "/etc/apt/preferences") {
		for line := range strings.Lines(strings.ToLower(m.Value(path))) {
			if strings.HasPrefix(line, "pin:") && strings.Contains(line, word) {
				return true
			}
		}
	}
	return false
}
