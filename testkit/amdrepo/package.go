package amdrepo

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"rocmup/rocm"
)

const (
	hostLibraries = "/usr/lib/x86_64-linux-gnu/"
	// hostLoader, Debian's ocl-icd, is what programs are linked against, and stands in for TheRock's loader.
	hostLoader = hostLibraries + "libOpenCL.so.1"
)

// release is a ROCm version. Its methods choose the value that applies in its era.
type release struct{ rocm.Version }

func releaseOf(text string) release { return release{rocm.MustParseVersion(text)} }

func (r release) since(first string) bool { return r.Compare(rocm.MustParseVersion(first)) >= 0 }

// by picks the value for this release: by("a", "4.5", "b") is "a" before 4.5, and "b" from 4.5 on.
func (r release) by(value string, changes ...string) string {
	for pair := range slices.Chunk(changes, 2) {
		if r.since(pair[0]) {
			value = pair[1]
		}
	}
	return value
}

// pkg is a package in Debian's terms. One without a name is absent from the release.
type pkg struct {
	name string
	// depends is a Depends field, in which (=) pins the version that the release has.
	depends, provides, conflicts string
	files                        []file
	version                      string
}

// contents is what a release publishes.
type contents struct {
	release release
	// root is where the files go that have a relative path.
	root     string
	packages []pkg
}

// present drops the absent packages, and gives the version to those that have none.
func present(packages []pkg, version string) []pkg {
	packages = slices.DeleteFunc(packages, func(p pkg) bool { return p.name == "" })
	for i := range packages {
		packages[i].version = cmp.Or(packages[i].version, version)
	}
	return packages
}

// relation is one alternative of a dependency.
type relation struct{ name, operator, version string }

// relations splits a field, and fills in the pinned versions.
func (c contents) relations(field string) (all [][]relation) {
	for dependency := range strings.SplitSeq(field, ",") {
		var alternatives []relation
		for alternative := range strings.SplitSeq(dependency, "|") {
			words := append(strings.Fields(strings.NewReplacer("(", "", ")", "").Replace(alternative)), "", "", "")
			parsed := relation{words[0], words[1], words[2]}
			if parsed.operator == "=" {
				parsed.version = c.packages[slices.IndexFunc(c.packages,
					func(p pkg) bool { return p.name == parsed.name })].version
			}
			if parsed.name != "" {
				alternatives = append(alternatives, parsed)
			}
		}
		if len(alternatives) > 0 {
			all = append(all, alternatives)
		}
	}
	return all
}

// file has one of text, elf, copyOf and link.
type file struct {
	path, text, copyOf, link string
	elf                      *elf
}

func text(path, content string) []file { return []file{{path: path, text: content}} }

func link(path, destination string) []file { return []file{{path: path, link: destination}} }

func program(path string, e elf) []file { return []file{{path: path, elf: &e}} }

// library is the file, and the links by its soname and for the linker.
func library(dir string, e elf) []file {
	bare, _, versioned := strings.Cut(e.soname, ".so.")
	named := path.Join(dir, e.soname)
	if !versioned {
		return program(named, e)
	}
	return files(program(named+".0", e), link(named, e.soname+".0"), link(path.Join(dir, bare+".so"), e.soname))
}

func files(groups ...[]file) []file { return slices.Concat(groups...) }

func when(condition bool, groups ...[]file) []file {
	if !condition {
		return nil
	}
	return files(groups...)
}

// installedPath is where the package manager would put the file.
func (c contents) installedPath(f file) string {
	if path.IsAbs(f.path) {
		return f.path
	}
	return path.Join("/", c.root, f.path)
}

// stage writes a package's files under dir.
func (c contents) stage(workshop, dir string, p pkg) error {
	for _, f := range p.files {
		staged := filepath.Join(dir, c.installedPath(f))
		err := os.MkdirAll(filepath.Dir(staged), 0o755)
		if _, absent := os.Lstat(staged); err == nil && absent != nil {
			err = f.write(workshop, staged, c.release)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f file) write(workshop, staged string, r release) (err error) {
	content, mode := []byte(f.text), os.FileMode(0o755)
	switch {
	case f.link != "":
		return os.Symlink(f.link, staged)
	case f.elf != nil:
		content, err = f.elf.content(workshop, r.String())
	case f.copyOf != "":
		content, err = os.ReadFile(f.copyOf)
	case !strings.HasPrefix(f.text, "#!"):
		mode = 0o644
	}
	if err != nil {
		return err
	}
	return os.WriteFile(staged, content, mode)
}
