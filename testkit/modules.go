package testkit

import (
	"fmt"
	"os/exec"
	"testing"
)

// Debian's lmod conflicts with its environment-modules, so it is unpacked, not installed.
var unpackedLmod = Once("lmod", func(dir string) error {
	unpack := exec.Command("sh", "-ec", `
		apt-get download lmod lua5.3 lua-filesystem lua-json lua-lpeg lua-posix lua-term
		for deb in *.deb; do dpkg-deb -x "$deb" .; done
		sed -i -E "s,/usr/(bin/lua|share/lua|lib/[^/]*/lua),$PWD&,g" usr/share/lmod/lmod/libexec/lmod`)
	unpack.Dir = dir
	if output, err := unpack.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return nil
})

// ModuleFunction defines `module` in sh, for Lmod or else for Environment Modules.
func ModuleFunction(t *testing.T, lmod bool) string {
	t.Helper()
	NeedTools(t, "modulecmd", "apt-get")
	program := "modulecmd"
	if lmod {
		program = unpackedLmod(t) + "/usr/share/lmod/lmod/libexec/lmod"
	}
	return `module() { code=$(` + program + ` sh "$@") && eval "$code"; }` + "\n"
}
