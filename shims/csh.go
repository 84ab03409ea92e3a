package shims

import (
	_ "embed"
	"fmt"
	"strings"
	"syscall"
	"time"

	"rocmup/home/project"
)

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
