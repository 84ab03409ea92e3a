package amdrepo

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"rocmup/testkit/fakerepo"
)

// TinySigner is the private half of TinyKey.
var TinySigner = fakerepo.NewKey()

// Edit changes a Tiny repository before it is built.
type Edit func(*fakerepo.Apt)

var uneditedSites sync.Map

// Tiny is the apt repository of a release from 5.3 to 7.2, for each of its suites, built in memory. It has the packages,
// dependencies and paths that Apt has, but needs nothing from the host: each command is a script that prints its name
// and the release ("hipcc 6.4.4"), and each library is a text file. Every package has the version RELEASE-1.
func Tiny(version string, edits ...Edit) Repository {
	url := Apt(version, "").URL
	site := sync.OnceValue(func() fakerepo.Site {
		apt := fakerepo.Apt{
			Suite: "jammy", MoreSuites: []string{"focal", "noble"},
			Packages: tinyPackages(releaseOf(version)), Key: TinySigner,
		}
		for _, edit := range edits {
			edit(&apt)
		}
		return fakerepo.Site{}.Mount(strings.TrimPrefix(url, "https://"), apt.Site())
	})
	if len(edits) == 0 {
		shared, _ := uneditedSites.LoadOrStore(version, site)
		site = shared.(func() fakerepo.Site)
	}
	return Repository{URL: url, site: site}
}

// Site returns the files of a Tiny repository, by HOST/PATH. Those of one without edits are shared: do not change them.
func (r Repository) Site() fakerepo.Site { return r.site() }

// Change edits one package.
func Change(name string, change func(*fakerepo.Package)) Edit {
	return func(apt *fakerepo.Apt) {
		change(&apt.Packages[slices.IndexFunc(apt.Packages, func(p fakerepo.Package) bool { return p.Name == name })])
	}
}

// Needing adds packages that every install of the release needs.
func Needing(extra ...fakerepo.Package) Edit {
	return func(apt *fakerepo.Apt) {
		var names []string
		for _, p := range extra {
			names = append(names, p.Name)
		}
		Change("rocm-core", func(p *fakerepo.Package) { p.Depends = strings.Join(names, ", ") })(apt)
		apt.Packages = append(apt.Packages, extra...)
	}
}

// SignedBy signs the index with another key, or not at all if the key is nil.
func SignedBy(key *fakerepo.Key) Edit { return func(apt *fakerepo.Apt) { apt.Key = key } }

func tinyPackages(r release) []fakerepo.Package { return radeonContents(r, "").tiny(r.String() + "-1") }

// tiny makes the packages in memory, all of one version.
func (c contents) tiny(version string) (packages []fakerepo.Package) {
	r := c.release
	for i := range c.packages {
		c.packages[i].version = version
	}
	for _, p := range c.packages {
		tiny := fakerepo.Package{
			Name: p.name, Version: p.version, Depends: c.debField(c.withoutHost(p.depends)), Provides: p.provides,
			Fields: map[string]string{"Conflicts": p.conflicts},
		}
		for _, f := range p.files {
			tiny.Files = append(tiny.Files, f.tinyEntry("."+c.installedPath(f), r))
		}
		packages = append(packages, tiny)
	}
	return packages
}

// withoutHost keeps the dependencies of a field that are release packages.
func (c contents) withoutHost(field string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(field, ","), func(dependency string) bool {
		name, _, _ := strings.Cut(strings.TrimSpace(dependency), " ")
		return !slices.ContainsFunc(c.packages, func(p pkg) bool { return p.name == name })
	}), ",")
}

func (f file) tinyEntry(name string, r release) fakerepo.Entry {
	switch {
	case f.link != "":
		return fakerepo.Link(name, f.link)
	case f.elf != nil && f.elf.soname == "", strings.HasPrefix(f.text, "#!"):
		return fakerepo.File(name, fmt.Sprintf("#!/bin/sh\necho %s %s\n", path.Base(name), r))
	case f.elf != nil:
		return fakerepo.File(name, fmt.Sprint(f.elf.soname, " ", r))
	}
	return fakerepo.File(name, f.text)
}
