// Package aptconf reads apt's sources, keyrings and settings. It reads files only through a host.Machine.
package aptconf

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"rocmup/internal/deb822"
	"rocmup/machine/host"
)

// Source is one suite of one server. A mirror stores its place, and never whom to trust for it.
type Source struct {
	// File is where it is configured.
	File string `json:"-"`
	URI  string `json:"uri"`
	// Suite ends in a slash if the repository is flat.
	Suite      string   `json:"suite"`
	Components []string `json:"components,omitempty"`
	// SignedBy holds paths of keyrings and fingerprints, or one armoured key.
	SignedBy []string `json:"-"`
	// Trusted says that the administrator has turned off its signature check.
	Trusted bool `json:"-"`
	// IgnoreExpiry and IgnoreDate turn off Check-Valid-Until and Check-Date.
	IgnoreExpiry bool `json:"-"`
	IgnoreDate   bool `json:"-"`
}

// Sources lists the enabled sources of amd64 packages, in apt's order.
func Sources(m *host.Machine) (sources []Source) {
	settings := ReadSettings(m)
	for _, file := range append([]string{"/etc/apt/sources.list"}, m.Glob("/etc/apt/sources.list.d/*")...) {
		text, err := m.ReadFile(file)
		if err != nil {
			continue
		}
		for _, source := range parseSources(file, text) {
			sources = append(sources, settings.Apply(source))
		}
	}
	return sources
}

func parseSources(file string, text []byte) (sources []Source) {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	switch {
	case strings.HasSuffix(file, ".sources"):
		for entry := range deb822.Paragraphs(text) {
			sources = append(sources, parseEntry(file, entry.Field)...)
		}
	case strings.HasSuffix(file, ".list"):
		for line := range strings.Lines(string(text)) {
			fields := oneLineFields(line)
			sources = append(sources, parseEntry(file,
				func(name string) string { return fields[strings.ToLower(name)] })...)
		}
	}
	return sources
}

// oneLineFields gives `deb [options] URI SUITE COMPONENT..` the fields of the newer syntax.
func oneLineFields(line string) map[string]string {
	line, _, _ = strings.Cut(line, "#")
	words := strings.Fields(line)
	if len(words) < 3 {
		return nil
	}
	fields := map[string]string{"types": words[0]}
	if words = words[1:]; strings.HasPrefix(words[0], "[") {
		options, rest, _ := strings.Cut(strings.Join(words, " ")[1:], "]")
		for option := range strings.FieldsSeq(options) {
			name, value, _ := strings.Cut(option, "=")
			if name == "arch" {
				name = "architectures"
			}
			fields[name] = strings.ReplaceAll(strings.Trim(value, `"`), ",", " ")
		}
		words = strings.Fields(rest)
	}
	if len(words) < 2 {
		return nil
	}
	fields["uris"], fields["suites"] = strings.Trim(words[0], `"`), words[1]
	fields["components"] = strings.Join(words[2:], " ")
	return fields
}

func parseEntry(file string, field func(name string) string) (sources []Source) {
	architectures := strings.Fields(field("Architectures"))
	if !slices.Contains(strings.Fields(field("Types")), "deb") || isOff(field("Enabled")) ||
		len(architectures) > 0 && !slices.Contains(architectures, "amd64") {
		return nil
	}
	for uri := range strings.FieldsSeq(field("URIs")) {
		for suite := range strings.FieldsSeq(field("Suites")) {
			sources = append(sources, Source{
				File:         file,
				URI:          strings.TrimSuffix(strings.ReplaceAll(uri, "$(ARCH)", "amd64"), "/"),
				Suite:        strings.ReplaceAll(suite, "$(ARCH)", "amd64"),
				Components:   strings.Fields(field("Components")),
				SignedBy:     signers(field("Signed-By")),
				Trusted:      field("Trusted") != "" && !isOff(field("Trusted")),
				IgnoreExpiry: isOff(field("Check-Valid-Until")),
				IgnoreDate:   isOff(field("Check-Date")),
			})
		}
	}
	return sources
}

func signers(value string) []string {
	if strings.Contains(value, "BEGIN PGP") {
		// A dot stands for the armour's blank line, which would end the paragraph.
		return []string{strings.ReplaceAll(value, "\n.\n", "\n\n") + "\n"}
	}
	return strings.Fields(strings.ReplaceAll(value, ",", " "))
}

// isOff reads a boolean as apt does.
func isOff(value string) bool {
	return slices.Contains([]string{"no", "false", "off", "0", "disable", "without"}, strings.ToLower(value))
}

// Keys returns the contents of the keyrings that may sign a source, and the
// fingerprints to which the source limits them. Keyrings that cannot be read are left out.
func Keys(m *host.Machine, source Source) (keyrings [][]byte, fingerprints []string) {
	var paths []string
	for _, signer := range source.SignedBy {
		switch {
		case strings.Contains(signer, "BEGIN PGP"):
			return [][]byte{[]byte(signer)}, nil
		case strings.HasPrefix(signer, "/"):
			paths = append(paths, signer)
		default:
			fingerprints = append(fingerprints, strings.TrimSuffix(signer, "!"))
		}
	}
	if len(paths) == 0 {
		paths = TrustedKeyrings(m)
	}
	for _, path := range paths {
		if keyring, err := m.ReadFile(path); err == nil {
			keyrings = append(keyrings, keyring)
		}
	}
	return keyrings, fingerprints
}

// TrustedKeyrings lists the keyrings that may sign a source without Signed-By.
func TrustedKeyrings(m *host.Machine) []string {
	return slices.Concat([]string{"/etc/apt/trusted.gpg"}, m.Glob("/etc/apt/trusted.gpg.d/*.gpg"),
		m.Glob("/etc/apt/trusted.gpg.d/*.asc"))
}

// ReadAll reads every file that a plan for the machine needs, so that a recording holds them.
func ReadAll(m *host.Machine, distroKeyrings []string) {
	Keys(m, Source{SignedBy: append(TrustedKeyrings(m), distroKeyrings...)})
	for _, source := range Sources(m) {
		Keys(m, source)
		if place, listed := source.MirrorList(); listed && strings.HasPrefix(place, "/") {
			m.Value(place)
		}
	}
}

// MirrorList returns where the source's list of servers is, if it has one: an absolute path, or a URL.
func (s Source) MirrorList() (place string, listed bool) {
	if path, ok := strings.CutPrefix(s.URI, "mirror+file:"); ok {
		return "/" + strings.TrimLeft(path, "/"), true
	}
	if rest, ok := strings.CutPrefix(s.URI, "mirror://"); ok {
		return "http://" + rest, true
	}
	return strings.CutPrefix(s.URI, "mirror+")
}

// Mirrors returns the servers that a list has for the source, by priority. apt picks at random among those of equal
// priority. Here they keep their order, so that an offline run finds what the last one cached.
func (s Source) Mirrors(list string) (servers []string) {
	place, _ := s.MirrorList()
	priorities := map[string]uint64{}
	for line := range strings.Lines(strings.TrimPrefix(list, "\ufeff")) {
		words := strings.Fields(line)
		if len(words) == 0 {
			continue
		}
		// A list from a server must not name files of this machine.
		scheme, _, _ := strings.Cut(words[0], ":")
		if scheme != "http" && scheme != "https" && (scheme != "file" || !strings.HasPrefix(place, "/")) {
			continue
		}
		tags := map[string][]string{}
		for _, tag := range words[1:] {
			name, value, _ := strings.Cut(tag, ":")
			tags[name] = append(tags[name], value)
		}
		if tags["arch"] != nil && !slices.Contains(tags["arch"], "amd64") {
			continue
		}
		server := strings.TrimSuffix(words[0], "/")
		priority, err := strconv.ParseUint(strings.Join(tags["priority"], ""), 10, 64)
		if err != nil {
			priority = math.MaxUint64
		}
		servers, priorities[server] = append(servers, server), priority
	}
	slices.SortStableFunc(servers, func(a, b string) int { return cmp.Compare(priorities[a], priorities[b]) })
	return servers
}
