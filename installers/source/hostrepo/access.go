package hostrepo

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/url"
	"sync"

	"rocmup/internal/fetch"
	"rocmup/machine/aptconf"
	"rocmup/machine/host"
	"rocmup/machine/rpmconf"
)

// Access returns how a machine's package manager reaches each URL. Its settings are read on first use.
func Access(machine *host.Machine) func(*url.URL) fetch.Access {
	read := sync.OnceValue(func() *access {
		return &access{
			machine:      machine,
			apt:          aptconf.ReadSettings(machine),
			aptLogins:    aptconf.ReadLogins(machine),
			repositories: rpmconf.Repositories(machine),
			rpmProxy:     rpmconf.Proxy(machine),
			tls:          map[rpmconf.TLSFiles]*tls.Config{},
		}
	})
	return func(address *url.URL) fetch.Access { return read().to(address) }
}

type access struct {
	machine      *host.Machine
	apt          aptconf.Settings
	aptLogins    aptconf.Logins
	repositories []rpmconf.Repository
	rpmProxy     func(*url.URL) (*url.URL, bool)

	mu  sync.Mutex
	tls map[rpmconf.TLSFiles]*tls.Config
}

func (a *access) to(address *url.URL) fetch.Access {
	proxy, decided := a.apt.Proxy(address)
	if !decided {
		proxy, _ = a.rpmProxy(address)
	} else if proxy != nil && proxy.User == nil {
		proxy.User = a.aptLogins.For(proxy)
	}
	if repository, ok := rpmconf.Serving(a.repositories, address); ok {
		return fetch.Access{Proxy: proxy, User: repository.Login(a.machine), TLS: a.tlsFor(repository.TLS)}
	}
	return fetch.Access{Proxy: proxy, User: a.aptLogins.For(address), TLS: a.tlsFor(rpmconf.TLSFiles{
		Authority:   a.apt.HTTPS(address, "CaInfo"),
		Certificate: a.apt.HTTPS(address, "SslCert"),
		Key:         a.apt.HTTPS(address, "SslKey"),
	})}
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
