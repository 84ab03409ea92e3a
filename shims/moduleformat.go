package shims

import (
	_ "embed"
	"fmt"
	"path/filepath"
	"strings"

	"rocmup/home"
	"rocmup/rocm"
)

// ModuleFormat is a language of module files.
type ModuleFormat interface {
	suffix() string
	header(comment string) string
	// preamble describes the module, and allows one ROCm at a time.
	preamble(description, help string) string
	// refuseWithout fails the load if a toolchain is gone. Its prefix alone may linger for running jobs, so the file
	// of its details counts too, in a state that has such files.
	refuseWithout(prefix, details, message string) string
	// call takes a command's name as Tcl spells it.
	call(command string, arguments ...string) string
	// push sets a variable, whose earlier value unloading brings back.
	push(name, value string) string
	// pushDefault sets a variable unless the user has.
	pushDefault(name, value string) string
	// byGPUs runs the commands of the case that fits the machine on which the module is loaded, or else the others.
	byGPUs(cases []gpuCase, others string) string
}

type gpuCase struct {
	scope    rocm.Scope
	commands string
}

// ParseModuleFormat knows lua, for Lmod, and tcl, for Environment Modules.
func ParseModuleFormat(name string) (ModuleFormat, error) {
	switch name {
	case "lua":
		return lua{}, nil
	case "tcl":
		return tcl{}, nil
	}
	return nil, fmt.Errorf("unknown format %q; the formats are lua and tcl", name)
}

type lua struct{}

func (lua) suffix() string { return ".lua" }

func (lua) header(comment string) string { return "-- " + comment + "\n" }

func (l lua) preamble(description, help string) string {
	return l.call("whatis", description) + l.call("help", help) + l.call("family", ModuleName)
}

func (l lua) refuseWithout(prefix, details, message string) string {
	return fmt.Sprintf("if mode() == \"load\" and (not isDir(%s) or isDir(%s) and not isFile(%s)) then LmodError(%s) end\n",
		l.quote(prefix), l.quote(filepath.Dir(details)), l.quote(details), l.quote(message))
}

func (l lua) call(command string, arguments ...string) string {
	quoted := make([]string, len(arguments))
	for i, argument := range arguments {
		quoted[i] = l.quote(argument)
	}
	return strings.ReplaceAll(command, "-", "_") + "(" + strings.Join(quoted, ", ") + ")\n"
}

func (l lua) push(name, value string) string { return l.call("pushenv", name, value) }

func (l lua) pushDefault(name, value string) string {
	return fmt.Sprintf("pushenv(%s, os.getenv(%[1]s) or %s)\n", l.quote(name), l.quote(value))
}

func (l lua) byGPUs(cases []gpuCase, others string) string {
	text := "local gpus = capture(" + l.quote(home.GPUsHereScript) + ")\n"
	for _, c := range cases {
		text += "if gpus == " + l.quote(string(c.scope)) + " then\n" + c.commands + "else"
	}
	return text + "\n" + others + "end\n"
}

func (lua) quote(text string) string { return escape(text, `"\`, `\%03d`) }

//go:embed module.tcl
var tclProcedures string

type tcl struct{}

func (tcl) suffix() string { return "" }

func (tcl) header(comment string) string { return "#%Module1.0\n# " + comment + "\n" }

func (t tcl) preamble(description, help string) string {
	return t.call("module-whatis", description) + "proc ModulesHelp {} {\n    " + t.call("puts stderr", help) + "}\n" +
		t.call("conflict", ModuleName) + tclProcedures
}

func (t tcl) refuseWithout(prefix, details, message string) string {
	return fmt.Sprintf("if {[module-info mode load] && (![file isdirectory %s] || [file isdirectory %s] && ![file exists %s])} "+
		"{\n    puts stderr %s\n    break\n}\n", t.quote(prefix), t.quote(filepath.Dir(details)), t.quote(details), t.quote(message))
}

func (t tcl) call(command string, arguments ...string) string {
	return command + " " + quoteAll(t.quote, arguments) + "\n"
}

func (t tcl) push(name, value string) string { return t.call("replace-value", name, value) }

func (t tcl) pushDefault(name, value string) string { return t.call("default-value", name, value) }

func (t tcl) byGPUs(cases []gpuCase, others string) string {
	text := "set gpus [exec /bin/sh -c " + t.quote(home.GPUsHereScript) + "]\n"
	for _, c := range cases {
		text += "if {$gpus eq " + t.quote(string(c.scope)) + "} {\n" + c.commands + "} else"
	}
	return text + " {\n" + others + "}\n"
}

func (tcl) quote(text string) string { return escape(text, `"\$[]{}`, `\%03o`) }

// escape puts text in double quotes, with special bytes behind a backslash and
// control characters as numbers.
func escape(text, special, numberFormat string) string {
	quoted := []byte{'"'}
	for _, b := range []byte(text) {
		switch {
		case strings.IndexByte(special, b) >= 0:
			quoted = append(quoted, '\\', b)
		case b < ' ' || b == 0x7f:
			quoted = fmt.Appendf(quoted, numberFormat, b)
		default:
			quoted = append(quoted, b)
		}
	}
	return string(append(quoted, '"'))
}
