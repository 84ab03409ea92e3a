package host

import (
	"bytes"
	"slices"
	"strings"

	"rocmup/internal/deb822"
)

// AptSource is one suite of one server. A mirror stores its place, and never whom to trust for it.
type AptSource struct {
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

// AptSources lists the enabled sources of amd64 packages, in apt's order.
func (m *Machine) AptSources() (sources []AptSource) {
	settings := m.AptSettings()
	for _, file := range append([]string{"/etc/apt/sources.list"}, m.Glob("/etc/apt/sources.list.d/*")...) {
		text, err := m.ReadFile(file)
		if err != nil {
			continue
		}
		for _, source := range parseAptSources(file, text) {
			sources = append(sources, settings.Apply(source))
		}
	}
	return sources
}

func parseAptSources(file string, text []byte) (sources []AptSource) {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	switch {
	case strings.HasSuffix(file, ".sources"):
		for entry := range deb822.Paragraphs(text) {
			sources = append(sources, aptEntry(file, entry.Field)...)
		}
	case strings.HasSuffix(file, ".list"):
		for line := range strings.Lines(string(text)) {
			fields := oneLineFields(line)
			sources = append(sources, aptEntry(file, func(name string) string { return fields[strings.ToLower(name)] })...)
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
	fields["uris"], fields["suites"], fields["components"] = strings.Trim(words[0], `"`), words[1], strings.Join(words[2:], " ")
	return fields
}

func aptEntry(file string, field func(name string) string) (sources []AptSource) {
	architectures := strings.Fields(field("Architectures"))
	if !slices.Contains(strings.Fields(field("Types")), "deb") || isOff(field("Enabled")) ||
		len(architectures) > 0 && !slices.Contains(architectures, "amd64") {
		return nil
	}
	for uri := range strings.FieldsSeq(field("URIs")) {
		for suite := range strings.FieldsSeq(field("Suites")) {
			sources = append(sources, AptSource{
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

// AptKeys returns the contents of the keyrings that may sign a source, and the
// fingerprints to which the source limits them. Keyrings that cannot be read are left out.
func (m *Machine) AptKeys(source AptSource) (keyrings [][]byte, fingerprints []string) {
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
		paths = m.aptTrustedKeyrings()
	}
	for _, path := range paths {
		if keyring, err := m.ReadFile(path); err == nil {
			keyrings = append(keyrings, keyring)
		}
	}
	return keyrings, fingerprints
}

func (m *Machine) aptTrustedKeyrings() []string {
	return slices.Concat([]string{"/etc/apt/trusted.gpg"}, m.Glob("/etc/apt/trusted.gpg.d/*.gpg"), m.Glob("/etc/apt/trusted.gpg.d/*.asc"))
}

// AptDistroKeyrings lists the keyrings that may sign the distro's archive on any server.
func (m *Machine) AptDistroKeyrings() []string {
	return append(m.aptTrustedKeyrings(), "/usr/share/keyrings/debian-archive-keyring.gpg", "/usr/share/keyrings/ubuntu-archive-keyring.gpg")
}

// AptMirrorList returns the servers that a mirror+file: URI lists, or the URI itself.
func (m *Machine) AptMirrorList(uri string) (servers []string) {
	path, ok := strings.CutPrefix(uri, "mirror+file:")
	if !ok {
		return []string{uri}
	}
	for line := range strings.Lines(m.Value("/" + strings.TrimLeft(path, "/"))) {
		if words := strings.Fields(line); len(words) > 0 && !strings.HasPrefix(words[0], "#") {
			servers = append(servers, strings.TrimSuffix(words[0], "/"))
		}
	}
	return servers
}
