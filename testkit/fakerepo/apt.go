package fakerepo

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Site is the files of a web server, by path without a leading slash. It must not change while it serves.
type Site map[string][]byte

// ServeHTTP serves the files, with ranges.
func (s Site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	data, ok := s[strings.TrimPrefix(r.URL.Path, "/")]
	if !ok {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(w, r, "", epoch, bytes.NewReader(data))
}

// Mount adds the files of another site under a path, and returns s.
func (s Site) Mount(under string, other Site) Site {
	for name, data := range other {
		s[path.Join(under, name)] = data
	}
	return s
}

// WriteUnder writes the files under a directory.
func (s Site) WriteUnder(dir string) error {
	for name, data := range s {
		name = filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(name, data, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// Apt is one suite of a repository, with the component main for amd64.
type Apt struct {
	Suite string
	// MoreSuites have the same packages.
	MoreSuites []string
	Packages   []Package
	// Listed are in the index, but their files are not on the server.
	Listed []Package
	// Key signs InRelease and Release.gpg. Without one there is only Release.
	Key *Key
	// Indexes are the forms that Packages comes in: plain and gzip if empty.
	Indexes []Compression
	// Fields are further fields of Release, such as Valid-Until.
	Fields map[string]string
}

// Site returns the repository's files.
func (a Apt) Site() Site {
	site := Site{}
	var index bytes.Buffer
	for _, p := range a.Packages {
		deb := p.Deb()
		site[path.Clean(p.Filename())] = deb
		index.WriteString(p.stanza(map[string]string{"Filename": p.Filename(), "Size": fmt.Sprint(len(deb)),
			"SHA256": SHA256(deb)}) + "\n")
	}
	for _, p := range a.Listed {
		index.WriteString(p.stanza(map[string]string{"Filename": p.Filename(), "Size": "1",
			"SHA256": SHA256([]byte(p.Name))}) + "\n")
	}
	if a.Indexes == nil {
		a.Indexes = []Compression{Plain, Gzip}
	}
	indexes := Site{}
	for _, compression := range a.Indexes {
		indexes["main/binary-amd64/Packages"+string(compression)] = Compress(compression, index.Bytes())
	}
	for _, suite := range append([]string{a.Suite}, a.MoreSuites...) {
		site.Mount("dists/"+suite, indexes).Mount("dists/"+suite, a.releaseFiles(suite, indexes))
	}
	return site
}

func (a Apt) releaseFiles(suite string, indexes Site) Site {
	fields := map[string]string{"Suite": suite, "Codename": suite, "Architectures": "amd64", "Components": "main",
		"Date": epoch.Format(time.RFC1123)}
	maps.Copy(fields, a.Fields)
	var release []byte
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		release = fmt.Appendf(release, "%s: %s\n", name, fields[name])
	}
	release = append(release, "SHA256:\n"...)
	for _, name := range slices.Sorted(maps.Keys(indexes)) {
		release = fmt.Appendf(release, " %s %d %s\n", SHA256(indexes[name]), len(indexes[name]), name)
	}
	if a.Key == nil {
		return Site{"Release": release}
	}
	return Site{"Release": release, "InRelease": a.Key.ClearSign(release), "Release.gpg": a.Key.Sign(release)}
}
