package shims

import (
	_ "embed"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"rocmup/home/project"
	"rocmup/internal/plain"
	"rocmup/rocm"
)

// Shell is a family of shells that share a syntax.
type Shell interface {
	export(name, value string) string
	unset(name string) string
	hook(Installed, ScriptOptions) string
}

// ParseShell returns the shell with this name or path.
func ParseShell(name string) (Shell, error) {
	switch filepath.Base(name) {
	case "sh", "bash", "zsh", "dash", "ksh", "ash":
		return posix{}, nil
	case "fish":
		return fish{}, nil
	case "csh", "tcsh", "bsd-csh":
		return csh{}, nil
	}
	return nil, fmt.Errorf("unknown shell %q; the shells are sh, bash, zsh, fish and csh", name)
}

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

//go:embed hook.csh
var cshHook string

type csh struct{}

// quote uses backslashes, which hold up whether csh reads the text from a file
// or from backquotes. Control characters need the $'..' of tcsh 6.24.
func (csh) quote(text string) string {
	if text == "" {
		return "''"
	}
	var quoted []byte
	for _, b := range []byte(text) {
		switch {
		case b < ' ' || b == 0x7f:
			quoted = fmt.Appendf(quoted, `$'\%03o'`, b)
		case strings.IndexByte(" !\"#$&'()*;<>?[\\]^`{|}~", b) >= 0:
			quoted = append(quoted, '\\', b)
		default:
			quoted = append(quoted, b)
		}
	}
	return string(quoted)
}

func (c csh) export(name, value string) string { return "setenv " + name + " " + c.quote(value) }

func (csh) unset(name string) string { return "unsetenv " + name }

// hook compares inodes and times, since tcsh can neither read a file nor loop
// in an alias. The comparison is made anew for each directory.
func (c csh) hook(in Installed, options ScriptOptions) string {
	files := append(in.watched(), project.Candidates(options.Dir)...)
	if pin, found, _ := project.Find(options.Dir); found {
		files = append(files, pin.LockPath())
	}
	var changed []string
	for i, file := range files {
		name := fmt.Sprintf("$__rocmup_files[%d]:q", i+1)
		var stat syscall.Stat_t
		switch err := syscall.Stat(file, &stat); {
		case err != nil:
			changed = append(changed, "-e "+name)
		case time.Since(time.Unix(stat.Ctim.Unix())).Abs() < time.Second:
			// tcsh sees whole seconds, so a further change within this one would not show.
			changed = append(changed, "1")
		default:
			changed = append(changed, fmt.Sprintf("-C %s != %d || -I %[1]s != %[3]d", name, stat.Ctim.Sec, stat.Ino))
		}
	}
	wanted := "$?prompt"
	if options.Startup {
		wanted = "1"
	}
	return fill(cshHook,
		"__WANTED__", wanted,
		"__WATCHED__", quoteAll(c.quote, files),
		"__CHANGED__", strings.Join(changed, " || "),
		"__REFRESH__", quoteAll(c.quote, options.refresh("csh")))
}

// watched are the files, pins aside, that decide a shell's variables.
func (in Installed) watched() []string {
	files := []string{in.Home.StateFile(), in.Home.Config()}
	if own := in.Home.UserFile(); own != "" {
		files = append(files, own)
	}
	return files
}

// refresh is the command line by which a hook gets the variables anew.
func (o ScriptOptions) refresh(shell string) []string {
	words := []string{o.Rocmup, "env", "--shell", shell}
	if o.Startup {
		words = append(words, "--startup")
	}
	return words
}

func quoteAll(quote func(string) string, words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = quote(word)
	}
	return strings.Join(quoted, " ")
}

// watchingHook completes the hook of a shell that can read files with builtins.
// wanted is its own test for whether the hook is to be set up.
func (in Installed) watchingHook(template, shell, wanted string, quote func(string) string, options ScriptOptions) string {
	return fill(template,
		"__WANTED__", wanted,
		"__WATCHED__", quoteAll(quote, in.watched()),
		"__PINS__", project.PinFile+" "+project.VersionFile,
		"__VENDORS__", rocm.OpenCLVendorsDir,
		"__LOCK__", project.LockFile,
		"__ROCMUP__", quote(options.Rocmup),
		"__REFRESH__", quoteAll(quote, options.refresh(shell)))
}

// fill completes a hook's template, which has comments on lines of their own.
func fill(template string, pairs ...string) string {
	var code strings.Builder
	for line := range strings.Lines(template) {
		if text := strings.TrimSpace(line); text != "" && text[0] != '#' {
			code.WriteString(line)
		}
	}
	return strings.NewReplacer(pairs...).Replace(code.String())
}
