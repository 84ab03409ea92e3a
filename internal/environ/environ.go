// Package environ reads and edits a process's variables.
package environ

import (
	"maps"
	"slices"
	"strings"
)

// Variables is an environment.
type Variables map[string]string

// Parse reads NAME=VALUE entries. Of two with one name, the last counts.
func Parse(environ []string) Variables {
	v := make(Variables, len(environ))
	for _, entry := range environ {
		if name, value, ok := strings.Cut(entry, "="); ok {
			v[name] = value
		}
	}
	return v
}

func (v Variables) Get(name string) string { return v[name] }

func (v Variables) Entries() []string {
	environ := make([]string, 0, len(v))
	for _, name := range slices.Sorted(maps.Keys(v)) {
		environ = append(environ, name+"="+v[name])
	}
	return environ
}

// List splits a search path. Empty entries, which mean the current directory, are dropped.
func (v Variables) List(name string) []string {
	return strings.FieldsFunc(v[name], func(r rune) bool { return r == ':' })
}

func (v Variables) SetList(name string, entries []string) {
	if len(entries) == 0 {
		delete(v, name)
		return
	}
	v[name] = strings.Join(entries, ":")
}

// Prepend puts entries first in a search path, also those that were further back.
func (v Variables) Prepend(name string, entries ...string) {
	rest := slices.DeleteFunc(v.List(name), func(entry string) bool { return slices.Contains(entries, entry) })
	v.SetList(name, slices.Concat(entries, rest))
}

// Append puts entries last in a search path, unless they are in it already.
func (v Variables) Append(name string, entries ...string) {
	list := v.List(name)
	absent := slices.DeleteFunc(slices.Clone(entries), func(entry string) bool { return slices.Contains(list, entry) })
	v.SetList(name, slices.Concat(list, absent))
}

// Remove takes entries out of a search path, and leaves one without them untouched.
func (v Variables) Remove(name string, unwanted func(entry string) bool) {
	if entries := v.List(name); slices.ContainsFunc(entries, unwanted) {
		v.SetList(name, slices.DeleteFunc(entries, unwanted))
	}
}
