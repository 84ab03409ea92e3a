// Package testkit runs the real binaries in a throwaway home, for tests. Every test makes its world in one way:
//
//	w := testkit.NewWorld(t, amdrepo.Releases("6.2.4", "6.4.4"), testkit.Unprivileged)
//	w.Do("install 6.2", "install 6.4")
//	w.Line("use 6.4").OK().Says("The default is 6.4.4")
//	w.WantInstalled("6.2.4 *6.4.4")
//
// Options come from this package and from those below it.
package testkit

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
)

// World is one user on this machine, with an empty $HOME and few variables.
type World struct {
	T testing.TB
	// Dir is $HOME, and Home is $ROCMUP_HOME.
	Dir, Home string
	// WorkDir is where commands start.
	WorkDir string
	// Bin holds the rocmup that Rocmup runs.
	Bin string
	Env map[string]string
	// Devices gives commands another /sys and /dev, and Root another file system. Both may be nil.
	Devices, Root Wrapper

	credential *syscall.Credential
	downloads  atomic.Int64
	// mounts holds the shell commands that Mounted has asked for.
	mounts string
}

// Wrapper turns a command line into one that runs it in other surroundings.
type Wrapper func(argv ...string) []string

// Option prepares one aspect of a world.
type Option func(*World)

// NewWorld makes a world, and applies the options in order. Without options AMD's servers have nothing.
func NewWorld(t testing.TB, options ...Option) *World {
	t.Helper()
	bin := Binaries(t)
	dir, err := makeOpenDir(scratch, "user-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	// As on most machines, $HOME is private. OpenToOthers opens it.
	if err := os.Chmod(dir, 0o700); err != nil {
		t.Fatal(err)
	}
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
	return w.With(options...)
}

// With applies more options, and returns w.
func (w *World) With(options ...Option) *World {
	w.T.Helper()
	for _, option := range options {
		option(w)
	}
	return w
}

// Must ends the test if there is an error.
func (w *World) Must(err error) {
	w.T.Helper()
	if err != nil {
		w.T.Fatal(err)
	}
}

// InHome returns a path under Home.
func (w *World) InHome(elements ...string) string {
	return filepath.Join(w.Home, filepath.Join(elements...))
}

// UseHome points the world's variables at another home. It moves no files.
func (w *World) UseHome(home string) {
	w.Env["PATH"] = strings.Replace(w.Env["PATH"], w.Home, home, 1)
	w.Home, w.Env["ROCMUP_HOME"] = home, home
}

// Write makes a file and returns its path. A relative path is under Dir, and a
// file that starts with #! is executable.
func (w *World) Write(path, content string) string {
	w.T.Helper()
	path = w.absolute(path)
	mode := os.FileMode(0o644)
	if strings.HasPrefix(content, "#!") {
		mode = 0o755
	}
	// A fork while the file is open for writing would make running it fail with ETXTBSY.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	w.Must(os.MkdirAll(filepath.Dir(path), 0o755))
	w.Must(os.WriteFile(path, []byte(content), mode))
	// An unprivileged user may write beside it.
	for made := path; w.credential != nil && strings.HasPrefix(made, w.Dir+"/"); made = filepath.Dir(made) {
		w.Must(os.Lchown(made, Nobody, Nobody))
	}
	return path
}

// Read returns a file's text. A relative path is under Dir.
func (w *World) Read(path string) string {
	w.T.Helper()
	text, err := os.ReadFile(w.absolute(path))
	w.Must(err)
	return string(text)
}

func (w *World) absolute(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(w.Dir, path)
}
