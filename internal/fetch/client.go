// Package fetch downloads files into a cache that homes and processes may
// share, and checks each against its SHA-256 whenever it hands it out.
//
// Callers always name a file by the URL of its origin. Mirrors are applied here.
package fetch

import (
	"cmp"
	"net/http"
	"net/url"
	"os"
	"sync"

	"rocmup/internal/filelock"
	"rocmup/internal/progress"
)

// Options configure a Client.
type Options struct {
	// Cache is the directory that downloads are kept in.
	Cache string
	// Spare takes new downloads where Cache cannot be written.
	Spare string
	// Mirrors maps URL prefixes to their replacements.
	Mirrors map[string]string
	// MirrorRoot is a directory that Export wrote, or its URL. If set, nothing else is contacted.
	MirrorRoot string
	// Offline allows only the cache and local files.
	Offline bool
	// Discard keeps new downloads apart, and makes Close remove them. What the caches have is still used.
	Discard bool
	// Access tells how the host's package manager reaches a URL. It may be nil.
	Access   func(*url.URL) Access
	Timeouts Timeouts
	Progress *progress.Reporter
}

// File is something to download.
type File struct {
	// URL is a well-formed URL: build it with Join.
	URL string
	// SHA256 is in hex. Without one, whatever the URL gave first is kept.
	SHA256 string
	// Label names the file in progress and messages.
	Label string
	// Size is in bytes, and 0 where unknown.
	Size int64
}

func (f File) label() string { return cmp.Or(f.Label, baseName(f.URL)) }

// Client is safe for concurrent use.
type Client struct {
	options Options
	caches  []cache
	http    *http.Client
	timing  timing
	// tryLock is filelock.TryPath, which tests replace.
	tryLock func(path string) (*os.File, bool, error)

	joining sync.Mutex
	// joined counts the caches that Prune is kept away from, by the locks in held.
	joined int
	held   []*os.File

	mu sync.Mutex
	// files and documents are what has been handed out, by URL, for Export.
	files     map[string]string
	documents map[string][]byte
	servers   map[string]serverState
	// fallbacks holds, by the prefix of a URL, the base URLs of other servers with the same files.
	fallbacks map[string][]string
}

// New returns a Client. It writes nothing and uses no network.
func New(options Options) *Client {
	c := &Client{
		options:   options,
		caches:    []cache{cacheIn(options.Cache)},
		http:      newHTTPClient(options),
		timing:    timingOf(options.Timeouts),
		tryLock:   filelock.TryPath,
		files:     map[string]string{},
		documents: map[string][]byte{},
		servers:   map[string]serverState{},
		fallbacks: map[string][]string{},
	}
	if options.Spare != "" && options.Spare != options.Cache {
		c.caches = append(c.caches, cacheIn(options.Spare))
	}
	if options.Discard {
		c.caches = append([]cache{c.privateCache()}, c.caches...)
	}
	return c
}

// MirrorRoot returns the directory or URL of the mirror that replaces every server, if there is one.
func (c *Client) MirrorRoot() string { return c.options.MirrorRoot }

// ReadsCopy reports whether files come from a copy that the user asked for, the cache or a mirror, which may be old.
func (c *Client) ReadsCopy() bool { return c.options.Offline || c.options.MirrorRoot != "" }
