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

// moduleName is what users load: rocm/6.4.1.
const moduleName = "rocm"

// WriteModules makes dir/rocm hold a module for each toolchain, and returns
// their paths. Files that this home wrote earlier are replaced or removed, and
// no others.
func (in Installed) WriteModules(dir string, formats []ModuleFormat, keepLibraryPath bool) ([]string, error) {
	dir = filepath.Join(dir, moduleName)
	files := map[string]string{}
	var modules []string
	for _, format := range formats {
		for _, t := range in.State.Toolchains {
			path := filepath.Join(dir, t.Name+format.suffix())
			files[path] = in.module(format, t, keepLibraryPath)
			modules = append(modules, path)
		}
		// A site that has chosen its own default keeps it.
		if rc := filepath.Join(dir, ".modulerc"+format.suffix()); in.State.Default != rocm.System && !in.isForeign(rc) {
			files[rc] = format.header(in.moduleMark()) + format.call("module-version",
				moduleName+"/"+in.State.Default, "default")
		}
	}
	if i := slices.IndexFunc(modules, in.isForeign); i >= 0 {
		return nil, fault.Errorf("cannot replace %q: it was not written from this home", modules[i]).
			Next("move it away, or choose another directory")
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

func (in Installed) isForeign(path string) bool {
	text, err := os.ReadFile(path)
	return !errors.Is(err, fs.ErrNotExist) && !strings.Contains(string(text), in.moduleMark())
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
	lines := []string{format.header(in.moduleMark()), format.preamble(description, help)}
	for _, name := range sortedKeys(s.lists) {
		lines = append(lines, format.call("prepend-path", name, strings.Join(s.lists[name], ":")))
	}
	if len(s.fallbackPath) > 0 {
		lines = append(lines, format.call("append-path", "PATH", strings.Join(s.fallbackPath, ":")))
	}
	for _, name := range sortedKeys(s.paths) {
		lines = append(lines, format.push(name, s.paths[name]))
	}
	maps.Copy(s.defaults, s.kept)
	for _, name := range sortedKeys(s.defaults) {
		lines = append(lines, format.pushDefault(name, s.defaults[name]))
	}
	return strings.Join(lines, "")
}
