package rpmconf

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"rocmup/internal/fetch"
	"rocmup/machine/host"
)

// TLSFiles are the paths that sslcacert, sslclientcert and sslclientkey name.
type TLSFiles struct{ Authority, Certificate, Key string }

func (s repoSection) tlsFiles(main repoSection, variables repoVariables) TLSFiles {
	file := func(key string) string { return variables.expand(cmp.Or(s.value(key), main.value(key))) }
	return TLSFiles{Authority: file("sslcacert"), Certificate: file("sslclientcert"), Key: file("sslclientkey")}
}

// Serving returns the enabled repository that a URL belongs to, or else the first one on the same server.
func Serving(repositories []Repository, address *url.URL) (found Repository, ok bool) {
	best := -1
	for _, repository := range repositories {
		for _, place := range slices.Concat(repository.BaseURLs, []string{repository.MirrorList}) {
			base, err := url.Parse(place)
			if err != nil || !repository.Enabled || base.Host != address.Host || base.Scheme != address.Scheme {
				continue
			}
			shared := 0
			if strings.HasPrefix(address.Path+"/", strings.TrimSuffix(base.Path, "/")+"/") {
				shared = len(base.Path)
			}
			if shared > best {
				found, best = repository, shared
			}
		}
	}
	return found, best >= 0
}

// Login returns the repository's user and password, or nil. zypper keeps them in the file that a URL's credentials
// parameter names.
func (r Repository) Login(m *host.Machine) *url.Userinfo {
	settings := r.section
	for _, place := range r.BaseURLs {
		if base, err := url.Parse(place); err == nil && base.Query().Has("credentials") {
			file := base.Query().Get("credentials")
			if !path.IsAbs(file) {
				file = path.Join("/etc/zypp/credentials.d", path.Base(file))
			}
			sections := parseRepoFile(file, "[]\n"+m.Value(file))
			settings = sections[len(sections)-1]
		}
	}
	if settings.value("username") == "" {
		return nil
	}
	return url.UserPassword(settings.value("username"), settings.value("password"))
}

// Proxy returns the proxy that dnf is set to use for a URL. It is false
// where dnf has no setting, and nil with true where it is told to use none.
func Proxy(m *host.Machine) func(*url.URL) (*url.URL, bool, error) {
	main := dnfSettings(m)
	variables := dnfVariables(m, "")
	byHost := map[string]repoSection{}
	for _, section := range dnfSections(m, main) {
		repository := section.repository(variables)
		for _, address := range append(repository.BaseURLs, repository.MirrorList) {
			if parsed, err := url.Parse(address); err == nil && repository.Enabled && section.values["proxy"] != nil {
				byHost[parsed.Host] = section
			}
		}
	}
	return func(address *url.URL) (*url.URL, bool, error) {
		section, specific := byHost[address.Host]
		if !specific {
			section = main
		}
		setting := section.value("proxy")
		if setting == "" || setting == "_none_" {
			return nil, specific || setting != "", nil
		}
		proxy, err := fetch.ParseProxy(setting)
		if err != nil {
			return nil, false, fmt.Errorf("[%s] in %s: %w", section.name, section.file, err)
		}
		if user := cmp.Or(section.value("proxy_username"), main.value("proxy_username")); user != "" {
			proxy.User = url.UserPassword(user, cmp.Or(section.value("proxy_password"), main.value("proxy_password")))
		}
		return proxy, true, nil
	}
}
