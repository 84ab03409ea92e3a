package shims

import (
	_ "embed"
	"strings"

	"rocmup/internal/project"
)

//go:embed hook.sh
var posixHook string

// posix is sh, bash and zsh. One script serves all three, since $SHELL need
// not be the shell that reads it.
type posix struct{}

func (posix) quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

func (p posix) export(name, value string) string { return "export " + name + "=" + p.quote(value) }

func (posix) unset(name string) string { return "unset " + name }

func (p posix) hook(in Installed, options ScriptOptions) string {
	wanted := "*i*"
	if options.Startup {
		wanted = "*"
	}
	return fill(posixHook,
		"__WANTED__", wanted,
		"__WATCHED__", quoteAll(p.quote, in.watched()),
		"__PINS__", project.PinFile+" "+project.VersionFile,
		"__LOCK__", project.LockFile,
		"__ROCMUP__", p.quote(options.Rocmup),
		"__REFRESH__", quoteAll(p.quote, options.refresh("sh")))
}
