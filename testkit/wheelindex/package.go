package wheelindex

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Files maps paths to their content.
type Files map[string]string

// Package is one version of a Python distribution.
type Package struct {
	Name, Version string
	Requires      []string
	Files         Files
	// Source has it served as a source package, which the installer has to build.
	Source bool
	// Python is the minor version of Python 3 that the wheel is for, or zero for any.
	Python int
	// RequiresPython is a bound, which only the metadata has.
	RequiresPython string
}

func (p Package) stem() string { return strings.ReplaceAll(p.Name, "-", "_") + "-" + p.Version }

func (p Package) tags() string {
	if p.Python == 0 {
		return "py3-none-any"
	}
	return fmt.Sprintf("cp3%d-cp3%[1]d-linux_x86_64", p.Python)
}

func (p Package) wheelName() string { return p.stem() + "-" + p.tags() + ".whl" }

func (p Package) fileName() string {
	if p.Source {
		return p.stem() + ".tar.gz"
	}
	return p.wheelName()
}

// Installed gives the files that the package has in site-packages.
func (p Package) Installed() Files {
	metadata := fmt.Sprintf("Metadata-Version: 2.1\nName: %s\nVersion: %s\n", p.Name, p.Version)
	if p.RequiresPython != "" {
		metadata += "Requires-Python: " + p.RequiresPython + "\n"
	}
	for _, requirement := range p.Requires {
		if _, extra, found := strings.Cut(requirement, "extra == "); found {
			if line := "Provides-Extra: " + strings.Trim(extra, `"`) + "\n"; !strings.Contains(metadata, line) {
				metadata += line
			}
		}
		metadata += "Requires-Dist: " + requirement + "\n"
	}
	info := p.stem() + ".dist-info/"
	files := Files{info + "METADATA": metadata,
		info + "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: " + p.tags() + "\n"}
	maps.Copy(files, p.Files)
	record := info + "RECORD,,\n"
	for _, path := range slices.Sorted(maps.Keys(files)) {
		record += fmt.Sprintf("%s,,%d\n", path, len(files[path]))
	}
	files[info+"RECORD"] = record
	return files
}

// file is the package as it is served. Writing to memory cannot fail.
func (p Package) file() []byte {
	var wheel bytes.Buffer
	zipped, files := zip.NewWriter(&wheel), p.Installed()
	for _, path := range slices.Sorted(maps.Keys(files)) {
		entry, _ := zipped.Create(path)
		_, _ = entry.Write([]byte(files[path]))
	}
	_ = zipped.Close()
	if !p.Source {
		return wheel.Bytes()
	}
	var source bytes.Buffer
	compressed := gzip.NewWriter(&source)
	archive := tar.NewWriter(compressed)
	sources := Files{
		"pyproject.toml": "[build-system]\nrequires = []\nbuild-backend = \"backend\"\nbackend-path = [\".\"]\n",
		"backend.py": fmt.Sprintf("import shutil\ndef build_wheel(into, *_, **__):\n    shutil.copy(%q, into)\n"+
			"    return %[1]q\n", p.wheelName()),
		p.wheelName(): wheel.String(),
	}
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		_ = archive.WriteHeader(&tar.Header{Name: p.stem() + "/" + name, Mode: 0o644, Size: int64(len(sources[name]))})
		_, _ = archive.Write([]byte(sources[name]))
	}
	_, _ = archive.Close(), compressed.Close()
	return source.Bytes()
}
