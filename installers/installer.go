// Package installers turns a request into a toolchain: it chooses a build,
// resolves it to a plan, fetches and verifies the plan's files, unpacks them,
// checks the result and commits it.
package installers

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"sync"

	"rocmup/installers/internal/repo"
	"rocmup/internal/config"
	"rocmup/internal/fetch"
	"rocmup/internal/home"
	"rocmup/internal/host"
	"rocmup/internal/progress"
	"rocmup/internal/signature"
	"rocmup/internal/store"
	"rocmup/manifest"
)

// Options are what an Installer works with.
type Options struct {
	Home     home.Home
	Config   config.Config
	Manifest *manifest.Manifest
	// Machine is the one to plan for. Only the local one can be installed on.
	Machine  *host.Machine
	Progress *progress.Reporter
	// Begin takes the home's lock.
	Begin func(ctx context.Context, description string) (*store.Change, error)

	// Offline allows only the cache. Mirror allows only what `rocmup mirror` wrote there.
	Offline bool
	Mirror  string
	// AllowUnsigned accepts files from https that nobody vouches for.
	AllowUnsigned bool
}

// Installer does one command's work. It is not safe for concurrent use.
type Installer struct {
	options Options
	host    manifest.Host
	client  *fetch.Client
	// indexes and hostSources are opened once, however many plans need them.
	indexes     map[string]repo.Index
	hostSources map[string]openedSources
}

// New returns an Installer, which the caller must close. It touches neither disk nor network.
func New(options Options) *Installer {
	return &Installer{
		options: options,
		host:    options.Manifest.Host(options.Machine),
		client: fetch.New(fetch.Options{
			Cache:      options.Home.Cache,
			Spare:      filepath.Join(options.Home.Dir, home.CacheDir),
			Mirrors:    options.Config.Mirrors,
			MirrorRoot: options.Mirror,
			Offline:    options.Offline,
			Proxy:      proxyOf(host.Local()),
			Progress:   options.Progress,
		}),
		indexes:     map[string]repo.Index{},
		hostSources: map[string]openedSources{},
	}
}

// Close releases the cache.
func (in *Installer) Close() { in.client.Close() }

func (in *Installer) say(format string, args ...any) { in.options.Progress.Say(format, args...) }

// proxyOf follows the usual variables, and where they name no proxy, the package manager.
func proxyOf(machine *host.Machine) func(*url.URL) (*url.URL, error) {
	configured := sync.OnceValue(func() []func(*url.URL) (*url.URL, bool) {
		return []func(*url.URL) (*url.URL, bool){machine.AptSettings().Proxy, machine.RPMProxy()}
	})
	return func(target *url.URL) (*url.URL, error) {
		proxy, err := http.ProxyFromEnvironment(&http.Request{URL: target})
		if proxy != nil || err != nil || target.Hostname() == "localhost" || net.ParseIP(target.Hostname()).IsLoopback() {
			return proxy, err
		}
		for _, proxyFor := range configured() {
			if proxy, decided := proxyFor(target); decided {
				return proxy, nil
			}
		}
		return nil, nil
	}
}

// trustedKeys reads the keys that config.toml accepts for every repository.
func (in *Installer) trustedKeys() (keys signature.Keyring, err error) {
	for _, path := range in.options.Config.TrustedKeys {
		var ring signature.Keyring
		data, err := os.ReadFile(path)
		if err == nil {
			ring, err = signature.Parse(data)
		}
		if err != nil {
			return keys, fmt.Errorf("cannot read the trusted key %q: %w\n\tcorrect trusted_keys in %s", path, err, in.options.Home.Config())
		}
		keys = signature.Merge(keys, ring)
	}
	return keys, nil
}
