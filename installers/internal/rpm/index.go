package rpm

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"rocmup/installers/internal/repo"
)

// index is a repo.Index.
type index struct {
	location         string
	named, providing map[string][]*repo.Package
	// faults fail only a request that reaches the package, not the whole repository.
	faults map[*repo.Package]error
}

func newIndex(location string) *index {
	return &index{
		location:  location,
		named:     map[string][]*repo.Package{},
		providing: map[string][]*repo.Package{},
		faults:    map[*repo.Package]error{},
	}
}

func (x *index) add(pkg *repo.Package, fault error) {
	name := strings.ToLower(pkg.Name)
	x.named[name] = append(x.named[name], pkg)
	for _, provided := range pkg.Provides {
		name := strings.ToLower(provided.Name)
		if known := x.providing[name]; len(known) == 0 || known[len(known)-1] != pkg {
			x.providing[name] = append(known, pkg)
		}
	}
	if fault != nil {
		x.faults[pkg] = fault
	}
}

func (x *index) Named(name string) ([]*repo.Package, error) { return x.find(x.named, name) }

func (x *index) Providing(name string) ([]*repo.Package, error) { return x.find(x.providing, name) }

func (x *index) Names() []string { return slices.Sorted(maps.Keys(x.named)) }

func (x *index) Location() string { return x.location }

func (x *index) find(table map[string][]*repo.Package, name string) ([]*repo.Package, error) {
	found := table[strings.ToLower(name)]
	for _, pkg := range found {
		if fault := x.faults[pkg]; fault != nil {
			return nil, fmt.Errorf("cannot use %q of %s: %w", pkg.Name, x.location, fault)
		}
	}
	return slices.Clone(found), nil
}
