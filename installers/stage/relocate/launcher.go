package relocate

import (
	"bytes"
	"context"
	_ "embed"
	"maps"
	"path"
	"slices"
	"text/template"

	"rocmup/internal/plain"
	"rocmup/rocm"
	"rocmup/store/tree"
)

// addLaunchers puts a script in front of the programs that need variables: compilers always, and every command if
// .host has programs that it may run.
//
// A program keeps its name and its depth, since it may go by argv[0], $ORIGIN or its neighbours. It moves to a hidden
// directory beside its own, in which links stand for the neighbours.
func (t Tree) addLaunchers(_ context.Context, items []tree.Item) error {
	clang := t.matching(items, t.rules.Clang)
	files := t.launched(slices.Concat(clang, t.matching(items, t.rules.Launched)))
	dirs := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		destination := files[name]
		if files[destination] != "" {
			destination = rocm.BehindLauncher(destination)
		}
		if err := t.Builder.Move(name, rocm.BehindLauncher(name), destination); err != nil {
			return err
		}
		script, err := t.launcher(name, slices.Contains(clang, name))
		if err != nil {
			return err
		}
		if err := t.Builder.WriteFile(name, script, 0o755); err != nil {
			return err
		}
		dirs[path.Dir(name)] = true
	}
	for _, item := range items {
		if dirs[path.Dir(item.Path)] && files[item.Path] == "" {
			if err := t.Builder.Symlink(rocm.BehindLauncher(item.Path), item.Path); err != nil {
				return err
			}
		}
	}
	return nil
}

// launched maps each path that gets a launcher to the file that it leads to.
func (t Tree) launched(names []string) map[string]string {
	if layout := t.Toolchain.Layout; len(layout.FallbackPath) > 0 || len(layout.SearchPaths["PERL5LIB"]) > 0 {
		for _, command := range layout.Commands {
			dir, _ := t.Builder.Resolve(path.Dir(command))
			names = append(names, path.Join(dir, path.Base(command)))
		}
	}
	files := map[string]string{}
	for _, name := range names {
		if file, exists := t.Builder.Resolve(name); exists && t.Builder.IsExecutable(file) {
			files[name] = file
		}
	}
	// A link into another directory already leads to the launcher there.
	maps.DeleteFunc(files, func(name, file string) bool { return files[file] != "" && path.Dir(file) != path.Dir(name) })
	return files
}

//go:embed launcher.sh.tmpl
var launcherText string

var launcherTemplate = template.Must(template.New("launcher").Funcs(template.FuncMap{
	"quote": plain.Quote,
	"inPrefix": func(name string) string {
		if name == "." {
			return `"$_prefix"`
		}
		return `"$_prefix"/` + plain.Quote(name)
	},
	"backward": func(dirs []string) []string {
		dirs = slices.Clone(dirs)
		slices.Reverse(dirs)
		return dirs
	},
}).Parse(launcherText))

func (t Tree) launcher(name string, isClang bool) ([]byte, error) {
	layout := t.Toolchain.Layout
	var script bytes.Buffer
	err := launcherTemplate.Execute(&script, struct {
		Path, Program string
		Layout        rocm.Layout
		Variables     []string
		IsClang       bool
		RunPath       []string
	}{
		Path: name, Program: rocm.BehindLauncher(name), Layout: layout,
		Variables: t.variablesOfAnyToolchain(),
		IsClang:   isClang, RunPath: layout.SearchPaths["LD_LIBRARY_PATH"],
	})
	return script.Bytes(), err
}

// variablesOfAnyToolchain lists the variables that rocmup may have set for another toolchain, search paths aside.
func (t Tree) variablesOfAnyToolchain() []string {
	names := []string{"OCL_ICD_VENDORS"}
	for _, layout := range t.Manifest.Layouts {
		names = slices.AppendSeq(slices.AppendSeq(names, maps.Keys(layout.PathVariables)), maps.Keys(layout.Variables))
	}
	slices.Sort(names)
	// ROCM_PATH tells whose the others are, and the launcher replaces it.
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		return name == "ROCM_PATH" || !rocm.IsVariableName(name)
	})
}
