package manifest

import (
	"maps"
	"slices"
)

// Layout says where things are in a prefix, and what package scripts would have
// done there. data/layouts.toml explains each field.
type Layout struct {
	When
	Roots            Patterns            `toml:"roots"`
	Bin              []string            `toml:"bin"`
	FallbackBin      []string            `toml:"fallback_bin"`
	Libraries        []string            `toml:"libraries"`
	PrivateLibraries []string            `toml:"private_libraries"`
	HostLibraries    []string            `toml:"host_libraries"`
	RenamedWithHIP   Patterns            `toml:"renamed_with_hip"`
	Bitcode          []string            `toml:"bitcode"`
	OpenCL           []string            `toml:"opencl"`
	Commands         Patterns            `toml:"commands"`
	NotCommands      Patterns            `toml:"not_commands"`
	ShadowsHost      Patterns            `toml:"shadows_host"`
	OwnLibraries     Patterns            `toml:"own_libraries"`
	KernelDirs       Patterns            `toml:"kernel_dirs"`
	SearchPaths      map[string][]string `toml:"search_paths"`
	PathVariables    map[string][]string `toml:"path_variables"`
	Variables        map[string]string   `toml:"variables"`
	Omit             Patterns            `toml:"omit"`
	Launched         Patterns            `toml:"launched"`
	Clang            Patterns            `toml:"clang"`
	NotRelocated     Patterns            `toml:"not_relocated"`
	// HostData maps the absolute path of a data file to the libraries in .host that open it.
	HostData map[string]Patterns `toml:"host_data"`
	Links    []Link              `toml:"links"`
	Files    []File              `toml:"files"`
	Rewrites []Rewrite           `toml:"rewrites"`
}

// Link makes Path lead to To, or links Each match of a pattern Into a directory.
type Link struct {
	Path string `toml:"path"`
	To   string `toml:"to"`
	Each string `toml:"each"`
	Into string `toml:"into"`
	// Beside is a path without which the link is not made.
	Beside string `toml:"beside"`
}

// File is written where no package brought it, unless its text comes to nothing.
type File struct {
	Path string `toml:"path"`
	Text string `toml:"text"`
	// Beside is a path without which the file is not made.
	Beside string `toml:"beside"`
}

// Rewrite replaces a regular expression in small text files.
type Rewrite struct {
	Files   string `toml:"files"`
	Pattern string `toml:"pattern"`
	With    string `toml:"with"`
}

// LayoutOf folds the layouts of a build into one.
func (m *Manifest) LayoutOf(b Build) Layout {
	all := Layout{
		SearchPaths: map[string][]string{}, PathVariables: map[string][]string{}, Variables: map[string]string{},
		HostData: map[string]Patterns{},
	}
	for _, layout := range m.Layouts {
		if !layout.matches(b) {
			continue
		}
		all.Roots = append(all.Roots, layout.Roots...)
		all.Bin = append(all.Bin, layout.Bin...)
		all.Libraries = append(all.Libraries, layout.Libraries...)
		all.PrivateLibraries = append(all.PrivateLibraries, layout.PrivateLibraries...)
		all.HostLibraries = append(all.HostLibraries, layout.HostLibraries...)
		all.RenamedWithHIP = append(all.RenamedWithHIP, layout.RenamedWithHIP...)
		all.Bitcode = append(all.Bitcode, layout.Bitcode...)
		all.OpenCL = append(all.OpenCL, layout.OpenCL...)
		all.Commands = append(all.Commands, layout.Commands...)
		all.NotCommands = append(all.NotCommands, layout.NotCommands...)
		all.ShadowsHost = append(all.ShadowsHost, layout.ShadowsHost...)
		all.OwnLibraries = append(all.OwnLibraries, layout.OwnLibraries...)
		all.KernelDirs = append(all.KernelDirs, layout.KernelDirs...)
		all.FallbackBin = append(all.FallbackBin, layout.FallbackBin...)
		all.Omit = append(all.Omit, layout.Omit...)
		all.Launched = append(all.Launched, layout.Launched...)
		all.Clang = append(all.Clang, layout.Clang...)
		all.NotRelocated = append(all.NotRelocated, layout.NotRelocated...)
		maps.Copy(all.HostData, layout.HostData)
		all.Links = append(all.Links, layout.Links...)
		all.Files = append(all.Files, layout.Files...)
		all.Rewrites = append(all.Rewrites, layout.Rewrites...)
		for variable, dirs := range layout.SearchPaths {
			all.SearchPaths[variable] = append(all.SearchPaths[variable], dirs...)
		}
		for variable, paths := range layout.PathVariables {
			all.PathVariables[variable] = slices.Concat(paths, all.PathVariables[variable])
		}
		maps.Copy(all.Variables, layout.Variables)
	}
	return all
}
