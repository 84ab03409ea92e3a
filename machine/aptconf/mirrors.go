package aptconf

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
)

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
