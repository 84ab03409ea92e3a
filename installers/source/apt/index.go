package apt

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"rocmup/installers/source/repo"
	"rocmup/internal/checksum"
	"rocmup/internal/deb822"
	"rocmup/internal/fault"
	"rocmup/internal/fetch"
)

// index keeps its entries as text, and decodes those that are asked for.
type index struct {
	base, location string
	byName         map[string][]deb822.Paragraph
	// byProvides is made on first use: most plans have no virtual package.
	byProvides map[string][]deb822.Paragraph
}

func newIndex(base, location string) *index {
	return &index{base: base, location: location, byName: map[string][]deb822.Paragraph{}}
}

func (x *index) add(list []byte) {
	for entry := range deb822.Paragraphs(list) {
		name := strings.ToLower(entry.Field("Package"))
		x.byName[name] = append(x.byName[name], entry)
	}
}

func (x *index) Location() string { return x.location }

func (x *index) Names() []string { return slices.Collect(maps.Keys(x.byName)) }

func (x *index) Named(name string) ([]*repo.Package, error) {
	return x.decodeAll(x.byName[strings.ToLower(name)])
}

func (x *index) Providing(name string) ([]*repo.Package, error) {
	if x.byProvides == nil {
		x.byProvides = map[string][]deb822.Paragraph{}
		for _, entries := range x.byName {
			for _, entry := range entries {
				for _, provided := range ParseProvides(entry.Field("Provides")) {
					key := strings.ToLower(provided.Name)
					x.byProvides[key] = append(x.byProvides[key], entry)
				}
			}
		}
	}
	return x.decodeAll(x.byProvides[strings.ToLower(name)])
}

func (x *index) decodeAll(entries []deb822.Paragraph) (packages []*repo.Package, err error) {
	for _, entry := range entries {
		if !slices.Contains([]string{"amd64", "all", ""}, entry.Field("Architecture")) {
			continue
		}
		decoded, err := x.decode(entry)
		if err != nil {
			return nil, fault.Errorf("cannot read the entry of %q in %s: %w", entry.Field("Package"), x.location, err).
				Next("report it to the repository's maintainer")
		}
		packages = append(packages, decoded)
	}
	return packages, nil
}

func (x *index) decode(entry deb822.Paragraph) (*repo.Package, error) {
	p := &repo.Package{
		Name:     entry.Field("Package"),
		Version:  entry.Field("Version"),
		SHA256:   strings.ToLower(entry.Field("SHA256")),
		Provides: ParseProvides(entry.Field("Provides")),
		Opener:   Opener{},
	}
	if !checksum.Valid(p.SHA256) {
		return nil, errors.New("it has no SHA-256")
	}
	file := strings.TrimPrefix(entry.Field("Filename"), "./")
	if file == "" || slices.Contains(strings.Split(file, "/"), "..") {
		return nil, fmt.Errorf("its Filename %q is not inside the repository", file)
	}
	p.URL = fetch.Join(x.base, strings.TrimLeft(file, "/"))

	var err error
	if p.Size, err = strconv.ParseInt(entry.Field("Size"), 10, 64); err != nil || p.Size <= 0 {
		return nil, fmt.Errorf("its Size %q is not a number of bytes", entry.Field("Size"))
	}
	// Installed-Size is only an estimate, in KiB, and may be left out.
	if kibibytes, err := strconv.ParseUint(entry.Field("Installed-Size"), 10, 40); err == nil {
		p.InstalledSize = int64(kibibytes) << 10
	}
	for _, replaced := range ParseProvides(entry.Field("Replaces")) {
		p.Replaces = append(p.Replaces, replaced.Name)
	}
	p.Depends, err = ParseDepends(entry.Field("Pre-Depends") + "," + entry.Field("Depends"))
	return p, err
}
