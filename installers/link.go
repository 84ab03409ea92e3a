package installers

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"rocmup/installers/stage/shape"
	"rocmup/internal/fault"
	"rocmup/machine/host"
	"rocmup/manifest"
	"rocmup/manifest/rocmtree"
	"rocmup/rocm"
)

// Link adopts a directory under a name, and never writes to it. A zero release is read from the directory.
func (in *Installer) Link(ctx context.Context, name, dir string, release rocm.Version) (Outcome, error) {
	if err := rocm.CheckName(name); err != nil {
		return Outcome{}, err
	}
	t, err := in.adopt(dir, release)
	if err != nil {
		return Outcome{}, fmt.Errorf("cannot link %q: %w", dir, err)
	}
	t.Name = name
	change, err := in.begin(ctx, "link "+name)
	if err != nil {
		return Outcome{}, err
	}
	defer change.Close()
	if old, taken := change.State().Named(name); taken && old.Source != rocm.Linked {
		return Outcome{}, fault.Errorf("the name %s is taken by an installed release", name).
			Next("choose another, as in: rocmup link my-%s DIR", name)
	}
	if len(change.State().Toolchains) == 0 {
		change.SetDefault(name)
	}
	change.Put(t)
	return commit(change, name, true)
}

func (in *Installer) adopt(dir string, release rocm.Version) (t rocm.Toolchain, err error) {
	const next = "\n\tgive the directory that holds ROCm's bin and lib, such as /opt/rocm-6.2.4"
	if dir, err = filepath.Abs(dir); err != nil {
		return t, err
	}
	// The real directory is stored: /opt/rocm moves on with the next upgrade.
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return t, fmt.Errorf("%w"+next, err)
	}
	for _, emptied := range []string{in.options.Home.Tree(""), in.options.Home.Cache} {
		if emptied, err := filepath.EvalSymlinks(emptied); err == nil && strings.HasPrefix(dir+"/", emptied+"/") {
			return t, fault.Errorf("it lies in %s, which rocmup empties as it sees fit", emptied).
				Next("copy it elsewhere first")
		}
	}
	if release.IsZero() {
		release = rocmtree.Release(host.Local(), dir)
	}
	t = rocm.Toolchain{Source: rocm.Linked, LinkedDir: dir, Version: release}
	if release.IsZero() {
		release = in.options.Manifest.Newest().Version
	}
	layout := in.options.Manifest.LayoutOf(manifest.Build{Release: manifest.Release{Version: release},
		Source: rocm.Linked})
	t.Layout = shape.Describe(dir, layout, t)
	if !rocmtree.Is(host.Local(), in.options.Manifest, dir) {
		return t, fmt.Errorf("it holds no command or library of ROCm%s", next)
	}
	return t, nil
}
