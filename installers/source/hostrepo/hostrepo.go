// Package hostrepo opens the package repositories that the host's package manager is set up for. They supply the
// dependencies that the host lacks, and the distro's build of ROCm.
package hostrepo

import (
	"context"
	"iter"
	"slices"
	"sync"

	"rocmup/installers/source/apt"

	"rocmup/installers/source/repo"
	"rocmup/internal/fetch"
	"rocmup/internal/progress"
	"rocmup/internal/signature"
	"rocmup/machine/aptconf"
	"rocmup/machine/host"
	"rocmup/manifest"
)

// Options say whose repositories to open.
type Options struct {
	Machine  *host.Machine
	Manifest *manifest.Manifest
	Client   *fetch.Client
	Progress *progress.Reporter
	// TrustedKeys returns the keys that the user accepts for every repository.
	TrustedKeys func() (signature.Keyring, error)
}

// Repositories opens each of a machine's repositories once, when it is first needed. It is not safe for concurrent use.
type Repositories struct {
	options  Options
	host     manifest.Host
	archive  manifest.AptArchive
	opened   map[string]Group
	settings func() aptconf.Settings
	// distroKeys returns the keys of the distro's archive, as the host has them.
	distroKeys func() signature.Keyring
	// configured holds the host's apt sources, and apt also those of earlier releases.
	configured, apt []*aptSource
}

// Group is some of the host's repositories as one index.
type Group struct {
	Index repo.Index
	// Failure tells of those that could not be read.
	Failure error
	// Unusable says that the release itself could not be read, even if its updates could.
	Unusable bool
}

// New returns a machine's repositories. It touches no server.
func New(options Options) *Repositories {
	r := &Repositories{
		options:  options,
		host:     options.Manifest.Host(options.Machine),
		archive:  options.Manifest.AptArchives(),
		opened:   map[string]Group{},
		settings: sync.OnceValue(func() aptconf.Settings { return aptconf.AskSettings(options.Machine) }),
	}
	r.distroKeys = sync.OnceValue(func() signature.Keyring {
		return r.keysOf(aptconf.Source{SignedBy: r.archive.Keyrings})
	})
	return r
}

// Dependencies yields the repositories in the order in which to search them for a dependency: the distro's, those of
// its earlier releases, and last those of third parties.
func (r *Repositories) Dependencies(ctx context.Context) iter.Seq[Group] {
	if r.host.Distro.Format != manifest.RPM {
		return r.aptGroups(ctx)
	}
	return func(yield func(Group) bool) { yield(r.once("rpm", func() Group { return r.openRPM(ctx) })) }
}

func (r *Repositories) once(key string, open func() Group) Group {
	if _, opened := r.opened[key]; !opened {
		group := open()
		if r.options.Client.MirrorRoot() != "" {
			group.Index = repo.Mirrored{Index: group.Index, Client: r.options.Client}
		}
		r.opened[key] = group
	}
	return r.opened[key]
}

// packageNames returns the manifest's names for the package that a soname or a virtual package comes with.
func (r *Repositories) packageNames(name string) []string {
	family := r.host.Distro.Family
	for _, entry := range r.options.Manifest.HostPackages {
		if entry.Name == name || slices.Contains(entry.Also, name) || slices.Contains(entry.Unpack[family], name) {
			return entry.Packages[family]
		}
	}
	return nil
}

func (r *Repositories) warnSkipped(ctx context.Context, failure error) {
	if ctx.Err() == nil {
		r.options.Progress.Say("warning: skipping a package source: %v", failure)
	}
}

// Installed holds, by name, the versions of the packages on a machine and of what they provide. Only dpkg's database
// can be read, so it is empty elsewhere.
type Installed map[string][]string

// ReadInstalled reads a machine's package database.
func ReadInstalled(machine *host.Machine) Installed {
	installed := Installed{}
	for _, p := range machine.DpkgPackages() {
		installed[p.Name] = append(installed[p.Name], p.Version)
		for _, provided := range apt.ParseProvides(p.Provides) {
			installed[provided.Name] = append(installed[provided.Name], provided.Version)
		}
	}
	return installed
}

// Covers reports whether there is a database, and the dependencies of such a package can be looked up in it.
func (i Installed) Covers(format repo.Opener) bool {
	return len(i) > 0 && format.Type() == manifest.Deb
}

// ListsSonames reports whether the package lists of a distro name the libraries of each package.
func ListsSonames(distro manifest.Distro) bool { return distro.Format == manifest.RPM }
