package doctor

import (
	"cmp"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"rocmup/doctor/gpucode"
	"rocmup/machine/host"
	"rocmup/machine/loader"
	"rocmup/manifest"
	"rocmup/rocm"
	"rocmup/store/tree"
)

func (g gatherer) readInstallation() {
	switch {
	case g.Toolchain.Prefix != "":
		g.rocm = g.inspect(g.Toolchain, g.here)
	case g.Release.IsZero():
		g.rocm = g.findSystemROCm()
	}
	if g.rocm == nil {
		return
	}
	in, root := g.rocm, g.fileAt(g.rocm.root)
	g.release = in.Version
	in.gone, in.lost, in.unopenable = !root.Exists(), g.lostFiles(), g.unopenableParts()
	in.kernelTargets = kernelTargetsIn(append(mapped(in.Layout.Libraries, root.Join), root.Join("rocblas/lib"))...)
	// Clang prefers a GCC in its prefix. Conda's has one, and so does a toolchain whose host had no headers.
	in.hasGCC = in.Prefix != distroPrefix && (root.Join("lib/gcc").Exists() || root.Join("llvm/lib/gcc").Exists())
	in.hasTargetList, in.hasTopBitcode = mentionsAny(root.Join("bin/target.lst"), "gfx"), root.Join(usualBitcodeDir).Exists()
	in.hasCMake = len(root.Glob("lib*/cmake/hip/hip-config.cmake", "lib/*/cmake/hip/hip-config.cmake")) > 0
	if len(in.Selection.GPUs) > 0 {
		receipt, _ := rocm.ReadReceipt(in.Prefix) // A receipt that cannot be read omits nothing.
		in.omittedGPUs = receipt.OmittedGPUs
	}
}

// fileAt gives a location back its machine.
func (g gatherer) fileAt(location loader.Location) loader.File {
	if location.Local && (!g.Machine.IsLocal() || g.Toolchain.Prefix != "" && g.rocm.holds(location)) {
		return loader.File{Machine: g.here, Path: location.Path}
	}
	return g.onMachine(location.Path)
}

// inspect finds the parts of a tree.
func (g gatherer) inspect(t rocm.Toolchain, machine *host.Machine) *installation {
	root := loader.File{Machine: machine, Path: t.Prefix}
	in := &installation{
		Toolchain: t, root: root.Locate(), libraries: map[string]string{},
		parts: map[rocm.Component]partFiles{}, commands: map[string]loader.Location{},
	}
	libraries := librariesOf(root, t.Layout)
	for _, part := range g.hardware.Parts {
		in.parts[part.Component] = findPart(root, t.Layout, part, libraries)
	}
	for _, name := range knownCommands {
		if file := commandOf(root, t.Layout, name); file.Exists() {
			in.commands[name] = file.Locate()
		}
	}
	if file, found := bitcodeIn(root.Join(t.Layout.Bitcode)); found && t.Layout.Bitcode != "" {
		in.parts[deviceLibs], in.producer = partFiles{libraries: []loader.Location{file.Locate()}}, producerOf(file)
	}
	// /usr may have several clangs, and any of them may be the one behind hipcc.
	clangs := filter(in.parts[hipcc].helpers, func(file loader.Location) bool { return filepath.Base(file.Path) == "clang" })
	if len(clangs) > 0 && t.Prefix != distroPrefix {
		in.clang, in.llvm = clangs[0], llvmOf(loader.File{Machine: machine, Path: clangs[0].Path})
	}
	return in
}

// librariesOf lists the files that may be ROCm's libraries, each directory's in the order of their names.
func librariesOf(root loader.File, layout rocm.Layout) (files []loader.File) {
	for _, dir := range layout.Libraries {
		files = append(files, root.Join(dir).Find("lib[ahMr]*.so*")...)
	}
	if layout.OpenCL != "" {
		files = append(files, root.Join(layout.OpenCL))
	}
	return files
}

func commandOf(root loader.File, layout rocm.Layout, name string) loader.File {
	return root.Join(cmp.Or(layout.Commands[name], "bin/"+name))
}

func findPart(root loader.File, layout rocm.Layout, part manifest.Part, libraries []loader.File) (files partFiles) {
	for _, pattern := range part.Libraries {
		matches := func(file loader.File) bool {
			return manifest.Patterns{pattern}.Match(filepath.Base(file.Path)) && file.Exists()
		}
		if i := slices.IndexFunc(libraries, matches); i >= 0 {
			files.libraries = append(files.libraries, libraries[i].Locate())
		}
	}
	for _, name := range part.Commands {
		if file := commandOf(root, layout, name); file.Exists() {
			files.commands = append(files.commands, file.Locate())
		}
	}
	if _, present := files.main(); !present {
		return files
	}
	// One of each name is enough: /usr may have several LLVMs.
	seen := map[string]bool{}
	for _, file := range root.Glob(part.Helpers...) {
		if name := filepath.Base(file.Path); !seen[name] {
			seen[name], files.helpers = true, append(files.helpers, file.Locate())
		}
	}
	return files
}

// lostFiles looks at the main files only. `rocmup verify` looks at all of them.
func (g gatherer) lostFiles() []string {
	in := g.rocm
	paths := append(slices.Sorted(maps.Values(in.Layout.Commands)), in.Layout.OpenCL, in.Layout.Bitcode)
	var lacking manifest.Patterns
	for _, part := range g.hardware.Parts {
		if slices.Contains(in.Components, part.Component) && len(in.parts[part.Component].libraries) == 0 {
			lacking = append(lacking, part.Libraries...)
		}
	}
	if lacking != nil && in.isUnpacked() {
		receipt, _ := rocm.ReadReceipt(in.Prefix) // Records that cannot be read name no files.
		inventory, _ := tree.ReadInventory(in.Prefix)
		for _, p := range receipt.Packages {
			paths = append(paths, filter(inventory.Files(p.Name),
				func(path string) bool { return lacking.Match(filepath.Base(path)) })...)
		}
	}
	return filter(paths, func(path string) bool { return path != "" && !g.fileAt(in.root).Join(path).Exists() })
}

// unopenableParts relies on the manifest where a library's file does not say what it opens.
func (g gatherer) unopenableParts() (missing []dlopen) {
	for _, part := range g.hardware.Parts {
		location, present := first(g.rocm.parts[part.Component].libraries)
		for _, open := range part.Opens {
			opener := g.fileAt(location)
			opened, _ := g.hardware.PartOf(open.Library)
			if !present || !g.presumesOpen(open) || g.rocm.has(opened.Component) || mentionsAny(opener, open.Library) {
				continue
			}
			// A file that is not ELF opens nothing, but a recorded machine may hold only the names of files.
			if _, err := opener.Machine.Object(opener.Path); err == nil || !g.rocm.isUnpacked() {
				missing = append(missing, dlopen{opener.Path, open.Library, opened.Component})
			}
		}
	}
	return missing
}

var targetInName = regexp.MustCompile(`gfx[0-9a-f]{3,4}\b|gfx\d+(-\d)?-generic`)

// kernelTargetsIn lists the GPUs that a rocBLAS has files for, which is more reliable than any table.
func kernelTargetsIn(dirs ...loader.File) (ids []gpucode.TargetID) {
	for _, dir := range dirs {
		for _, library := range dir.Glob("rocblas/library", "rocblas/*/library", "library") {
			for _, file := range library.Find("*gfx*") {
				if name := targetInName.FindString(strings.ReplaceAll(filepath.Base(file.Path), "_", ".")); name != "" {
					ids = appendNew(ids, gpucode.TargetID(name))
				}
			}
		}
	}
	slices.Sort(ids)
	return ids
}
