package testkit

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// amdHosts are mapped to a local server in every world, so that no test can reach them.
var amdHosts = []string{"repo.radeon.com", "repo.amd.com", "stable.repo.amd.com"}

// Nobody is the unprivileged user and group that tests run as when started by root.
const Nobody = 65534

// World is a user of their own: an empty $HOME, and few variables.
type World struct {
	T testing.TB
	// Dir is $HOME, and Home is $ROCMUP_HOME.
	Dir, Home string
	// WorkDir is where commands start.
	WorkDir string
	// Bin holds the rocmup that Rocmup runs.
	Bin string
	Env map[string]string

	credential *syscall.Credential
}

// NewWorld makes a world in which AMD's servers have nothing.
func NewWorld(t testing.TB) *World {
	t.Helper()
	bin := Binaries(t)
	dir, err := os.MkdirTemp(scratch, "user-")
	if err == nil {
		err = os.Chmod(dir, 0o755)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	w := &World{T: t, Dir: dir, Home: filepath.Join(dir, "rocmup"), WorkDir: dir, Bin: bin}
	w.Env = map[string]string{
		"HOME":        dir,
		"ROCMUP_HOME": w.Home,
		"PATH":        filepath.Join(w.Home, "shims") + ":" + bin + ":/usr/sbin:/usr/bin:/sbin:/bin",
		"SHELL":       "/bin/sh",
	}
	for _, name := range []string{"http_proxy", "https_proxy", "no_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR"} {
		if value, ok := os.LookupEnv(name); ok {
			w.Env[name] = value
		}
	}
	w.ServeAMD(http.NotFoundHandler())
	return w
}

// ServeAMD writes a config.toml that maps https://HOST/PATH of AMD's hosts to
// /HOST/PATH of handler, and trusts the given key files.
func (w *World) ServeAMD(handler http.Handler, trustedKeys ...string) *httptest.Server {
	server := httptest.NewServer(handler)
	w.T.Cleanup(server.Close)
	w.MirrorAMD(server.URL, trustedKeys...)
	return server
}

// MirrorAMD is ServeAMD for a server, or a file URL, that is already there.
func (w *World) MirrorAMD(baseURL string, trustedKeys ...string) {
	var config strings.Builder
	config.WriteString("trusted_keys = [")
	for _, key := range trustedKeys {
		fmt.Fprintf(&config, "%q, ", key)
	}
	config.WriteString("]\n\n[mirrors]\n")
	for _, host := range amdHosts {
		fmt.Fprintf(&config, "%q = %q\n", "https://"+host, baseURL+"/"+host)
	}
	w.Write(filepath.Join(w.Home, "config.toml"), config.String())
}

// DropRoot hands the world to an unprivileged user, if the tests run as root.
func (w *World) DropRoot() {
	w.T.Helper()
	if os.Geteuid() != 0 {
		return
	}
	w.Exec("chown", "-Rh", fmt.Sprintf("%d:%d", Nobody, Nobody), w.Dir).OK()
	w.credential = &syscall.Credential{Uid: Nobody, Gid: Nobody}
}

// Write makes a file and returns its path. A relative path is under Dir, and a
// file that starts with #! is executable.
func (w *World) Write(path, content string) string {
	w.T.Helper()
	if !filepath.IsAbs(path) {
		path = filepath.Join(w.Dir, path)
	}
	mode := os.FileMode(0o644)
	if strings.HasPrefix(content, "#!") {
		mode = 0o755
	}
	// A fork while the file is open for writing would make running it fail with ETXTBSY.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), mode)); err != nil {
		w.T.Fatal(err)
	}
	return path
}

// Command prepares a program to run in the world. "rocmup" is the one in Bin.
func (w *World) Command(program string, args ...string) *exec.Cmd {
	if program == "rocmup" {
		program = filepath.Join(w.Bin, program)
	}
	command := exec.Command(program, args...)
	command.Dir = w.WorkDir
	command.SysProcAttr = &syscall.SysProcAttr{Credential: w.credential}
	for name, value := range w.Env {
		command.Env = append(command.Env, name+"="+value)
	}
	return command
}

// Run runs a prepared command to its end.
func (w *World) Run(command *exec.Cmd) Result {
	w.T.Helper()
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		w.T.Fatalf("cannot run %s: %v", command, err)
	}
	return Result{t: w.T, command: command.String(), Stdout: stdout.String(), Stderr: stderr.String(), Status: command.ProcessState.ExitCode()}
}

// Exec runs a program in the world.
func (w *World) Exec(program string, args ...string) Result {
	w.T.Helper()
	return w.Run(w.Command(program, args...))
}

// Rocmup runs rocmup.
func (w *World) Rocmup(args ...string) Result {
	w.T.Helper()
	return w.Exec("rocmup", args...)
}

// Sh runs a script in sh, stopping at its first failure.
func (w *World) Sh(script string) Result {
	w.T.Helper()
	return w.Exec("/bin/sh", "-ec", script)
}
