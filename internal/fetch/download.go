package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/hashicorp/go-getter/v2"

	"rocmup/internal/checksum"
	"rocmup/internal/progress"
)

// maxFile bounds a download of unknown size. AMD's largest tarballs are about a tenth of it.
const maxFile = 64 << 30

// download brings a file from one of its URLs into the cache.
func (c *Client) download(ctx context.Context, f File, url string, share *meter) (path string, err error) {
	if err := cmp.Or(ctx.Err(), checkDescription(f)); err != nil {
		return "", err
	}
	u, err := c.locate(url)
	if err != nil {
		return "", err
	}
	part, err := c.claim(ctx, cmp.Or(f.SHA256, c.unpinnedKey(f)), f.label())
	if err != nil {
		return "", err
	}
	defer func() {
		// Only the network's faults and Ctrl-C leave something worth resuming. A full disk gets its space back.
		_, ofServer := errors.AsType[*failure](err)
		part.release(f.SHA256 != "" && (ctx.Err() != nil || ofServer && !errors.Is(err, ErrMismatch)))
	}()
	// The process that we waited for may have finished it.
	if path, found := c.find(ctx, f); found {
		return path, nil
	}
	if err := c.complete(ctx, f, u, part, share); err != nil {
		return "", err
	}
	if f.SHA256 != "" {
		return part.commit(f.SHA256)
	}
	sum, err := checksum.File(ctx, part.path)
	if err == nil {
		path, err = part.commit(sum)
	}
	if err != nil {
		return "", err
	}
	return path, c.remember(notes, c.unpinnedKey(f), []byte(sum))
}

// checkDescription guards against an index: the hash becomes a file's name.
func checkDescription(f File) error {
	switch {
	case f.SHA256 != "" && !checksum.Valid(f.SHA256):
		return mismatch("%q is not a SHA-256 hash", f.SHA256)
	case f.Size < 0 || f.Size > maxFile:
		return mismatch("its size of %d bytes is outside the limit of %d GiB", f.Size, maxFile>>30)
	}
	return nil
}

// complete fills the partial file. A stale part or a transient fault can spoil one download. After a second bad one,
// the server has the wrong file.
func (c *Client) complete(ctx context.Context, f File, u *url.URL, part *partial, share *meter) error {
	from := transfer{client: c, url: u, pinned: f.SHA256 != ""}
	for tries := 1; ; tries++ {
		// Only a hash would reveal the halves of two versions.
		if tries > 1 || !from.pinned {
			if err := os.Truncate(part.path, 0); err != nil {
				return err
			}
		}
		err := part.judge(f, runGetter(ctx, f, from, part, share))
		switch {
		case errors.Is(err, errRestart) && tries < minTries:
		case errors.Is(err, ErrMismatch) && !from.fresh:
			from.fresh, from.decode = true, true
		default:
			return err
		}
	}
}

// runGetter has go-getter download the file, or the rest of it, and check its hash. go-getter takes a query and "//"
// for instructions, and quotes a login in its errors. So it gets none of them, and the transfer puts them back.
func runGetter(ctx context.Context, f File, from transfer, part *partial, share *meter) error {
	source := url.URL{Scheme: from.url.Scheme, Host: from.url.Host, Path: from.url.Path}
	for strings.Contains(source.Path, "//") {
		source.Path = strings.ReplaceAll(source.Path, "//", "/")
	}
	if from.pinned {
		source.RawQuery = "checksum=sha256:" + f.SHA256
	}
	var protocol getter.Getter = &getter.HttpGetter{
		Client:                &http.Client{Transport: from},
		DoNotCheckHeadFirst:   part.size() == 0, // HEAD only tells whether the server can resume.
		XTerraformGetDisabled: true,
	}
	if source.Scheme == "file" {
		file, _, err := openLocal(source.Path) // go-getter's errors do not tell a missing file from a full disk.
		if err != nil {
			return err
		}
		file.Close()
		protocol = new(getter.FileGetter)
	}
	client := getter.Client{Getters: []getter.Getter{protocol}, Decompressors: map[string]getter.Decompressor{}}
	_, err := client.Get(ctx, &getter.Request{Src: source.String(), Dst: part.path, GetMode: getter.ModeFile, Copy: true,
		ProgressListener: &listener{meter: share, size: f.Size}})
	return withoutURL(err)
}

// judge says what is wrong with a download that go-getter ended with err.
func (p *partial) judge(f File, err error) error {
	wrong, isWrong := errors.AsType[*getter.ChecksumError](err)
	if !isWrong && (err != nil || f.SHA256 != "") {
		return err
	}
	switch size := p.size(); {
	case isWebPage(p.start()):
		return webPage()
	case f.Size > 0 && size != f.Size:
		return mismatch("size and SHA-256 mismatch: it has %d bytes where %d were expected", size, f.Size)
	case isWrong:
		return mismatch("SHA-256 mismatch: its hash is %x where %s was expected", wrong.Actual, f.SHA256)
	}
	return nil
}

// listener is go-getter's ProgressListener. It also ends a download at its limit, since MaxBytes is ignored beside one.
type listener struct {
	io.ReadCloser
	meter *meter
	// size is the one that the index gives, and announced the server's. Either may be unknown.
	size, announced, position int64
}

func (l *listener) TrackProgress(_ string, have, total int64, body io.ReadCloser) io.ReadCloser {
	l.ReadCloser, l.position, l.announced = body, have, total
	if l.size == 0 {
		l.meter.expect(total)
	}
	return l
}

func (l *listener) Read(p []byte) (int, error) {
	if l.size == 0 && l.announced > maxFile {
		return 0, &failure{cause: fmt.Sprintf("its %s are over the limit of %d GiB", progress.Bytes(l.announced),
			maxFile>>30)}
	}
	n, err := l.ReadCloser.Read(p)
	if limit := cmp.Or(l.size, maxFile); l.position+int64(n) > limit {
		if l.position == 0 && isWebPage(p[:n]) {
			return 0, webPage()
		}
		return 0, mismatch("size and SHA-256 mismatch: it is larger than the %d bytes expected", limit)
	}
	l.position += int64(n)
	l.meter.reach(l.position)
	return n, err
}

// meter is one file's share of a progress task.
type meter struct {
	task           *progress.Task
	done, expected int64
}

func (m *meter) reach(position int64) {
	m.task.Add(position - m.done)
	m.done = position
}

func (m *meter) expect(size int64) {
	size = max(size, 0)
	m.task.Grow(size - m.expected)
	m.expected = size
}
