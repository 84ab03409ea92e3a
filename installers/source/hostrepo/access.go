package hostrepo

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/url"
	"slices"
	"sync"

	"golang.org/x/net/http/httpproxy"

	"rocmup/internal/fetch"
	"rocmup/machine/aptconf"
	"rocmup/machine/host"
	"rocmup/machine/rpmconf"
)

// Access returns how a machine's package manager reaches each URL. Its settings are read on first use.
func Access(machine *host.Machine) func(*url.URL) fetch.Access {
	read := sync.OnceValue(func() *access {
		settings := aptconf.AskSettings(machine)
		return &access{
			machine:      machine,
			apt:          settings,
			aptSources:   settings.Sources(),
			aptLogins:    settings.Logins(),
			repositories: rpmconf.Repositories(machine),
			rpmProxy:     rpmconf.Proxy(machine),
			tls:          map[rpmconf.TLSFiles]*tls.Config{},
			proxies:      map[string]func() route{},
		}
	})
	return func(address *url.URL) fetch.Access { return read().to(address) }
}

type access struct {
	machine      *host.Machine
	apt          aptconf.Settings
	aptSources   []aptconf.Source
	aptLogins    aptconf.Logins
	repositories []rpmconf.Repository
	rpmProxy     func(*url.URL) (*url.URL, bool, error)

	mu  sync.Mutex
	tls map[rpmconf.TLSFiles]*tls.Config
	// proxies are found once for each server, since that may run a command.
	proxies map[string]func() route
}

type route struct {
	proxy *url.URL
	isSet bool
	err   error
}

func (a *access) to(address *url.URL) fetch.Access {
	// apt's own servers are reached as apt reaches them. For others, the user's variables come before its general setting.
	isApts := slices.ContainsFunc(a.aptSources, func(source aptconf.Source) bool {
		server, err := url.Parse(source.URI)
		return err == nil && server.Host == address.Host
	})
	access := fetch.Access{
		ProxyWins: isApts || a.apt.ProxyOfHost(address) != "",
		Proxy: func() (*url.URL, bool, error) {
			found := a.proxyOf(address, isApts)()
			return found.proxy, found.isSet, found.err
		},
	}
	if repository, ok := rpmconf.Serving(a.repositories, address); ok {
		access.User, access.TLS = repository.Login(a.machine), a.tlsFor(repository.TLS)
		return access
	}
	access.User, access.TLS = a.aptLogins.For(address), a.tlsFor(rpmconf.TLSFiles{
		Authority:   a.apt.HTTPS(address, "CaInfo"),
		Certificate: a.apt.HTTPS(address, "SslCert"),
		Key:         a.apt.HTTPS(address, "SslKey"),
	})
	return access
}

func (a *access) proxyOf(address *url.URL, isApts bool) func() route {
	a.mu.Lock()
	defer a.mu.Unlock()
	server := address.Scheme + "://" + address.Host
	if a.proxies[server] == nil {
		a.proxies[server] = sync.OnceValue(func() route { return a.findProxy(address, isApts) })
	}
	return a.proxies[server]
}

func (a *access) findProxy(address *url.URL, isApts bool) route {
	proxy, isSet, err := a.apt.Proxy(address)
	if !isSet && err == nil {
		proxy, isSet, err = a.rpmProxy(address)
	}
	// apt takes http_proxy for https too.
	variables := httpproxy.FromEnvironment()
	if !isSet && err == nil && isApts && variables.HTTPSProxy == "" && variables.HTTPProxy != "" {
		if proxy, err = fetch.ParseProxy(variables.HTTPProxy); err != nil {
			err = fmt.Errorf("http_proxy: %w", err)
		}
		isSet = true
	}
	if proxy != nil && proxy.User == nil {
		proxy.User = a.aptLogins.For(proxy)
	}
	return route{proxy, isSet, err}
}

func (a *access) tlsFor(files rpmconf.TLSFiles) *tls.Config {
	if files == (rpmconf.TLSFiles{}) {
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.tls[files] == nil {
		a.tls[files] = &tls.Config{}
		// Without a file that only root may read, the server may still answer. If it does not, openRPM says why.
		if certificates, err := clientCertificate(a.machine, files); err == nil {
			a.tls[files].Certificates = certificates
		}
		authority := []byte(a.machine.Value(files.Authority))
		if roots, err := x509.SystemCertPool(); err == nil && roots.AppendCertsFromPEM(authority) {
			a.tls[files].RootCAs = roots
		}
	}
	return a.tls[files]
}

// clientCertificate returns one certificate, or none if the files name none.
func clientCertificate(machine *host.Machine, files rpmconf.TLSFiles) ([]tls.Certificate, error) {
	if files.Certificate == "" {
		return nil, nil
	}
	public, publicErr := machine.ReadFile(files.Certificate)
	private, privateErr := machine.ReadFile(cmp.Or(files.Key, files.Certificate))
	pair, pairErr := tls.X509KeyPair(public, private)
	if err := cmp.Or(publicErr, privateErr, pairErr); err != nil {
		return nil, fmt.Errorf("cannot use its client certificate: %w", err)
	}
	return []tls.Certificate{pair}, nil
}
