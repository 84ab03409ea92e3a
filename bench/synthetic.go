package main

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"

	"rocmup/testkit/amdrepo"
	"rocmup/testkit/fakerepo"
)

const (
	// From 6.3 a release needs the distro's OpenCL loader, which the generated repository does not have.
	syntheticVersion = "6.2.4"
	syntheticRoot    = "./opt/rocm-" + syntheticVersion + "/"
)

// repository is a signed repository of one tiny release, in a directory.
type repository struct{ dir, version string }

func (l *lab) writeRepository(name, version string, edits ...amdrepo.Edit) (repository, error) {
	site := amdrepo.Tiny(version, append(edits, func(apt *fakerepo.Apt) { apt.MoreSuites = nil })...).Site()
	site["key.asc"] = amdrepo.TinySigner.Armored()
	dir, err := l.fresh(name)
	if err == nil {
		err = site.WriteUnder(dir)
	}
	return repository{dir, version}, err
}

// trustingHome is a fresh home that accepts the repository's key.
func (l *lab) trustingHome(r repository) (home, error) {
	h, err := l.freshHome("scratch", "")
	if err == nil {
		err = os.WriteFile(h.dir+"/config.toml", fmt.Appendf(nil, "trusted_keys = [%q]\n", r.dir+"/key.asc"), 0o644)
	}
	return h, err
}

func (h home) installFrom(r repository, flags ...string) *exec.Cmd {
	return h.rocmup(append([]string{"install", r.version, "--from", "jammy", "--mirror", r.dir}, flags...)...)
}

// publish writes a repository with more packages that the release needs, and others that it only lists. It returns a
// function that installs it into a fresh home.
func (l *lab) publish(name string, needed, listed []fakerepo.Package) (install func() (elapsed, size, error), _ error) {
	r, err := l.writeRepository(name, syntheticVersion, amdrepo.Needing(needed...), func(apt *fakerepo.Apt) {
		apt.Listed = listed
	})
	return func() (elapsed, size, error) {
		h, err := l.trustingHome(r)
		if err != nil {
			return 0, 0, err
		}
		return peak(h.installFrom(r))
	}, err
}

// load is the size of a synthetic release.
type load struct{ packages, files, index int }

// usualLoad is about ROCm 5.2.3 from Debian's index.
var usualLoad = load{packages: 40, files: 4000, index: 60_000}

// generate makes the load's packages for a release. content gives the text of each file, by its number.
func (of load) generate(version string, content func(file int) string) []fakerepo.Package {
	packages, each := make([]fakerepo.Package, of.packages), of.files/of.packages
	for i := range packages {
		packages[i] = fakerepo.Package{Name: fmt.Sprint("part", i), Compression: fakerepo.Gzip}
		for j := range each {
			path := fmt.Sprintf("./opt/rocm-%s/include/part%d/%d/header%d.h", version, i, j/20, j)
			packages[i].Files = append(packages[i].Files, fakerepo.File(path, content(i*each+j)))
		}
	}
	return packages
}

// smallFile is about 2 kB.
func smallFile(number int) string { return strings.Repeat(fmt.Sprintf("// header %9d\n", number), 100) }

func (l *lab) publishLoad(name string, of load) (func() (elapsed, size, error), error) {
	needed := of.generate(syntheticVersion, smallFile)
	listed := make([]fakerepo.Package, of.index)
	for i := range listed {
		listed[i] = fakerepo.Package{Name: fmt.Sprint("other", i),
			Depends: fmt.Sprintf("libc6 (>= 2.34), other%d | other%d", i/2, i/3), Provides: fmt.Sprint("virtual", i)}
	}
	return l.publish(name, needed, listed)
}

func benchScale(l *lab) ([]row, error) {
	usual, err := l.publishLoad("usual", usualLoad)
	if err != nil {
		return nil, err
	}
	var rows []row
	for _, tenfold := range []struct {
		what string
		load
	}{
		{"packages", load{10 * usualLoad.packages, 10 * usualLoad.files, usualLoad.index}},
		{"files", load{usualLoad.packages, 10 * usualLoad.files, usualLoad.index}},
		{"index", load{usualLoad.packages, usualLoad.files, 10 * usualLoad.index}},
	} {
		large, err := l.publishLoad("large", tenfold.load)
		if err != nil {
			return rows, err
		}
		var usualPeaks, largePeaks []size
		took, err := alternate(l.runs, notingPeaks(usual, &usualPeaks), notingPeaks(large, &largePeaks))
		if err != nil {
			return rows, err
		}
		rows = append(rows,
			ratio("ten times the "+tenfold.what+": time", took[1], "the usual size", took[0], 11),
			ratio("ten times the "+tenfold.what+": memory", median(largePeaks), "the usual size", median(usualPeaks), 11))
	}
	return rows, nil
}

func notingPeaks(install func() (elapsed, size, error), peaks *[]size) trial {
	return func() (elapsed, error) {
		took, memory, err := install()
		*peaks = append(*peaks, memory)
		return took, err
	}
}

const (
	memoryLimit = size(400e6)
	hugeFile    = 5e9
)

func benchMemory(l *lab) ([]row, error) {
	if _, err := l.real(); err != nil {
		return nil, err
	}
	data, err := l.hugePayload()
	if err != nil {
		return nil, err
	}
	huge, err := l.publish("huge", []fakerepo.Package{{Name: "huge", Data: data, Compression: fakerepo.XZ,
		Fields: map[string]string{"Installed-Size": fmt.Sprint(int64(hugeFile) >> 10)}}}, nil)
	if err != nil {
		return nil, err
	}
	installReal := func() (elapsed, size, error) {
		h, err := l.freshHome("scratch", l.cache)
		if err != nil {
			return 0, 0, err
		}
		return peak(h.install("--offline"))
	}
	var realPeaks, hugePeaks []size
	if _, err := alternate(l.runs, notingPeaks(installReal, &realPeaks), notingPeaks(huge, &hugePeaks)); err != nil {
		return nil, err
	}
	return []row{bounded("peak memory of an install", slices.Max(realPeaks), memoryLimit),
		bounded("peak memory with a 5 GB package", slices.Max(hugePeaks), memoryLimit)}, nil
}

// hugePayload is one file of zeros, with the dictionary and blocks that dpkg-deb would give it.
func (l *lab) hugePayload() ([]byte, error) {
	zeros, err := os.Open("/dev/zero")
	if err != nil {
		return nil, err
	}
	defer zeros.Close()
	plain, w := io.Pipe()
	defer plain.Close()
	go func() {
		archive := tar.NewWriter(w)
		err := archive.WriteHeader(&tar.Header{Name: syntheticRoot + "share/huge", Mode: 0o644, Size: hugeFile})
		_, copyErr := io.CopyN(archive, zeros, hugeFile)
		w.CloseWithError(errors.Join(err, copyErr, archive.Close()))
	}()
	xz := l.command("xz", "-T0", "--block-size=24MiB", "--lzma2=preset=0,dict=8MiB")
	xz.Stdin = plain
	return output(xz)
}
