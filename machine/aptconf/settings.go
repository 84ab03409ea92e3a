package aptconf

import (
	"cmp"
	"maps"
	"net/url"
	"path"
	"regexp"
	"strings"
	"sync"

	"rocmup/machine/host"
)

// Settings holds apt.conf's values by their full names, in lower case.
type Settings map[string]string

// ReadSettings reads apt.conf.d, then apt.conf.
func ReadSettings(m *host.Machine) Settings {
	settings := Settings{}
	for _, file := range append(m.Glob("/etc/apt/apt.conf.d/*"), "/etc/apt/apt.conf") {
		if isConfigFile(file) {
			text, _ := m.ReadFile(file) // A file that only root may read sets nothing for this user.
			maps.Copy(settings, parseSettings(string(text)))
		}
	}
	return settings
}

// isConfigFile is false for what apt ignores, such as 01proxy.disabled and 01proxy~.
func isConfigFile(file string) bool {
	ending := path.Ext(file)
	return (ending == "" || ending == ".conf") && !strings.HasSuffix(file, "~")
}

// aptToken matches a quoted string, a comment, punctuation or a word.
var aptToken = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`"[^"\n]*"|(?s:/\*.*?\*/)|//.*|#.*|[{};]|[^\s{};"]+`)
})

func parseSettings(text string) Settings {
	settings := Settings{}
	var scope, words []string
	for _, token := range aptToken().FindAllString(text, -1) {
		switch {
		case strings.HasPrefix(token, "//"), strings.HasPrefix(token, "/*"), strings.HasPrefix(token, "#"):
		case token == "{":
			scope, words = append(scope, strings.Join(words, "")+"::"), nil
		case token == ";" || token == "}":
			if len(words) == 2 {
				settings[strings.ToLower(strings.Join(scope, "")+words[0])] = words[1]
			}
			if words = nil; token == "}" && len(scope) > 0 {
				scope = scope[:len(scope)-1]
			}
		default:
			words = append(words, strings.Trim(token, `"`))
		}
	}
	return settings
}

// Apply turns off a source's checks of dates where the settings do.
func (s Settings) Apply(source Source) Source {
	source.IgnoreExpiry = source.IgnoreExpiry || isOff(s["acquire::check-valid-until"])
	source.IgnoreDate = source.IgnoreDate || isOff(s["acquire::check-date"])
	return source
}

// HTTPS returns a setting of Acquire::https, such as CaInfo, for the server of a URL.
func (s Settings) HTTPS(address *url.URL, name string) string {
	setting := func(key string) string { return s["acquire::https::"+strings.ToLower(key)] }
	return cmp.Or(setting(address.Hostname()+"::"+name), setting(name))
}

// Proxy returns the proxy that apt would take for a URL: nil for a direct
// connection. It is false if apt's settings do not say.
func (s Settings) Proxy(address *url.URL) (*url.URL, bool) {
	proxy := ""
	for _, scheme := range []string{address.Scheme, "http"} {
		name := "acquire::" + scheme + "::proxy"
		proxy = cmp.Or(proxy, s[name+"::"+strings.ToLower(address.Hostname())], s[name])
	}
	if strings.EqualFold(proxy, "direct") || isOff(proxy) {
		return nil, true
	}
	parsed, err := url.Parse(proxy)
	return parsed, err == nil && parsed.Host != ""
}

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
