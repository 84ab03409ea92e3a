package shims

import (
	_ "embed"

	"rocmup/internal/plain"
)

//go:embed hook.sh
var posixHook string

// posix is sh, bash and zsh. One script serves all three, since $SHELL need
// not be the shell that reads it.
type posix struct{}

func (posix) quote(text string) string { return plain.Quote(text) }

func (p posix) export(name, value string) string { return "export " + name + "=" + p.quote(value) }

func (posix) unset(name string) string { return "unset " + name }

func (p posix) hook(in Installed, options ScriptOptions) string {
	wanted := "*i*"
	if options.Startup {
		wanted = "*"
	}
	return in.watchingHook(posixHook, "sh", wanted, p.quote, options)
}
