package rpm

import (
	"bufio"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"html"
	"io"
	"maps"
	"slices"
	"strings"

	"rocmup/installers/source/repo"
)

// A large distro's list has some hundreds of MB, and no entry nears 10 MB.
const (
	maxPrimarySize = 1 << 30
	maxEntrySize   = 32 << 20
)

// index is a repo.Index over primary.xml. A plan needs a few of a distro's
// 70,000 entries, so they are only skimmed for their names, and decoded when
// asked for. A faulty one thus fails only a request that reaches it.
type index struct {
	location string
	describe func(*entry) (*repo.Package, error)
	records  []record
	// named holds places in records.
	named map[string][]int
}

type record struct {
	xml []byte
	// provides holds each name in lower case, between line feeds.
	provides string
}

// read takes in the packages that run on x86_64.
func (x *index) read(primary io.Reader) error {
	x.named = map[string][]int{}
	chunks := bufio.NewScanner(primary)
	chunks.Buffer(make([]byte, 1<<20), maxEntrySize)
	chunks.Split(afterEachPackage)
	size := 0
	for chunks.Scan() {
		chunk := chunks.Bytes()
		if size == 0 && !bytes.Contains(chunk, []byte("<metadata")) {
			break
		}
		if size += len(chunk); size > maxPrimarySize {
			return fmt.Errorf("it is larger than %d GiB", maxPrimarySize>>30)
		}
		if arch := string(between(chunk, "<arch>", "<")); arch == "x86_64" || arch == "noarch" {
			x.add(chunk)
		}
	}
	switch err := chunks.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("an entry is larger than %d MiB", maxEntrySize>>20)
	case err == nil && size == 0:
		return errors.New("it is not a list of packages")
	default:
		return err
	}
}

func afterEachPackage(data []byte, atEOF bool) (int, []byte, error) {
	const end = "</package>"
	if i := bytes.Index(data, []byte(end)); i >= 0 {
		return i + len(end), data[:i+len(end)], nil
	}
	if atEOF && len(data) > 0 {
		return len(data), data, nil
	}
	return 0, nil, nil
}

func between(text []byte, start, end string) []byte {
	_, rest, _ := bytes.Cut(text, []byte(start))
	inner, _, _ := bytes.Cut(rest, []byte(end))
	return inner
}

func (x *index) add(chunk []byte) {
	element := chunk[max(bytes.Index(chunk, []byte("<package")), 0):]
	name := strings.ToLower(html.UnescapeString(string(between(element, "<name>", "<"))))
	x.named[name] = append(x.named[name], len(x.records))

	provides := []string{""}
	offer := func(text []byte) {
		if name, matters := capability(html.UnescapeString(string(text))); matters {
			provides = append(provides, strings.ToLower(name))
		}
	}
	for _, value := range bytes.Split(between(element, "provides>", "provides>"), []byte("name="))[1:] {
		if quote := string(value[:min(1, len(value))]); quote != "" {
			offer(between(value, quote, quote))
		}
	}
	for _, file := range bytes.Split(element, []byte("<file"))[1:] {
		offer(between(file, ">", "<"))
	}
	// The description is the bulk of what is never used.
	before, rest, _ := bytes.Cut(element, []byte("<description>"))
	_, after, _ := bytes.Cut(rest, []byte("</description>"))
	x.records = append(x.records, record{slices.Concat(before, after),
		strings.Join(append(slices.Compact(provides), ""), "\n")})
}

func (x *index) Names() []string { return slices.Sorted(maps.Keys(x.named)) }

func (x *index) Location() string { return x.location }

func (x *index) Named(name string) ([]*repo.Package, error) {
	return x.decode(x.named[strings.ToLower(name)])
}

func (x *index) Providing(name string) ([]*repo.Package, error) {
	var places []int
	line := "\n" + strings.ToLower(name) + "\n"
	for i, record := range x.records {
		if strings.Contains(record.provides, line) {
			places = append(places, i)
		}
	}
	return x.decode(places)
}

func (x *index) decode(places []int) (packages []*repo.Package, err error) {
	for _, place := range places {
		var e entry
		var pkg *repo.Package
		if err = xml.Unmarshal(x.records[place].xml, &e); err == nil {
			pkg, err = x.describe(&e)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot use %q of %s: %w", e.Name, x.location, err)
		}
		packages = append(packages, pkg)
	}
	return packages, nil
}
