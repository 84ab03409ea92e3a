package apt

import (
	"bytes"
	"errors"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"rocmup/internal/checksum"
	"rocmup/internal/deb822"
	"rocmup/internal/fault"
	"rocmup/internal/fetch"
	"rocmup/machine/aptconf"
)

// clockSlack is how far in the future a Release file may be dated, as in apt.
const clockSlack = 10 * time.Second

// release is a suite's Release file.
type release struct {
	deb822.Paragraph
	files map[string]listed
}

type listed struct {
	sha256 string
	size   int64
}

func parseRelease(text []byte, needsHashes bool) (release, error) {
	parsed := release{Paragraph: text, files: map[string]listed{}}
	for line := range strings.Lines(parsed.Field("SHA256")) {
		if words := strings.Fields(line); len(words) == 3 && checksum.Valid(strings.ToLower(words[0])) {
			if size, err := strconv.ParseInt(words[1], 10, 64); err == nil && size >= 0 {
				parsed.files[path.Clean(words[2])] = listed{strings.ToLower(words[0]), size}
			}
		}
	}
	if len(parsed.files) == 0 && (needsHashes || parsed.Field("Date") == "") {
		return release{}, errors.New("it is not a Release file, or has no SHA-256 hashes")
	}
	return parsed, nil
}

// withoutArmour returns the text of a clear-signed file without checking it.
func withoutArmour(signed []byte) []byte {
	text, _, _ := bytes.Cut(signed, []byte("-----BEGIN PGP SIGNATURE"))
	if bytes.HasPrefix(text, []byte("-----BEGIN")) {
		_, text, _ = bytes.Cut(text, []byte("\n\n"))
	}
	return text
}

func (r release) checkDates(source aptconf.Source, now time.Time) error {
	if source.IgnoreDate {
		return nil
	}
	date := parseDate(r.Field("Date"))
	if date.After(now.Add(clockSlack)) {
		return fault.Errorf("it is dated %s, which is in the future", date.Format(time.RFC1123)).
			Next("check this machine's clock")
	}
	if source.IgnoreExpiry {
		return nil
	}
	until := parseDate(r.Field("Valid-Until"))
	if until.IsZero() && r.Field("Valid-Until") != "" {
		return fault.Errorf("its Valid-Until, %q, is no date in UTC", r.Field("Valid-Until")).
			Next("apt refuses it too: tell the repository's maintainer")
	}
	if earliest := date.Add(source.MinValid); source.MinValid > 0 && !until.IsZero() && until.Before(earliest) {
		until = earliest
	}
	if latest := date.Add(source.MaxValid); source.MaxValid > 0 && !date.IsZero() && (until.IsZero() || until.After(latest)) {
		until = latest
	}
	if !until.IsZero() && now.After(until) {
		return fault.Errorf("it expired on %s, so the server is stale", until.Format(time.DateOnly)).
			Next("check this machine's clock, or use another server; for a snapshot, set Check-Valid-Until: no in apt's source")
	}
	return nil
}

// parseDate reads the three forms of HTTP, in UTC only, as apt does. Anything else gives the zero time.
func parseDate(text string) time.Time {
	text = strings.Join(strings.Fields(text), " ")
	layouts := []string{"Mon Jan 2 15:4:5 2006"}
	for _, zone := range []string{" GMT", " UTC", " Z", " +0000", " -0000"} {
		if rest, found := strings.CutSuffix(text, zone); found {
			text, layouts = rest, []string{"Mon, 2 Jan 2006 15:4:5", "Monday, 2-Jan-06 15:4:5"}
		}
	}
	for _, layout := range layouts {
		if date, err := time.Parse(layout, text); err == nil {
			return date
		}
	}
	return time.Time{}
}

// lists names the package lists of some components. A component that the suite
// lacks is skipped, as apt does, unless that leaves none.
func (r release) lists(components []string) (names []string) {
	if len(components) == 0 {
		return []string{"Packages"}
	}
	architectures := []string{"amd64"}
	if slices.Contains(strings.Fields(r.Field("Architectures")), "all") &&
		r.Field("No-Support-for-Architecture-all") == "" {
		architectures = append(architectures, "all")
	}
	for _, component := range components {
		for _, architecture := range architectures {
			if name := component + "/binary-" + architecture + "/Packages"; len(r.files) == 0 || len(r.forms("", name)) > 0 {
				names = append(names, name)
			}
		}
	}
	if len(names) == 0 {
		return []string{components[0] + "/binary-amd64/Packages"}
	}
	return names
}

// forms lists the files that could give a package list. Those named by their
// hash stay put while a server is being updated.
func (r release) forms(suiteURL, name string) (files []fetch.File) {
	for _, ending := range endings {
		entry, ok := r.files[name+ending]
		if !ok {
			continue
		}
		file := fetch.File{URL: suiteURL + "/" + name + ending, SHA256: entry.sha256, Size: entry.size,
			Label: "index of " + path.Base(fetch.Redact(suiteURL))}
		files = append(files, file)
		if r.Field("Acquire-By-Hash") == "yes" {
			file.URL = suiteURL + "/" + path.Join(path.Dir(name), "by-hash/SHA256", entry.sha256)
			files = append(files, file)
		}
	}
	return files
}
