package repo

import (
	"context"

	"rocmup/internal/fetch"
	"rocmup/internal/signature"
	"rocmup/machine/host"
	"rocmup/manifest"
	"rocmup/rocm"
)

// Source is all that the pipeline knows of one package type.
type Source struct {
	// Open returns the verified index at one of a build's URLs.
	Open func(ctx context.Context, origin Origin, url string) (Index, error)
	// Opener opens a package that is known by its SHA-256 from an earlier install.
	Opener Opener
	// IsPrefix says that a package's top directory is the prefix. In other types it is the system's root.
	IsPrefix bool
}

// Origin is a build whose index is to be opened, and the means to open it.
type Origin struct {
	Build manifest.Build
	// GPUs are those that the index must serve.
	GPUs          []rocm.Target
	Manifest      *manifest.Manifest
	Machine       *host.Machine
	Client        *fetch.Client
	Trust         *signature.Trust
	AllowUnsigned bool
}
