package shims

import (
	"maps"
	"slices"
	"strings"

	"rocmup/internal/environ"
	"rocmup/rocm"
)

// Binding says how a shell is tied to its toolchain.
type Binding int

const (
	// Chosen is the toolchain that applies for now.
	Chosen Binding = iota
	// Fixed holds whatever the directory and the default.
	Fixed
	// Unavailable stands for a toolchain that applies and cannot be had. The
	// shims go first, to say so rather than let the system's hipcc run.
	Unavailable
)

// ScriptOptions shape a script.
type ScriptOptions struct {
	// Shell is POSIX sh if nil.
	Shell   Shell
	Binding Binding
	// KeepLibraryPath leaves LD_LIBRARY_PATH as the user has it.
	KeepLibraryPath bool
	// Startup suits a start-up file, whose variables every later program
	// inherits: rocmup and the shims go first on PATH, so that programs in other
	// directories find their own pins, and the hook also serves scripts.
	Startup bool
	// Rocmup, if set, is the program that a hook calls to follow cd and use.
	Rocmup string
	// Dir is the shell's working directory.
	Dir string
}

// Script returns the commands that take a shell from environ to t. Every
// statement ends in a semicolon, as an unquoted eval joins the lines.
func (in Installed) Script(entries []string, t rocm.Toolchain, options ScriptOptions) string {
	shell := options.Shell
	if shell == nil {
		shell = posix{}
	}
	set, unset := in.Changes(entries, t, options)
	var script strings.Builder
	for _, name := range unset {
		script.WriteString(shell.unset(name) + ";\n")
	}
	for _, name := range sortedKeys(set) {
		script.WriteString(shell.export(name, set[name]) + ";\n")
	}
	if options.Rocmup != "" {
		script.WriteString(shell.hook(in, options))
	}
	return script.String()
}

// Changes returns what Script sets and unsets. The toolchain's variables are
// all set, changed or not, so that the result can be read or saved.
func (in Installed) Changes(entries []string, t rocm.Toolchain,
	options ScriptOptions) (set map[string]string, unset []string) {
	before := environ.Parse(entries)
	after := in.shellVariables(maps.Clone(before), t, options)
	for _, name := range sortedKeys(before) {
		if _, stays := after[name]; !stays {
			unset = append(unset, name)
		}
	}
	r := parseRecord(after[recordVariable])
	always := slices.Concat(r.lists, sortedKeys(r.set), []string{recordVariable})
	if options.Binding == Fixed {
		always = append(always, toolchainVariable)
	}
	maps.DeleteFunc(after, func(name, value string) bool {
		old, had := before[name]
		return had && old == value && !slices.Contains(always, name) && !slices.Contains(r.kept, digestOf(name, value))
	})
	return after, unset
}

func (in Installed) shellVariables(v environ.Variables, t rocm.Toolchain, options ScriptOptions) environ.Variables {
	in.undo(v, t)
	if options.Binding == Fixed {
		v[toolchainVariable] = t.Name
	}
	if v["PATH"] == "" {
		v["PATH"] = systemPath
	}
	if options.Startup {
		v.Prepend("PATH", in.Home.Shims(), in.Home.Bin())
	}
	in.apply(v, t, in.forThisHost(settingsOf(t).forShell(options.KeepLibraryPath), t))
	if options.Binding == Unavailable || options.Startup && v[toolchainVariable] == "" {
		v.Prepend("PATH", in.Home.Shims())
	}
	return v
}

func (s settings) forShell(keepLibraryPath bool) settings {
	if keepLibraryPath {
		delete(s.lists, libraryPathVariable)
	}
	return s
}
