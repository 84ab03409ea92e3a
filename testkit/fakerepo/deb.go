package fakerepo

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/blakesmith/ar"
)

// Package is a deb, and its entry in an index.
type Package struct {
	Name string
	// Version is "1" if empty.
	Version string
	// Depends and Provides are in the syntax of a control file.
	Depends, Provides string
	// Fields are further control fields. They replace computed ones, such as Filename, Size or Installed-Size.
	// An empty one is left out.
	Fields map[string]string
	Files  []Entry
	// Scripts are maintainer scripts, by name.
	Scripts     map[string]string
	Compression Compression
	// Data, if set, is the data member in place of one made from Files.
	Data []byte
}

// Member is a part of an ar archive.
type Member struct {
	Name string
	Data []byte
}

// Ar returns an ar archive, for debs that Package cannot describe.
func Ar(members ...Member) []byte {
	var out bytes.Buffer
	archive := ar.NewWriter(&out)
	check(archive.WriteGlobalHeader())
	for _, m := range members {
		check(archive.WriteHeader(&ar.Header{Name: m.Name, ModTime: epoch, Mode: 0o644, Size: int64(len(m.Data))}))
		must(archive.Write(m.Data))
	}
	return out.Bytes()
}

// Deb returns the package's file.
func (p Package) Deb() []byte {
	control := []Entry{File("./control", p.stanza(nil))}
	for _, name := range slices.Sorted(maps.Keys(p.Scripts)) {
		control = append(control, File("./"+name, p.Scripts[name]))
	}
	data := p.Data
	if data == nil {
		data = Tar(p.Compression, p.Files...)
	}
	return Ar(
		Member{"debian-binary", []byte("2.0\n")},
		Member{"control.tar.gz", Tar(Gzip, control...)},
		Member{"data.tar" + string(p.Compression), data})
}

// Filename is the package's path in a repository.
func (p Package) Filename() string {
	return cmp.Or(p.Fields["Filename"], fmt.Sprintf("pool/main/%s_%s_amd64.deb", p.Name, cmp.Or(p.Version, "1")))
}

func (p Package) stanza(more map[string]string) string {
	var size int64
	for _, e := range p.Files {
		size += e.Header.Size/1024 + 1
	}
	fields := map[string]string{
		"Version": cmp.Or(p.Version, "1"), "Architecture": "amd64", "Maintainer": "rocmup's tests",
		"Description":    "a test package",
		"Installed-Size": fmt.Sprint(size), "Depends": p.Depends, "Provides": p.Provides,
	}
	maps.Copy(fields, more)
	maps.Copy(fields, p.Fields)
	var text strings.Builder
	text.WriteString("Package: " + p.Name + "\n")
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if fields[name] != "" {
			text.WriteString(name + ": " + fields[name] + "\n")
		}
	}
	return text.String()
}
