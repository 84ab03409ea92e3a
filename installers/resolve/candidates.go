package resolve

import (
	"cmp"
	"slices"
	"strings"

	"rocmup/installers/source/repo"
	"rocmup/rocm"
)

// holdsOnlyROCm reports whether everything in the release's index is a release package.
func (r *resolver) holdsOnlyROCm() bool { return r.Build.Source != rocm.Distro }

// candidates returns the packages that satisfy a relation, the best first: the
// package of that name or else its providers, and of each the newest version.
func (r *resolver) candidates(index repo.Index, relation repo.Relation,
	accept func(*repo.Package) bool) ([]*repo.Package, error) {
	for _, look := range []func(string) ([]*repo.Package, error){index.Named, index.Providing} {
		found, err := look(relation.Name)
		if err != nil {
			return nil, err
		}
		found = slices.DeleteFunc(slices.Clone(found), func(p *repo.Package) bool {
			return !satisfies(p, relation) || !accept(p) || r.isBarred(p.Name) ||
				slices.ContainsFunc(r.bounds[strings.ToLower(p.Name)], func(bound repo.Relation) bool {
					return !satisfies(p, bound)
				})
		})
		// AMD repeats each package under longer names (comgr3.3.0, comgr-rpath) that provide the same.
		slices.SortStableFunc(found, func(a, b *repo.Package) int {
			return cmp.Or(cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name),
				a.Opener.Compare(b.Version, a.Version))
		})
		if len(found) > 0 {
			return found, nil
		}
	}
	return nil, nil
}

func satisfies(p *repo.Package, relation repo.Relation) bool {
	if strings.EqualFold(p.Name, relation.Name) && relation.Allows(p.Version, p.Opener.Compare) {
		return true
	}
	return slices.ContainsFunc(p.Provides, func(provided repo.Relation) bool {
		if !strings.EqualFold(provided.Name, relation.Name) {
			return false
		}
		if provided.Version == "" {
			return relation.Operator == "" || p.ProvidesAnyVersion
		}
		return relation.Allows(provided.Version, p.Opener.Compare)
	})
}

// namesOf lists, in lower case, what a package is and provides.
func namesOf(p *repo.Package) []string {
	names := []string{strings.ToLower(p.Name)}
	for _, provided := range p.Provides {
		names = append(names, strings.ToLower(provided.Name))
	}
	return names
}
