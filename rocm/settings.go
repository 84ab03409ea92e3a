package rocm

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxSetting limits the length of one variable's name and value. Shims read every setting on every call.
const maxSetting = 4096

// Settings are environment variables that go with a toolchain. A value in the user's own environment wins.
type Settings map[string]string

// With returns a copy that has some variables set and others removed. It is nil if none is left.
func (s Settings) With(set Settings, unset []string) Settings {
	result := Settings{}
	maps.Copy(result, s)
	maps.Copy(result, set)
	for _, name := range unset {
		delete(result, name)
	}
	if len(result) == 0 {
		return nil
	}
	return result
}

// Names lists the variables, sorted.
func (s Settings) Names() []string { return slices.Sorted(maps.Keys(s)) }

// Assignments lists the variables as NAME=VALUE, sorted.
func (s Settings) Assignments() (assignments []string) {
	for _, name := range s.Names() {
		assignments = append(assignments, name+"="+s[name])
	}
	return assignments
}

// CheckSetting refuses a variable that cannot be kept with the toolchain.
func (t Toolchain) CheckSetting(name, value string) error {
	_, isList := t.Layout.SearchPaths[name]
	_, isPath := t.Layout.PathVariables[name]
	var reason string
	switch {
	case len(name)+len(value) > maxSetting:
		reason = fmt.Sprintf("its name and value are longer than %d bytes", maxSetting)
	case !IsVariableName(name):
		reason = "a variable's name has only letters, digits and _, and does not start with a digit"
	case isList || name == "PATH" || name == "LD_LIBRARY_PATH":
		reason = "rocmup adds the toolchain's directories to it\n\texport it in your shell instead: your own entries stay"
	case isPath || slices.Contains(OpenCLVariables, name):
		reason = "rocmup points it at the toolchain\n\tto use another directory's ROCm, run: rocmup link NAME DIR"
	case strings.HasPrefix(name, "ROCMUP_"):
		reason = "it is one of rocmup's own variables\n\texport it in your shell instead"
	case !utf8.ValidString(value) || strings.ContainsFunc(value, unicode.IsControl):
		reason = "its value holds a line break, or another character that is not text"
	default:
		return nil
	}
	return fmt.Errorf("cannot set %.80q: %s", name, reason)
}

// OpenCLVariables name the directory of ICD files. ROCm's loader read the second one until February 2020.
var OpenCLVariables = []string{"OCL_ICD_VENDORS", "OPENCL_VENDOR_PATH"}
