package rpm

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"rocmup/installers/source/repo"
	"rocmup/internal/fetch"
)

// entry is a <package> of primary.xml.
type entry struct {
	Name     string   `xml:"name"`
	Version  evr      `xml:"version"`
	Checksum checksum `xml:"checksum"`
	Size     struct {
		Package   int64 `xml:"package,attr"`
		Installed int64 `xml:"installed,attr"`
	} `xml:"size"`
	Location location   `xml:"location"`
	Provides []relation `xml:"format>provides>entry"`
	Requires []relation `xml:"format>requires>entry"`
	Files    []string   `xml:"format>file"`
}

type evr struct {
	Epoch   string `xml:"epoch,attr"`
	Version string `xml:"ver,attr"`
	Release string `xml:"rel,attr"`
}

func (v evr) String() string {
	text := v.Version
	if v.Epoch != "" && v.Epoch != "0" {
		text = v.Epoch + ":" + text
	}
	if v.Release != "" {
		text += "-" + v.Release
	}
	return text
}

type relation struct {
	Name  string `xml:"name,attr"`
	Flags string `xml:"flags,attr"`
	// Pre is 1 for what only the package's scripts need.
	Pre string `xml:"pre,attr"`
	evr
}

func (r relation) plain() (repo.Relation, bool) {
	name, matters := capability(r.Name)
	return repo.Relation{Name: name, Operator: operators[r.Flags], Version: r.String()}, matters
}

type location struct {
	Base string `xml:"base,attr"`
	Href string `xml:"href,attr"`
}

// resolve gives the location's URL. A query stays: SUSE's servers take a token there.
func (l location) resolve(repository *url.URL) (string, error) {
	base, file := l.Base, l.Href
	if strings.Contains(file, "://") {
		base, file = file, ""
	}
	address, err := repository.Parse(base)
	if err != nil {
		return "", err
	}
	if address.Scheme != repository.Scheme && address.Scheme != "https" && address.Scheme != "http" {
		return "", fmt.Errorf("its location %q is not on a web server", base)
	}
	if file == "" {
		return address.String(), nil
	}
	return fetch.Join(address.String(), file), nil
}

// describe converts an entry, all but its Format.
func (e *entry) describe(repository *url.URL) (*repo.Package, error) {
	pkg := &repo.Package{
		Name: e.Name, Version: e.Version.String(), ProvidesAnyVersion: true,
		SHA256: e.Checksum.sha256(), Size: max(e.Size.Package, 0), InstalledSize: max(e.Size.Installed, 0),
	}
	for _, provided := range e.Provides {
		if relation, matters := provided.plain(); matters {
			pkg.Provides = append(pkg.Provides, relation)
		}
	}
	for _, file := range e.Files {
		pkg.Provides = append(pkg.Provides, repo.Relation{Name: file})
	}
	// rpm sorts both lists, so the symbol versions of one library are neighbours.
	pkg.Provides = slices.Compact(pkg.Provides)
	for _, required := range e.Requires {
		if required.Pre == "1" {
			continue
		}
		if strings.HasPrefix(required.Name, "(") {
			all, err := parseRich(required.Name)
			if err != nil {
				return nil, err
			}
			pkg.Depends = append(pkg.Depends, all...)
		} else if relation, matters := required.plain(); matters {
			pkg.Depends = append(pkg.Depends, repo.Dependency{relation})
		}
	}
	pkg.Depends = slices.CompactFunc(pkg.Depends, slices.Equal)
	if e.Checksum.digest() == "" {
		return nil, errors.New("it has no checksum")
	}
	var err error
	pkg.URL, err = e.Location.resolve(repository)
	return pkg, err
}
