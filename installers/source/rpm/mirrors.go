package rpm

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// mirrors are the places to try for one repository, best first.
type mirrors struct {
	baseURLs []string
	// repomd holds the checksums of the current repomd.xml, and of recent ones.
	repomd []checksum
}

// parseMirrors reads a metalink or a plain list of URLs. Like dnf it goes by
// the content: many a mirrorlist= names a metalink.
func parseMirrors(content []byte) (found mirrors, err error) {
	var addresses []string
	if bytes.Contains(content, []byte("<metalink")) {
		if addresses, found.repomd, err = parseMetalink(content); err != nil {
			return mirrors{}, err
		}
	} else {
		addresses = strings.Split(strings.TrimPrefix(string(content), "\ufeff"), "\n")
	}
	for _, address := range addresses {
		address = strings.TrimSuffix(strings.TrimSpace(address), "repodata/repomd.xml")
		if isFetchable(address) {
			found.baseURLs = append(found.baseURLs, address)
		}
	}
	if len(found.baseURLs) == 0 {
		return mirrors{}, errors.New("it names no mirror")
	}
	return found, nil
}

func parseMetalink(content []byte) (addresses []string, sums []checksum, err error) {
	type resource struct {
		Preference int    `xml:"preference,attr"`
		URL        string `xml:",chardata"`
	}
	var metalink struct {
		Files []struct {
			Name       string     `xml:"name,attr"`
			Hashes     []checksum `xml:"verification>hash"`
			Alternates []checksum `xml:"alternates>alternate>verification>hash"`
			Resources  []resource `xml:"resources>url"`
		} `xml:"files>file"`
	}
	if err := xml.Unmarshal(content, &metalink); err != nil {
		return nil, nil, fmt.Errorf("it is not a metalink: %w", err)
	}
	for _, file := range metalink.Files {
		if file.Name != "repomd.xml" {
			continue
		}
		slices.SortStableFunc(file.Resources, func(a, b resource) int { return b.Preference - a.Preference })
		for _, resource := range file.Resources {
			addresses = append(addresses, resource.URL)
		}
		sums = slices.Concat(file.Hashes, file.Alternates)
	}
	if slices.ContainsFunc(sums, checksum.isStrong) {
		sums = slices.DeleteFunc(sums, func(sum checksum) bool { return !sum.isStrong() })
	}
	return addresses, sums, nil
}

func isFetchable(address string) bool {
	scheme, _, found := strings.Cut(address, "://")
	return found && (scheme == "https" || scheme == "http" || scheme == "file")
}

// matchesAny reports whether content has one of the checksums, if there are any.
func matchesAny(sums []checksum, content []byte) bool {
	return len(sums) == 0 || slices.ContainsFunc(sums, func(sum checksum) bool {
		return sum.check(bytes.NewReader(content)) == nil
	})
}
