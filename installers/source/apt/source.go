package apt

import (
	"cmp"
	"context"

	"rocmup/installers/source/repo"
	"rocmup/internal/fetch"
	"rocmup/machine/aptconf"
	"rocmup/manifest"
)

// Source opens the first of a build's suites that the server has.
var Source = repo.Source{Open: openBuild, Opener: Opener{}}

// Type implements repo.Opener.
func (Opener) Type() manifest.Format { return manifest.Deb }

func openBuild(ctx context.Context, origin repo.Origin, url string) (_ repo.Index, absent error) {
	for _, suite := range origin.Build.Suites {
		source := aptconf.ReadSettings(origin.Machine).Apply(aptconf.Source{URI: url, Suite: suite,
			Components: []string{"main"}})
		index, err := Open(ctx, origin.Client, source, origin.Trust)
		if err == nil {
			return index, nil
		} else if !fetch.IsAbsent(err) {
			return nil, err
		}
		absent = cmp.Or(absent, err)
	}
	return nil, absent
}
