package e2e

import (
	"testing"

	"rocmup/machine/host"
	"rocmup/testkit"
	"rocmup/testkit/realrocm"
)

// In a new mount namespace, the host looks as it does after `apt-get remove zlib1g`.
func TestVerifyRepairsALibraryThatTheHostHasLost(t *testing.T) {
	t.Parallel()
	testkit.NeedRoot(t, "hide a library in a mount namespace")
	testkit.NeedTools(t, "unshare")
	w := testkit.NewWorld(t, realrocm.Debian12.Installed)
	w.Env["LIBRARY"] = host.Local().RealPath(host.Local().FindLibrary("libz.so.1"))
	const removeZlib = `
		mkdir -p upper
		mount -t tmpfs tmpfs upper && mkdir upper/files upper/work
		mount -t overlay overlay -o "lowerdir=${LIBRARY%/*},upperdir=$PWD/upper/files,workdir=$PWD/upper/work" \
			"${LIBRARY%/*}"
		rm "${LIBRARY%/*}"/libz.so*
		awk -v RS= -v ORS='\n\n' '!/^Package: zlib1g\n/' /var/lib/dpkg/status > status
		mount --bind status /var/lib/dpkg/status
		`
	afterScript := func(script string) func(...string) []string {
		return func(argv ...string) []string {
			return append([]string{"unshare", "--mount", "sh", "-ec", script + `exec "$@"`, "sh"}, argv...)
		}
	}
	w.Root = afterScript(removeZlib)
	const clang = "rocmup run 5.2 -- hipcc --offload-arch=gfx906 --version"

	w.Sh(clang + " || true").Says("libz.so.1")
	w.Sh("rocmup verify").Exits(1).Prints("gone from the host: libz.so.1").Says("--repair")
	w.Sh("rocmup verify --repair; "+clang).OK().Prints("repaired", "clang version")

	// Once the host has it again, the copy in .host is the toolchain's alone.
	w.Root = nil
	w.Sh("rocmup run -- ldd /usr/bin/dpkg-deb | grep libz.so; " + clang).OK().Prints("clang version").Omits("/.host/")
}
