package shims

import (
	_ "embed"
	"strings"
)

//go:embed hook.fish
var fishHook string

type fish struct{}

func (fish) quote(text string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, "'", `\'`, "\n", `'\n'`).Replace(text) + "'"
}

// export leaves it to fish to split a variable whose name ends in PATH.
func (f fish) export(name, value string) string { return "set -gx " + name + " " + f.quote(value) }

func (fish) unset(name string) string { return "set -eg " + name + "; or true" }

func (f fish) hook(in Installed, options ScriptOptions) string {
	wanted := "status is-interactive"
	if options.Startup {
		wanted = "true"
	}
	return in.watchingHook(fishHook, "fish", wanted, f.quote, options)
}
