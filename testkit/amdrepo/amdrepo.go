// Package amdrepo is the stand-in for AMD's repositories, at AMD's paths.
//
// Each release is described once. Its names, dependencies and layout follow public accounts and not rocmup's
// manifest, so that they test the manifest. Apt, RPM, Core and Tarball build it with the tools that make real
// repositories, around small programs that link and load each other as ROCm's do and drive no GPU. Tiny builds it in
// memory, which is much quicker and lets a test edit it.
package amdrepo

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/fakerepo"
)

// Repository is built on first use, once for all of a package's tests.
type Repository struct {
	// URL is where AMD would have it.
	URL string
	// variant tells apart repositories that share a URL.
	variant string
	// tarball is the name of the one file that it has, if it is a directory of tarballs.
	tarball string
	// Either build writes the files to a directory, or site has them in memory.
	build func(workshop, dir string) error
	site  func() fakerepo.Site
	// tools are the programs that build runs.
	tools []string
}

func aptRepository(url, variant, suite string, by signer, releases ...contents) Repository {
	return Repository{URL: url, variant: variant, tools: []string{"dpkg-deb", "apt-ftparchive"},
		build: func(workshop, dir string) error { return buildApt(workshop, dir, suite, by, releases...) }}
}

func rpmRepository(url, variant string, style rpmStyle, releases ...contents) Repository {
	return Repository{URL: url, variant: variant, tools: []string{"rpmbuild", "rpmsign", "createrepo_c"},
		build: func(workshop, dir string) error { return buildRPM(workshop, dir, style, releases...) }}
}

// radeonDirectory drops a final .0, as AMD does except for three releases.
func radeonDirectory(r release) string {
	if r.Patch != 0 || r.since("2.8") && !r.since("3.0") {
		return r.String()
	}
	return r.Series()
}

// Apt is one suite of a release from 2.x to 7.2.
func Apt(version, suite string) Repository {
	r := releaseOf(version)
	suffix := map[string]string{"focal": "~20.04", "jammy": "~22.04", "noble": "~24.04"}[suite]
	return aptRepository("https://repo.radeon.com/rocm/apt/"+radeonDirectory(r), suite, suite, radeonSigner(r),
		radeonContents(r, suffix))
}

// RPM is a release from 2.x to 7.2 for one family: yum, centos8, rhel9, el8, zyp.
// Before 4.1 nothing is signed, and only zyp has a signed index.
func RPM(version, family string) Repository {
	r := releaseOf(version)
	style := rpmStyle{
		payload: r.by("w1.gzdio", "5.0", "w1.xzdio", "6.2", "w1.zstdio"), el7: family == "yum", by: radeonSigner(r),
		signsPackages: r.since("4.1") && family != "zyp", signsList: r.since("4.1") && family == "zyp",
	}
	url := "https://repo.radeon.com/rocm/" + family + "/" + radeonDirectory(r) + r.by("", "5.1", "/main")
	return rpmRepository(url, "", style, radeonContents(r, ""))
}

// Core holds the amdrocm-* packages of releases from 7.11 on, in one index, for
// a system such as debian12 or rhel9. It has the GPUs gfx942, gfx1100 and gfx1151.
func Core(system string, versions ...string) Repository {
	first := releaseOf(versions[0])
	url := first.by("https://repo.amd.com/rocm/packages/", "7.13", "https://repo.amd.com/rocm/packages-multi-arch/",
		"10.0", "https://stable.repo.amd.com/rocm/core/packages/") + system
	split, by := byFamily, signer{CoreKey, "20250101"}
	if first.since("7.13") {
		split = byGPU
	}
	var releases []contents
	for _, version := range versions {
		releases = append(releases, theRockContents(releaseOf(version), split))
	}
	if strings.HasPrefix(system, "debian") || strings.HasPrefix(system, "ubuntu") {
		return aptRepository(url, fmt.Sprint(versions), "stable", by, releases...)
	}
	style := rpmStyle{payload: "w1.zstdio", signsPackages: true, signsList: true, by: by}
	return rpmRepository(url+"/x86_64", fmt.Sprint(versions), style, releases...)
}

// Tarball is the directory of TheRock's tarballs, with one in it.
func Tarball(version, family string) Repository {
	r := releaseOf(version)
	url := r.by("https://repo.amd.com/rocm/tarball", "7.14", "https://repo.amd.com/rocm/tarball-multi-arch", "10.0",
		"https://stable.repo.amd.com/rocm/core/tarball")
	name := "therock-dist-linux-" + family + "-" + version + ".tar.gz"
	return Repository{URL: url, variant: name, tarball: name, build: func(workshop, dir string) error {
		c := theRockContents(r, splitting{suffixes: []string{family}})
		c.root = "staged"
		for _, p := range c.packages {
			if err := c.stage(workshop, dir, p); err != nil {
				return err
			}
		}
		_, err := run(command(dir, "tar", "-czf", name, "-C", c.root, "."))
		return err
	}}
}

var repositories sync.Map

// Dir builds a repository other than a Tiny one, and returns the directory that URL stands for.
func (r Repository) Dir(t testing.TB) string {
	t.Helper()
	testkit.NeedTools(t, append([]string{"gcc", "gpg", "clinfo"}, r.tools...)...)
	workshop := workshop(t)
	dir, err := once(&repositories, r.URL+" "+r.variant, func() (string, error) {
		dir, err := os.MkdirTemp(workshop, "repository-")
		if err == nil {
			err = os.Chmod(dir, 0o755)
		}
		if err != nil {
			return "", err
		}
		return dir, r.build(workshop, dir)
	})
	if err != nil {
		t.Fatalf("cannot build %s: %v", r.URL, err)
	}
	return dir
}

// once makes the file or directory for a key on the first call, and has the others wait for it.
func once(made *sync.Map, key string, build func() (string, error)) (string, error) {
	result, _ := made.LoadOrStore(key, sync.OnceValues(build))
	return result.(func() (string, error))()
}

func command(dir, program string, args ...string) *exec.Cmd {
	prepared := exec.Command(program, args...)
	prepared.Dir = dir
	return prepared
}

func run(prepared *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	prepared.Stderr = &stderr
	output, err := prepared.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", prepared, err, output, &stderr)
	}
	return string(output), nil
}
