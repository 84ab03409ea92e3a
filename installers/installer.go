// Package installers turns a request into a toolchain: it chooses a build,
// resolves it to a plan, fetches and verifies the plan's files, unpacks them,
// checks the result and commits it.
package installers

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"rocmup/home"
	"rocmup/home/config"
	"rocmup/installers/choose"
	"rocmup/installers/source"
	"rocmup/installers/source/hostrepo"
	"rocmup/installers/source/repo"
	"rocmup/installers/stage"
	"rocmup/internal/fault"
	"rocmup/internal/fetch"
	"rocmup/internal/progress"
	"rocmup/internal/signature"
	"rocmup/machine/host"
	"rocmup/manifest"
	"rocmup/store"
)

// Options are what an Installer works with. The zero value is what the rocmup command uses: this machine, and the home
// that the environment names, with its config.toml and site manifests.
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
	// AllowUnsigned accepts files from https that have no signature and no hash in the manifest.
	AllowUnsigned bool
	// Force keeps a toolchain although something that it needs cannot be had.
	Force bool
	// NoCache makes Close remove what was downloaded. What the cache had before is used, and stays.
	NoCache bool
}

// Installer does one command's work. It is not safe for concurrent use.
type Installer struct {
	options   Options
	client    *fetch.Client
	chooser   choose.Chooser
	hostRepos *hostrepo.Repositories
	stager    stage.Stager
	// unusable says why the defaults of the options could not be read. Whatever would use the home returns it.
	unusable error
	// indexes are opened once, however many plans need them.
	indexes map[string]repo.Index
	// said holds what sayOnce has said.
	said map[string]bool
}

// New returns an Installer, which the caller must close. It writes nothing and uses no network.
func New(options Options) *Installer {
	err := options.fillDefaults()
	in := &Installer{options: options, unusable: err, indexes: map[string]repo.Index{}, said: map[string]bool{},
		client: fetch.New(fetch.Options{
			Cache:      options.Home.Cache,
			Spare:      filepath.Join(options.Home.Dir, home.CacheDir),
			Mirrors:    options.Config.Mirrors,
			MirrorRoot: options.Mirror,
			Offline:    options.Offline,
			Discard:    options.NoCache,
			Access:     hostrepo.Access(host.Local()),
			Timeouts:   options.Config.Timeouts,
			Progress:   options.Progress,
		})}
	in.setMachine(options.Machine)
	return in
}

func (o *Options) fillDefaults() (err error) {
	if o.Machine == nil {
		o.Machine = host.Local()
	}
	if o.Home.Dir == "" {
		if o.Home, err = home.Locate(os.Getenv); err == nil {
			o.Config, err = config.Load(o.Home.Config())
		}
	}
	o.Home.Cache = cmp.Or(o.Home.Cache, filepath.Join(o.Home.Dir, home.CacheDir))
	if o.Manifest == nil {
		var siteErr error
		if o.Manifest, siteErr = manifest.Load(o.Config.Manifests...); siteErr != nil {
			o.Manifest, _ = manifest.Load() // A test shows that the embedded one loads.
		}
		err = cmp.Or(err, siteErr)
	}
	if o.Begin == nil {
		shim, _ := exec.LookPath("rocmup-shim") // Without one, the home keeps the shim that it has.
		o.Begin = store.Open(o.Home, store.Options{Say: o.Progress.Say, Shim: shim}).Begin
	}
	return err
}

func (in *Installer) begin(ctx context.Context, description string) (*store.Change, error) {
	if in.unusable != nil {
		return nil, in.unusable
	}
	return in.options.Begin(ctx, description)
}

func (in *Installer) setMachine(machine *host.Machine) {
	known := in.options.Manifest
	in.chooser = choose.Chooser{Manifest: known, Machine: machine, Host: known.Host(machine), Portable: source.Portable}
	in.hostRepos = hostrepo.New(hostrepo.Options{Manifest: known, Machine: machine, Client: in.client,
		TrustedKeys: in.trustedKeys, Progress: in.options.Progress})
	in.stager = stage.Stager{Manifest: known, Machine: machine, Client: in.client, Home: in.options.Home,
		Progress: in.options.Progress, Purpose: stage.Install}
}

// Close releases the cache.
func (in *Installer) Close() { in.client.Close() }

func (in *Installer) say(format string, args ...any) { in.options.Progress.Say(format, args...) }

// trustedKeys reads the keys that config.toml accepts for every repository.
func (in *Installer) trustedKeys() (keys signature.Keyring, err error) {
	for _, path := range in.options.Config.TrustedKeys {
		var ring signature.Keyring
		data, err := readKeyFile(path)
		if err == nil {
			ring, err = signature.Parse(data)
		}
		if err != nil {
			return keys, fault.Errorf("cannot read the trusted key %q: %w", path, err).
				Next("correct trusted_keys in %s", in.options.Home.Config())
		}
		keys = signature.Merge(keys, ring)
	}
	return keys, nil
}

// maxKeyFile is several times the size of a distro's whole archive keyring.
const maxKeyFile = 16 << 20

func readKeyFile(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > maxKeyFile) {
		return nil, fmt.Errorf("it must be a regular file of at most %d MiB", maxKeyFile>>20)
	}
	return os.ReadFile(path)
}
