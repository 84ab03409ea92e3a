package fetch

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bgentry/go-netrc/netrc"
	"golang.org/x/net/http/httpproxy"

	"rocmup/internal/progress"
)

// Access is how the host's package manager reaches a URL.
type Access struct {
	// Proxy returns the proxy, or nil for a direct connection, and whether the settings say at all. It may be nil.
	Proxy func() (proxy *url.URL, isSet bool, _ error)
	// ProxyWins puts Proxy before http_proxy and https_proxy.
	ProxyWins bool
	// User is sent if the URL has no user.
	User *url.Userinfo
	// TLS holds a client certificate or a private authority. Each distinct pointer gets a pool of connections.
	TLS *tls.Config
}

var percentEncoded = regexp.MustCompile(`%[0-9a-fA-F]{2}`)

// ParseProxy reads a proxy's address as people write it. The scheme may be left out, and the login, which is all before
// the last @, need not be percent-encoded. Its errors do not quote the address.
func ParseProxy(address string) (*url.URL, error) {
	scheme, rest, found := strings.Cut(strings.TrimSpace(address), "://")
	if !found {
		scheme, rest = "http", scheme
	}
	at := strings.LastIndexByte(rest, '@')
	proxy, err := url.Parse(scheme + "://" + rest[at+1:])
	switch {
	case err != nil || proxy.Hostname() == "":
		return nil, errors.New("it has no valid host and port")
	case !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, proxy.Scheme):
		return nil, errors.New("its scheme is not http, https, socks5 or socks5h")
	case at >= 0:
		decode := func(text string) string {
			return percentEncoded.ReplaceAllStringFunc(text, func(escape string) string {
				decoded, _ := url.PathUnescape(escape) // The pattern has checked it.
				return decoded
			})
		}
		user, password, _ := strings.Cut(rest[:at], ":")
		proxy.User = url.UserPassword(decode(user), decode(password))
	}
	return proxy, nil
}

// proxy chooses between the variables and the package manager. no_proxy applies to both. A setting that cannot be
// understood is an error, since a direct connection may be what the site forbids.
func (t *transport) proxy(request *http.Request) (proxy *url.URL, err error) {
	anyProxy := httpproxy.Config{HTTPProxy: "proxy", HTTPSProxy: "proxy", NoProxy: t.variables.NoProxy}
	if needed, _ := anyProxy.ProxyFunc()(request.URL); needed == nil {
		return nil, nil
	}
	variable := t.variables.HTTPProxy
	if request.URL.Scheme == "https" {
		variable = t.variables.HTTPSProxy
	}
	var isSet bool
	if access := t.access(request.URL); access.Proxy != nil && (access.ProxyWins || variable == "") {
		proxy, isSet, err = access.Proxy()
	}
	if err == nil && !isSet && variable != "" {
		if proxy, err = ParseProxy(variable); err != nil {
			err = fmt.Errorf("%s_proxy: %w", request.URL.Scheme, err)
		}
	}
	if err != nil {
		return nil, &failure{cause: "cannot use the proxy of " + err.Error(),
			advice: "correct that setting: a proxy is written as http://USER:PASSWORD@HOST:PORT"}
	}
	return proxy, nil
}

func checkTunnel(_ context.Context, proxy *url.URL, _ *http.Request, answer *http.Response) error {
	if answer.StatusCode == http.StatusOK {
		return nil
	}
	return &failure{
		cause: fmt.Sprintf("cannot reach the server: the proxy %s answered %s", proxy.Host, statusText(answer)),
		kind:  ErrUnreachable,
		advice: "check the proxy's login in https_proxy or the package manager's settings, " +
			"or name a mirror under [mirrors] in config.toml",
		transient:    answer.StatusCode >= http.StatusInternalServerError,
		noConnection: true,
	}
}

// logins returns the user's .netrc, or nil.
type logins func() *netrc.Netrc

func readNetrc(reporter *progress.Reporter) *netrc.Netrc {
	home, _ := os.UserHomeDir() // Without one, there is no file.
	path := cmp.Or(os.Getenv("NETRC"), filepath.Join("/", home, ".netrc"))
	file, err := netrc.ParseFile(path)
	if mistake, ok := errors.AsType[*netrc.Error](err); ok {
		err = fmt.Errorf("line %d cannot be understood", mistake.LineNum) // Its message may quote a password.
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		reporter.Say("warning: not using the logins in %s: %v", path, err)
	}
	return file
}

// of passes over the file's default entry, which would go to every server that an index names.
func (l logins) of(server *url.URL) *url.Userinfo {
	if file := l(); file != nil {
		for _, name := range []string{server.Host, server.Hostname()} {
			if entry := file.FindMachine(name); entry != nil && !entry.IsDefault() {
				return url.UserPassword(entry.Login, entry.Password)
			}
		}
	}
	return nil
}
