package doctor

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"rocmup/internal/loader"
	"rocmup/internal/toolchain"
)

type environment map[string]string

func parseEnvironment(environ []string) environment {
	env := environment{}
	for _, entry := range environ {
		if name, value, ok := strings.Cut(entry, "="); ok {
			env[name] = value
		}
	}
	return env
}

func (e environment) list() (environ []string) {
	for _, name := range slices.Sorted(maps.Keys(e)) {
		environ = append(environ, name+"="+e[name])
	}
	return environ
}

// dirs splits a search path. Relative entries depend on where a program starts, and are left out.
func (e environment) dirs(name string) (dirs []string) {
	for dir := range strings.SplitSeq(e[name], ":") {
		if filepath.IsAbs(dir) {
			dirs = appendNew(dirs, filepath.Clean(dir))
		}
	}
	return dirs
}

// show spells a variable for a finding's evidence.
func (e environment) show(name string) string { return fmt.Sprintf("%s=%s", name, quote(e[name])) }

// localise turns a recorded machine's paths into rocmup's home into those of this home.
func (f *facts) localise(env environment) environment {
	if f.Machine.IsLocal() {
		return env
	}
	for name, value := range env {
		entries := strings.Split(value, ":")
		for i, entry := range entries {
			entries[i] = f.localPath(entry)
		}
		env[name] = strings.Join(entries, ":")
	}
	return env
}

func (f *facts) localPath(path string) string {
	for _, t := range []toolchain.Toolchain{f.Toolchain, f.Current} {
		if _, rest, ok := strings.Cut(path+"/", "/toolchains/"+t.Name+"/"); ok && t.Prefix != "" {
			return t.Path(rest)
		}
	}
	if strings.HasPrefix(path, "/") {
		for _, dir := range []string{f.Installed.Home.Dir, f.Toolchain.LinkedDir} {
			if recorded := f.here.Anonymous(dir); within(path, recorded) {
				return dir + path[len(recorded):]
			}
		}
	}
	return path
}

// locate says which machine a variable's path is on: toolchains are on this one.
func (f *facts) locate(path string) loader.File {
	for _, dir := range []string{f.Toolchain.Prefix, f.Toolchain.LinkedDir, f.Current.Prefix, f.Installed.Home.Dir} {
		if within(path, dir) {
			return loader.File{Machine: f.here, Path: path}
		}
	}
	return f.onMachine(path)
}

func (f *facts) locateAll(paths []string) (files []loader.File) {
	for _, path := range paths {
		files = append(files, f.locate(path))
	}
	return files
}

func (f *facts) onMachine(path string) loader.File {
	return loader.File{Machine: f.Machine, Path: path}
}

// setByRocmup reports whether a path belongs to the toolchain that applies now, which need not be the one examined.
func (f *facts) setByRocmup(path string) bool {
	return within(path, f.Current.Prefix) || within(path, f.Current.OpenCLVendors) || within(path, f.Current.LinkedDir)
}

// isAbsent is false for a path of which a recorded machine says nothing.
func isAbsent(file loader.File) bool {
	top, _, _ := strings.Cut(strings.TrimPrefix(file.Path, "/"), "/")
	return !file.Exists() && (file.Machine.IsLocal() || file.Machine.Exists("/"+top))
}

func within(path, dir string) bool {
	return dir != "" && (filepath.Clean(path) == dir || strings.HasPrefix(filepath.Clean(path), dir+"/"))
}
