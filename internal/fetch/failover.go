package fetch

import (
	"context"
	"errors"
	"slices"
	"strings"

	"rocmup/internal/fault"
)

// maxServers bounds the tries on a list of a hundred mirrors. When this many fail, the fault is elsewhere.
const maxServers = 6

// FirstOf calls try for each server until one succeeds. It waits for a busy server only when no other has worked. The
// error is that of the first server, with a count of the others.
func (c *Client) FirstOf(ctx context.Context, servers []string, try func(c *Client, server string) error) error {
	servers = servers[:min(len(servers), maxServers)]
	if len(servers) == 1 {
		return try(c, servers[0])
	}
	var failures []error
	for _, server := range servers {
		err := try(c.Brief(), server)
		if err == nil || ctx.Err() != nil {
			return err
		}
		failures = append(failures, err)
	}
	if len(failures) == 0 {
		return errors.New("it names no server")
	}
	if busy := slices.IndexFunc(failures, isBusy); busy >= 0 && !c.brief {
		if failures[busy] = try(c, servers[busy]); failures[busy] == nil {
			return nil
		}
	}
	// A server that has a wrong file says more than one that has none.
	first := max(slices.IndexFunc(failures, func(err error) bool { return !IsAbsent(err) }), 0)
	return fault.Wrap(failures[first]).Next("all %d servers that were tried failed", len(servers))
}

func isBusy(err error) bool {
	f, ok := errors.AsType[*failure](err)
	return ok && f.transient && !f.noConnection && !f.stalled
}

// AddFallbacks makes Get look for a file under the other base URLs when it fails under base.
func (c *Client) AddFallbacks(base string, others []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	prefix, _ := splitBase(base)
	for _, other := range others {
		if other != base && !slices.Contains(c.fallbacks[prefix], other) {
			c.fallbacks[prefix] = append(c.fallbacks[prefix], other)
		}
	}
}

// places lists a file's URL, and then its URL on each fallback.
func (c *Client) places(url string) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	var longest string
	for prefix := range c.fallbacks {
		if strings.HasPrefix(url, prefix) && len(prefix) > len(longest) {
			longest = prefix
		}
	}
	places := []string{url}
	name, _, _ := strings.Cut(url[len(longest):], "?")
	for _, base := range c.fallbacks[longest] {
		prefix, query := splitBase(base)
		places = append(places, prefix+name+query)
	}
	return places
}

// splitBase returns a base URL up to its final slash, and its query with the question mark.
func splitBase(base string) (prefix, query string) {
	prefix, _, _ = strings.Cut(base, "?")
	return strings.TrimRight(prefix, "/") + "/", base[len(prefix):]
}
