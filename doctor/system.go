package doctor

import (
	"path/filepath"
	"slices"
	"strings"

	"rocmup/internal/toolchain"
	"rocmup/internal/version"
	"rocmup/manifest"
)

// distroPrefix is where a distro's own packages put ROCm.
const distroPrefix = "/usr"

// findSystemROCm returns the ROCm that the user meets without rocmup, or nil.
func (f *facts) findSystemROCm() *installation {
	var prefixes []string
	for _, command := range []string{"hipcc", "rocminfo"} {
		if file, found := f.lookPath(command); found && !f.isShim(file) {
			prefix := filepath.Dir(filepath.Dir(file.Real().Path))
			if prefix = strings.TrimSuffix(prefix, "/hip"); prefix != distroPrefix && prefix != "/" {
				prefixes = append(prefixes, prefix)
			}
		}
	}
	versioned := slices.Concat(f.Machine.Glob("/opt/rocm-[0-9]*"), f.Machine.Glob("/opt/rocm/core-[0-9]*"))
	slices.SortFunc(versioned, func(a, b string) int { return versionInPath(b).Compare(versionInPath(a)) })
	for _, prefix := range slices.Concat(prefixes, f.env.dirs("ROCM_PATH"), []string{"/opt/rocm"}, versioned, []string{distroPrefix}) {
		if !f.Machine.IsDir(prefix) || f.locate(prefix).Machine != f.Machine {
			continue
		}
		in := f.inspect(f.describeTree(prefix), f.Machine)
		// /usr may have one library for some other program's sake.
		if prefix == distroPrefix && !in.has(hip) && !in.has(openCL) && !in.has("rocminfo") {
			break
		}
		if !in.Version.IsZero() && f.Machine.Exists(prefix+"/.info") || slices.ContainsFunc(f.hardware.Parts, func(part manifest.Part) bool { return in.has(part.Component) }) {
			return in
		}
	}
	return nil
}

// describeTree works out a layout through the machine, which may be a recorded one.
func (f *facts) describeTree(prefix string) toolchain.Toolchain {
	root := f.onMachine(prefix)
	t := toolchain.Toolchain{Name: toolchain.System, Source: toolchain.Linked, Prefix: prefix, Version: versionInPath(root.Real().Path)}
	for _, file := range root.Join(".info").Find("version*") {
		if v, err := version.Parse(f.Machine.Value(file.Path)); err == nil {
			t.Version = v
			break
		}
	}
	layout := f.Manifest.LayoutOf(manifest.Build{Release: manifest.Release{Version: t.Version}, Source: toolchain.Linked})
	matches := func(patterns []string) (paths []string) {
		for _, pattern := range patterns {
			for _, file := range globIn(root, pattern) {
				paths = append(paths, strings.TrimPrefix(file.Path, prefix+"/"))
			}
		}
		return paths
	}
	t.Layout.Libraries, t.Layout.Commands = matches(layout.Libraries), map[string]string{}
	for _, dir := range slices.Backward(matches(layout.Bin)) {
		for _, name := range knownCommands {
			if root.Join(dir).Join(name).Exists() {
				t.Layout.Commands[name] = filepath.Join(dir, name)
			}
		}
	}
	for _, dir := range slices.Backward(matches(append(layout.Bitcode, "lib/llvm-*/lib/clang/*/amdgcn/bitcode", "lib*/clang/*/amdgcn/bitcode", "lib64/rocm/llvm/lib/clang/*/amdgcn/bitcode"))) {
		if bitcodeIn(root.Join(dir)) != nil {
			t.Layout.Bitcode = dir
		}
	}
	if found := matches(layout.OpenCL); len(found) > 0 {
		t.Layout.OpenCL = found[0]
	}
	return t
}

// versionInPath reads /opt/rocm-6.4.1/lib and /opt/rocm/core-7.13. It is zero for other paths.
func versionInPath(path string) version.Version {
	for name := range strings.SplitSeq(path, "/") {
		if rest, ok := strings.CutPrefix(strings.Replace(name, "core-", "rocm-", 1), "rocm-"); ok {
			if v, err := version.Parse(rest); err == nil {
				return v
			}
		}
	}
	return version.Version{}
}
