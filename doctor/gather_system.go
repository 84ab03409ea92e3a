package doctor

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"rocmup/machine/loader"
	"rocmup/manifest"
	"rocmup/manifest/rocmtree"
	"rocmup/rocm"
)

// findSystemROCm returns the ROCm that the user meets without rocmup, or nil.
func (g gatherer) findSystemROCm() *installation {
	var prefixes []string
	for _, library := range filter(g.mappedROCm, func(file loader.Location) bool {
		return !strings.Contains(file.Path, "/torch/")
	}) {
		prefixes = append(prefixes, filepath.Dir(filepath.Dir(library.Path)))
	}
	for _, command := range []string{"hipcc", "rocminfo"} {
		if file, found := g.lookPath(command); found && !g.isShim(file.Locate()) {
			prefix := filepath.Dir(filepath.Dir(file.Real().Path))
			// Wheels that hold only the runtime belong to a framework, and are examined with it.
			if tree, whole := rocmtree.InWheels(g.Machine, prefix); whole {
				prefixes = append(prefixes, tree)
			} else if tree != "" && !g.Machine.IsDir(filepath.Join(prefix, "conda-meta")) {
				continue
			} else if prefix = strings.TrimSuffix(prefix, "/hip"); prefix != distroPrefix && prefix != "/" {
				prefixes = append(prefixes, prefix)
			}
		}
	}
	versioned := slices.Concat(g.Machine.Glob("/opt/rocm-[0-9]*"), g.Machine.Glob("/opt/rocm/core-[0-9]*"))
	slices.SortFunc(versioned, func(a, b string) int { return versionInPath(b).Compare(versionInPath(a)) })
	for _, prefix := range slices.Concat(prefixes, g.env.dirs("ROCM_PATH"), []string{optROCm}, versioned) {
		if !g.Machine.IsDir(prefix) || g.locate(prefix).Machine != g.Machine {
			continue
		}
		if prefix != distroPrefix && rocmtree.Is(g.Machine, g.Manifest, prefix) {
			return g.inspect(g.describeTree(prefix), g.Machine)
		}
	}
	// /usr may have one library for some other program's sake.
	if in := g.inspect(g.describeTree(distroPrefix), g.Machine); in.has(hip) || in.has(openCL) || in.has("rocminfo") {
		return in
	}
	return nil
}

// describeTree works out a layout through the machine, which may be a recorded one.
func (g gatherer) describeTree(prefix string) rocm.Toolchain {
	root := g.onMachine(prefix)
	t := rocm.Toolchain{
		Name: rocm.System, Source: rocm.Linked, Prefix: prefix, Version: rocmtree.Release(g.Machine, prefix),
	}
	// The distro's build goes by the host's release, and may be patched.
	if prefix == distroPrefix {
		t.Build = g.distro.Name()
		for _, release := range g.Manifest.Releases {
			forHost := func(b manifest.Build) bool { return b.Source == rocm.Distro && b.Platform == t.Build }
			// A backport has another soname.
			if slices.ContainsFunc(g.Manifest.Builds(release), forHost) &&
				g.Machine.HasLibrary(fmt.Sprint("libamdhip64.so.", release.Version.Major)) {
				t.Version = cmp.Or(t.Version, release.Version)
			}
		}
	}
	layout := g.Manifest.LayoutOf(manifest.Build{Release: manifest.Release{Version: t.Version}, Source: rocm.Linked})
	matches := func(patterns []string) []string {
		return mapped(root.Glob(patterns...), func(file loader.File) string {
			return strings.TrimPrefix(file.Path, prefix+"/")
		})
	}
	t.Layout.Libraries, t.Layout.Commands = matches(layout.Libraries), map[string]string{}
	for _, dir := range slices.Backward(matches(layout.Bin)) {
		for _, name := range knownCommands {
			if root.Join(dir).Join(name).Exists() {
				t.Layout.Commands[name] = filepath.Join(dir, name)
			}
		}
	}
	for _, dir := range slices.Backward(matches(append(layout.Bitcode, "lib/llvm-*/lib/clang/*/amdgcn/bitcode",
		"lib*/clang/*/amdgcn/bitcode", "lib64/rocm/llvm/lib/clang/*/amdgcn/bitcode"))) {
		if _, found := bitcodeIn(root.Join(dir)); found {
			t.Layout.Bitcode = dir
		}
	}
	if found := matches(layout.OpenCL); len(found) > 0 {
		t.Layout.OpenCL = found[0]
	}
	return t
}
