package rpm

import (
	"context"

	"rocmup/installers/source/repo"
	"rocmup/manifest"
)

// Source opens a build's repository.
var Source = repo.Source{Open: openBuild, Opener: Pinned{}}

// Type implements repo.Opener.
func (Pinned) Type() manifest.Format { return manifest.RPM }

func openBuild(ctx context.Context, origin repo.Origin, url string) (repo.Index, error) {
	return Open(ctx, Options{Client: origin.Client, BaseURL: url, Trust: origin.Trust, AllowUnsigned: origin.AllowUnsigned})
}
