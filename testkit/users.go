package testkit

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// Nobody is the unprivileged user and group that tests run as when started by root.
const Nobody = 65534

// AsNobody is the Wrapper that drops root.
func AsNobody(argv ...string) []string {
	id := strconv.Itoa(Nobody)
	return append([]string{"setpriv", "--reuid=" + id, "--regid=" + id, "--clear-groups"}, argv...)
}

// Unprivileged is DropRoot as an option. Put it after the options that write files.
func Unprivileged(w *World) { w.DropRoot() }

// DropRoot hands the world to an unprivileged user, if the tests run as root.
func (w *World) DropRoot() {
	w.T.Helper()
	if os.Geteuid() != 0 {
		return
	}
	w.Run(exec.Command("chown", "-Rh", fmt.Sprintf("%d:%d", Nobody, Nobody), w.Dir)).OK()
	w.credential = &syscall.Credential{Uid: Nobody, Gid: Nobody}
}

// OpenToOthers lets other users into the world's directory, and so into its home.
func OpenToOthers(w *World) {
	w.T.Helper()
	w.Must(os.Chmod(w.Dir, 0o755))
}

// ReaderOf makes the world an unprivileged user of another world's home.
func ReaderOf(owner *World) Option {
	return func(w *World) {
		w.T.Helper()
		NeedRoot(w.T, "act as a second user")
		OpenToOthers(owner)
		w.DropRoot()
		w.UseHome(owner.Home)
	}
}

// WithoutRocmup leaves only the system's commands on PATH, without rocmup and Go.
func WithoutRocmup(w *World) {
	w.T.Helper()
	w.Sh("mkdir tools; ln -s /usr/bin/* tools/; rm -f tools/go tools/rocmup*").OK()
	w.Env["PATH"] = w.Dir + "/tools"
}
