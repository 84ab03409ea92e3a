package fetch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"

	"rocmup/internal/fault"
	"rocmup/internal/format"
)

// A mirror has each file as HOST/PATH. Its own files are under a name that no server can have.
const (
	MirrorDir     = "rocmup.invalid"
	catalogueName = MirrorDir + "/files.json"
	// keptDir holds, by their hashes, the files that a newer one has displaced.
	keptDir         = MirrorDir + "/kept/"
	catalogueFormat = 1
	// absent stands for the hash of a document that there was not.
	absent = "absent"
)

// catalogue says what a mirror holds. It is not signed, and only helps to find files. Mirrors of format 1 have none.
type catalogue struct {
	Format int `json:"format"`
	// Files has the hash of each file, by its name.
	Files map[string]string `json:"files"`
	// Replaced has an entry for each addition that replaced a document, the oldest first. It holds the hashes that the
	// documents which it changed had before.
	Replaced []map[string]string `json:"replaced,omitempty"`
}

func parseCatalogue(data []byte) (*catalogue, error) {
	var parsed catalogue
	damage := json.Unmarshal(data, &parsed)
	if err := format.Check(parsed.Format, catalogueFormat); err != nil {
		return nil, fmt.Errorf("cannot read the mirror: %w", err)
	}
	if damage != nil || parsed.Files == nil {
		return nil, fault.Errorf("the mirror's %s is damaged", catalogueName).
			Next("restore it, or delete it and write the mirror again with: rocmup mirror")
	}
	return &parsed, nil
}

// openMirror reads the mirror's catalogue, once.
func (c *Client) openMirror(ctx context.Context) error {
	c.opening.Lock()
	defer c.opening.Unlock()
	if c.options.MirrorRoot == "" || c.catalogue.Load() != nil {
		return nil
	}
	const address = "https://" + catalogueName
	listed := &catalogue{}
	data, err := c.read(ctx, address)
	if err == nil {
		if listed, err = parseCatalogue(data); err != nil {
			return err
		}
	} else if !IsAbsent(err) {
		return c.explain(ctx, address, err)
	}
	c.catalogue.Store(listed)
	return nil
}

// mirrorPath is where a URL's file is in a mirror: HOST/PATH, without the
// colon of a port or the question mark of a query, which a FAT disk cannot hold.
func mirrorPath(u *url.URL) string {
	host := strings.ReplaceAll(strings.ToLower(u.Host), ":", "+")
	if u.Scheme == "file" {
		host = "file"
	}
	name := host + path.Clean("/"+u.Path)
	if strings.HasSuffix(u.Path, "/") || u.Path == "" {
		name = path.Join(name, "index.html")
	}
	if u.RawQuery != "" {
		name += "_" + conceal(u.RawQuery)[1:]
	}
	return name
}

// concealedPath is mirrorPath without tokens. Only mirrors of format 1 have those.
func concealedPath(u *url.URL) string {
	if hidden, err := url.Parse(Conceal(u.String())); err == nil {
		u = hidden
	}
	return mirrorPath(u)
}

// name is where the mirror has the newest file of a URL, or would have it.
func (m *catalogue) name(u *url.URL) string {
	if m != nil && (m.Files == nil || m.Files[concealedPath(u)] == "" && m.Files[mirrorPath(u)] != "") {
		return mirrorPath(u)
	}
	return concealedPath(u)
}

func (c *Client) nameInMirror(u *url.URL) string {
	if sum, displaced := c.earlier[concealedPath(u)]; displaced {
		return keptDir + sum
	}
	return c.catalogue.Load().name(u)
}

// keeping returns the client that finds a file in the mirror even if a newer one has taken its name.
func (c *Client) keeping(f File) *Client {
	u, err := parseURL(f.URL)
	if m := c.catalogue.Load(); err != nil || m == nil || m.Files[keptDir+f.SHA256] == "" {
		return c
	}
	kept := *c
	kept.earlier = map[string]string{concealedPath(u): f.SHA256}
	return &kept
}

// Holds is false if files come from a mirror that is known to lack this one. An index there lists more than it has.
func (c *Client) Holds(f File) bool {
	m := c.catalogue.Load()
	u, err := parseURL(f.URL)
	if m == nil || m.Files == nil || err != nil {
		return true
	}
	newest := m.Files[m.name(u)]
	return newest != "" && (f.SHA256 == "" || f.SHA256 == newest) || m.Files[keptDir+f.SHA256] != ""
}

// Snapshots opens an index. From a mirror it also opens the index as it was before each addition that changed one of
// its documents. The newest comes first. It fails only if none can be opened.
func Snapshots[Index any](ctx context.Context, c *Client, open func(*Client) (Index, error)) ([]Index, error) {
	if err := c.openMirror(ctx); err != nil {
		return nil, err
	}
	view := *c
	view.asked = new(sync.Map)
	var indexes []Index
	try := func(view Client) error {
		index, err := open(&view)
		if err == nil {
			indexes = append(indexes, index)
		}
		return err
	}
	failure := try(view)
	if m := c.catalogue.Load(); m != nil && (failure == nil || errors.Is(failure, ErrNotFound)) {
		for _, replaced := range slices.Backward(m.Replaced) {
			earlier := map[string]string{}
			maps.Copy(earlier, view.earlier)
			maps.Copy(earlier, replaced)
			if view.earlier, view.age = earlier, view.age+1; !view.hasAskedFor(replaced) {
				continue
			}
			if err := try(view); err != nil && !IsAbsent(err) && ctx.Err() == nil {
				c.options.Progress.Say("warning: skipping an earlier index in the mirror: %v", err)
			}
		}
	}
	if len(indexes) == 0 {
		return nil, failure
	}
	return indexes, ctx.Err()
}

func (c *Client) hasAskedFor(documents map[string]string) bool {
	for name := range documents {
		if _, asked := c.asked.Load(name); asked {
			return true
		}
	}
	return false
}
