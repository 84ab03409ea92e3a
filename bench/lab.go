package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"syscall"

	"rocmup/internal/fetch"
	"rocmup/release/programs"
	"rocmup/testkit"
)

// realName is the toolchain that realRequest gives. It never involves AMD's servers.
const realName = "5.2.3-debian"

var realRequest = []string{"install", "5.2.3", "--from", "distro"}

// lab is a scratch directory with rocmup built from the checkout.
type lab struct {
	ctx        context.Context
	runs       int
	dir, cache string
	// real downloads the real packages on its first call.
	real func() (release, error)
	// apt prepares apt's side on its first call.
	apt func() (*aptPeer, error)
	// summary describes the real packages, once they are known.
	summary string
}

// release is the real toolchain: installed in a home, and as files in the cache.
type release struct {
	home home
	debs []string
	// requested are the packages that were asked for, without their dependencies.
	requested []string
}

func newLab(ctx context.Context, runs int, cache string) (*lab, error) {
	dir, err := os.MkdirTemp("", "rocmup-bench-")
	if err != nil {
		return nil, err
	}
	l := &lab{ctx: ctx, runs: runs, dir: dir}
	l.real, l.apt = sync.OnceValues(l.installReal), sync.OnceValues(l.prepareApt)
	if l.cache, err = filepath.Abs(cmp.Or(cache, l.path("cache"))); err == nil {
		err = l.build()
	}
	if err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (l *lab) build() error {
	log.Print("building rocmup")
	return programs.Build(testkit.Checkout(), l.path("bin"))
}

func (l *lab) close() { os.RemoveAll(l.dir) }

func (l *lab) path(name string) string { return filepath.Join(l.dir, name) }

// fresh empties a directory, and flushes the disk so that a trial does not wait for the writes of the one before.
func (l *lab) fresh(name string) (string, error) {
	dir := l.path(name)
	err := os.RemoveAll(dir)
	if err == nil {
		err = os.Mkdir(dir, 0o755)
	}
	syscall.Sync()
	return dir, err
}

func (l *lab) command(program string, args ...string) *exec.Cmd {
	command := exec.CommandContext(l.ctx, program, args...)
	command.Dir = l.dir
	command.Env = []string{"HOME=" + l.dir, "PATH=/usr/sbin:/usr/bin:/sbin:/bin"}
	for _, name := range []string{"http_proxy", "https_proxy", "no_proxy", "SSL_CERT_FILE"} {
		if value, ok := os.LookupEnv(name); ok {
			command.Env = append(command.Env, name+"="+value)
		}
	}
	return command
}

// home is a ROCMUP_HOME, and its cache if that is elsewhere.
type home struct {
	lab        *lab
	dir, cache string
}

func (l *lab) freshHome(name, cache string) (home, error) {
	dir, err := l.fresh(name)
	return home{l, dir, cache}, err
}

func (h home) command(program string, args ...string) *exec.Cmd {
	command := h.lab.command(program, args...)
	command.Env = append(command.Env, "ROCMUP_HOME="+h.dir, "ROCMUP_CACHE="+h.cache)
	return command
}

func (h home) rocmup(args ...string) *exec.Cmd { return h.command(h.lab.path("bin/rocmup"), args...) }

func (h home) install(flags ...string) *exec.Cmd { return h.rocmup(append(realRequest, flags...)...) }

func (l *lab) installReal() (r release, err error) {
	log.Print("downloading ROCm 5.2.3")
	if r.home, err = l.freshHome("real", l.cache); err != nil {
		return r, err
	}
	text, err := output(r.home.install("--dry-run", "--json"))
	var plan struct {
		Packages []struct {
			Name, URL, SHA256, Reason string
			Size                      int64
		}
	}
	if err == nil {
		err = json.Unmarshal(text, &plan)
	}
	if err == nil {
		_, err = output(r.home.install())
	}
	if err != nil {
		return r, err
	}
	cache := fetch.New(fetch.Options{Cache: l.cache, Offline: true})
	defer cache.Close()
	var total size
	for _, p := range plan.Packages {
		deb, err := cache.Get(l.ctx, fetch.File{URL: p.URL, SHA256: p.SHA256, Size: p.Size})
		if err != nil {
			return r, err
		}
		r.debs, total = append(r.debs, deb), total+size(p.Size)
		if strings.HasPrefix(p.Reason, "component ") {
			r.requested = append(r.requested, p.Name)
		}
	}
	l.summary = fmt.Sprintf(" ROCm 5.2.3 was %d packages, %s to download.", len(r.debs), total)
	return r, nil
}

// conditions describes the machine and the run.
func (l *lab) conditions() string {
	field := func(file, pattern string) string {
		text, _ := os.ReadFile(file)
		if match := regexp.MustCompile(pattern).FindSubmatch(text); match != nil {
			return string(match[1])
		}
		return "unknown"
	}
	return fmt.Sprintf("Measured with `-runs %d` on %d cores (%s), %s, %s.%s", l.runs, runtime.NumCPU(),
		field("/proc/cpuinfo", `model name\s*: (.*)`), field("/etc/os-release", `PRETTY_NAME="(.*)"`),
		runtime.Version(), l.summary)
}
