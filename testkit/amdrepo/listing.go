package amdrepo

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"strings"
	"sync"

	"rocmup/rocm"
	"rocmup/testkit/fakerepo"
)

const (
	stableServer  = "https://stable.repo.amd.com/rocm/core/"
	nightlyServer = "https://nightly.repo.amd.com/rocm/core/"
)

// Rock is a release from 10.0 on, or a nightly, which is built in memory as a Tiny one is. Its commands print their
// name and its Version.
type Rock struct {
	// Version is 10.3.0, or 10.3.0a20261215 for a nightly.
	Version string
	// Run numbers a nightly's build. It is 100 if zero.
	Run int
	// GPUs are gfx942, gfx1100 and gfx1151 if there are none.
	GPUs []string
	// More names further libraries with GPU code, such as "quantum" for amdrocm-quantum10.3-gfx942, and Less those
	// that it goes without.
	More, Less []string
}

func (b Rock) contents(split splitting) contents {
	v, err := rocm.ParseRelease(b.Version)
	if err != nil {
		panic(err)
	}
	c := theRockContents(release{v}, split, b.More...)
	for _, name := range b.Less {
		for i, p := range c.packages {
			if strings.HasPrefix(p.name, "amdrocm-"+name) {
				c.packages[i].name = ""
			}
		}
	}
	c.packages = present(c.packages, "")
	return c
}

func (b Rock) packages(version string) []fakerepo.Package {
	split := byGPU
	if len(b.GPUs) > 0 {
		split.suffixes = b.GPUs
	}
	return b.contents(split).tiny(version)
}

func inMemory(url string, build func() fakerepo.Site) Repository {
	return Repository{URL: url, site: sync.OnceValue(func() fakerepo.Site {
		return fakerepo.Site{}.Mount(strings.TrimPrefix(url, "https://"), build())
	})}
}

// Stable is the index of some releases for each of Debian's and Ubuntu's, signed by TinyKey.
func Stable(releases ...Rock) Repository {
	return inMemory(stableServer+"packages", func() fakerepo.Site {
		apt := fakerepo.Apt{Suite: "stable", Key: TinySigner}
		for _, b := range releases {
			apt.Packages = append(apt.Packages, b.packages(b.Version+"-2")...)
		}
		site, one := fakerepo.Site{}, apt.Site()
		for _, platform := range []string{"debian12", "debian13", "ubuntu2204", "ubuntu2404", "ubuntu2604"} {
			site.Mount(platform, one)
		}
		return site
	})
}

// Nightly is the unsigned apt repository of one build.
func Nightly(b Rock) Repository {
	numbers, date, _ := strings.Cut(b.Version, "a")
	dir := fmt.Sprintf("%s-%d", date, cmp.Or(b.Run, 100))
	return inMemory(nightlyServer+"packages/deb/"+dir, func() fakerepo.Site {
		return fakerepo.Apt{Suite: "stable", Packages: b.packages(numbers + "~" + dir)}.Site()
	})
}

// Unfinished is a nightly's directory that has no index yet.
func Unfinished(date string) Repository {
	return inMemory(nightlyServer+"packages/deb/"+date+"-100", func() fakerepo.Site { return nil })
}

// NightlyRPM is a nightly's unsigned rpm repository, which is built on the disk.
func NightlyRPM(b Rock) Repository {
	numbers, date, _ := strings.Cut(b.Version, "a")
	c := b.contents(byGPU)
	for i := range c.packages {
		c.packages[i].version = numbers + "~" + date + "-100"
	}
	return rpmRepository(nightlyServer+"packages/rpm/"+date+"-100/x86_64", "", rpmStyle{payload: "w1.zstdio"}, c)
}

// TinyTarball is the tarball of a release or a nightly for one family.
func TinyTarball(version, family string) Repository {
	name, server := "therock-dist-linux-"+family+"-"+version+".tar.gz", stableServer
	if strings.Contains(version, "a") {
		server = nightlyServer
	}
	tarball := inMemory(server+"tarball", func() fakerepo.Site {
		c := Rock{Version: version}.contents(splitting{suffixes: []string{family}})
		c.root = "/"
		var entries []fakerepo.Entry
		for _, p := range c.tiny("1") {
			entries = append(entries, p.Files...)
		}
		return fakerepo.Site{name: fakerepo.Tar(fakerepo.Gzip, entries...)}
	})
	tarball.tarball = name
	return tarball
}

// pagesOf writes, by URL, the pages that list some repositories, each in the form that its server has.
func pagesOf(served []Repository) map[string]string {
	type file struct {
		Name  string `json:"name"`
		Mtime int    `json:"mtime"`
	}
	pages, tarballs := map[string]string{}, map[string][]file{}
	for _, r := range served {
		above, dir := path.Split(strings.TrimSuffix(strings.TrimSuffix(r.URL, "/x86_64"), "/main"))
		switch {
		case r.tarball != "":
			tests := strings.Replace(r.tarball, "-10.", "-tests-10.", 1)
			tarballs[r.URL+"/"] = append(tarballs[r.URL+"/"], file{r.tarball, 1}, file{tests, 1})
		case strings.HasPrefix(above, nightlyServer):
			pages[above] += fmt.Sprintf(`<tr><td><a href="%s/index.html">%[1]s/</a></td></tr>`, dir)
		case strings.HasPrefix(above, "https://repo.radeon.com/"):
			pages[above] += fmt.Sprintf("<a href=\"%s/\">%[1]s/</a>\n", dir)
		}
	}
	for url, files := range tarballs {
		array, _ := json.Marshal(files) // They are plain values.
		pages[url] = fmt.Sprintf("<script>const files = %s;</script>", array)
	}
	for url, body := range pages {
		pages[url] = "<!DOCTYPE html><html><body>" + body + "</body></html>"
	}
	return pages
}

// sourceCommits is the record of a build's sources. TheRock's commit changes every day, and LLVM's with the series.
func sourceCommits(r release) string {
	return fmt.Sprintf(`{"the_rock_commit": "rock%s", "submodules": [
  {"submodule_name": "llvm-project", "submodule_url": "https://github.com/ROCm/llvm-project.git", "pin_sha": "llvm%s"},
  {"submodule_name": "rocm-systems", "submodule_url": "https://github.com/ROCm/rocm-systems.git", "pin_sha": "systems%[1]s"}
]}`, r.Nightly, r.Series())
}
