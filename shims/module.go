package shims

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"rocmup/internal/fault"
	"rocmup/rocm"
)

// ModuleName is what users load: rocm/6.4.1.
const ModuleName = "rocm"

// ModuleOptions say how modules are written.
type ModuleOptions struct {
	Formats         []string
	KeepLibraryPath bool
	// SpareForeign passes over a module that this home did not write, which is else an error.
	SpareForeign bool
}

// WriteModules makes dir/rocm hold a module for each toolchain, and returns
// their paths. Files that this home wrote earlier are replaced or removed, and
// no others.
func (in Installed) WriteModules(dir string, options ModuleOptions) ([]string, error) {
	dir = filepath.Join(dir, ModuleName)
	files := map[string]string{}
	var modules []string
	for _, name := range options.Formats {
		format, err := ParseModuleFormat(name)
		if err != nil {
			return nil, err
		}
		for _, t := range in.State.Toolchains {
			path := filepath.Join(dir, t.Name+format.suffix())
			if !in.isForeign(path) {
				files[path], modules = in.module(format, t, options.KeepLibraryPath), append(modules, path)
			} else if !options.SpareForeign {
				return nil, fault.Errorf("cannot replace %q: it was not written from this home", path).
					Next("move it away, or choose another directory")
			}
		}
		// A site that has chosen its own default keeps it.
		if rc := filepath.Join(dir, ".modulerc"+format.suffix()); in.State.Default != rocm.System && !in.isForeign(rc) {
			files[rc] = format.header(in.moduleMark()) + format.call("module-version",
				ModuleName+"/"+in.State.Default, "default")
		}
	}
	// Modules are for other users, whatever the umask is. The directory above decides who can reach them.
	_, absent := os.Stat(dir)
	err := os.MkdirAll(dir, 0o755)
	if err == nil && absent != nil {
		err = os.Chmod(dir, 0o755)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot write modules: %w", err)
	}
	for path, text := range files {
		if old, _ := os.ReadFile(path); string(old) == text {
			continue
		}
		if err := renameio.WriteFile(path, []byte(text), 0o644, renameio.WithTempDir(dir), renameio.IgnoreUmask()); err != nil {
			return nil, fmt.Errorf("cannot write %q: %w", path, err)
		}
	}
	return modules, in.removeStaleModules(dir, files)
}

// removeStaleModules spares the modules of installed toolchains in a format that was not asked for.
func (in Installed) removeStaleModules(dir string, written map[string]string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if written[path] == "" && !in.State.Has(strings.TrimSuffix(entry.Name(), lua{}.suffix())) && !in.isForeign(path) {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}

func (in Installed) moduleMark() string {
	return "Written by rocmup modulefiles from " + in.Home.Dir + ". Edits will be lost."
}

// WroteModule reports whether a file is marked as written from this home.
func (in Installed) WroteModule(path string) bool {
	text, _ := os.ReadFile(path) // What cannot be read has no mark.
	return strings.Contains(string(text), in.moduleMark())
}

func (in Installed) isForeign(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist) && !in.WroteModule(path)
}

func (in Installed) module(format ModuleFormat, t rocm.Toolchain, keepLibraryPath bool) string {
	s := settingsOf(t).forShell(keepLibraryPath)
	if !reachesCommands(t, s.lists["PATH"]) {
		s.lists["PATH"] = append(s.lists["PATH"], in.Home.Shims())
	}
	s.lists["PATH"] = append(s.lists["PATH"], in.Home.Bin())
	// With these two, shims and a shell's hook agree with the module.
	s.paths["ROCMUP_HOME"], s.paths[toolchainVariable] = in.Home.Dir, t.Name
	description := fmt.Sprintf("ROCm %s (%s)", t.Name, t.Source)
	help := fmt.Sprintf("%s: %s, in %s.\nIt sets PATH, LD_LIBRARY_PATH, ROCM_PATH and the like, and puts rocmup on PATH.\n"+
		"To check it on this node, run: rocmup doctor", description, t.Contents(), t.Prefix)
	lines := []string{format.header(in.moduleMark()), format.preamble(description, help),
		format.refuseWithout(t.Prefix, in.Home.Details(t.Name), "ROCm "+t.Name+" is no longer installed in "+in.Home.Dir)}
	for _, name := range sortedKeys(s.lists) {
		lines = append(lines, format.call("prepend-path", name, strings.Join(s.lists[name], ":")))
	}
	if len(s.fallbackPath) > 0 {
		lines = append(lines, format.call("append-path", "PATH", strings.Join(s.fallbackPath, ":")))
	}
	for _, name := range sortedKeys(s.paths) {
		lines = append(lines, format.push(name, s.paths[name]))
	}
	// The nodes of a cluster read one file, and a variable that suits one node's GPUs can hide another's.
	scopes := slices.Sorted(maps.Keys(t.ByGPUs))
	cases := make([]gpuCase, len(scopes))
	for i, scope := range scopes {
		cases[i] = gpuCase{scope, defaultsIn(format, t, scope)}
	}
	if len(cases) == 0 {
		return strings.Join(lines, "") + defaultsIn(format, t, rocm.Everywhere)
	}
	return strings.Join(lines, "") + format.byGPUs(cases, defaultsIn(format, t, rocm.Everywhere))
}

// defaultsIn sets the variables that the user's own outrank, as they are on the machines of a scope.
func defaultsIn(format ModuleFormat, t rocm.Toolchain, scope rocm.Scope) string {
	t.Settings = t.ByGPUs.Over(t.Common, func() rocm.Scope { return scope })
	s := settingsOf(t)
	maps.Copy(s.defaults, s.kept)
	var text strings.Builder
	for _, name := range sortedKeys(s.defaults) {
		text.WriteString(format.pushDefault(name, s.defaults[name]))
	}
	return text.String()
}
