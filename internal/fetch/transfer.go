package fetch

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"net/http"
	"net/url"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

const (
	minTries     = 6
	maxRedirects = 10
	// maxBackoffs is the longest pause between tries, as a multiple of the first.
	maxBackoffs = 40
)

// transfer reads one URL, however many requests that takes.
type transfer struct {
	client *Client
	url    *url.URL
	// pinned says that a hash will judge the result.
	pinned bool
	// fresh makes a caching proxy check its copy with the server.
	fresh bool
	// decode undoes a gzip Content-Encoding, which some proxies apply unasked. Other servers send that header with a
	// .gz file as it is stored.
	decode bool
}

func (t transfer) open(ctx context.Context) (_ io.ReadCloser, size int64, _ error) {
	if t.url.Scheme == "file" {
		return openLocal(t.url.Path)
	}
	answer, err := t.RoundTrip((&http.Request{Method: http.MethodGet, Header: http.Header{}}).WithContext(ctx))
	if err != nil {
		return nil, 0, err
	}
	return answer.Body, answer.ContentLength, nil
}

func openLocal(path string) (_ io.ReadCloser, size int64, _ error) {
	// Without O_NONBLOCK, opening a FIFO would hang.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, 0, &failure{cause: "there is no such file", kind: ErrNotFound}
	} else if err != nil {
		return nil, 0, &failure{cause: err.Error(), advice: "check that you may read the file"}
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, 0, &failure{cause: "it is not a regular file", kind: ErrNotFound}
	}
	return file, info.Size(), nil
}

// RoundTrip returns a good answer, whose body goes on where a connection breaks.
func (t transfer) RoundTrip(request *http.Request) (*http.Response, error) {
	address := *t.url
	address.RawPath = strings.ReplaceAll(address.EscapedPath(), "+", "%2B") // S3 reads a + as a space.
	request = request.Clone(request.Context())
	request.URL = &address
	request.Header.Set("User-Agent", "rocmup")
	request.Header.Set("Accept-Encoding", "identity")
	if t.fresh {
		request.Header.Set("Cache-Control", "max-age=0")
	}
	answer, err := t.client.do(request)
	if err != nil {
		return nil, err
	}
	body := &resumingBody{ReadCloser: answer.Body, transfer: t, request: request, position: rangeStart(request)}
	if body.version = answer.Header.Get("ETag"); body.version == "" || strings.HasPrefix(body.version, "W/") {
		body.version = answer.Header.Get("Last-Modified")
	}
	answer.Body = body
	if t.decode && strings.HasSuffix(answer.Header.Get("Content-Encoding"), "gzip") {
		decoded, err := gzip.NewReader(body)
		if err != nil {
			body.Close()
			return nil, mismatch("its gzip encoding is damaged: %v", err)
		}
		answer.Body, answer.ContentLength = readCloser{decoded, body}, -1
	}
	return answer, nil
}

// resumingBody asks for the rest of a file when its transfer breaks.
type resumingBody struct {
	io.ReadCloser
	transfer
	request  *http.Request
	position int64
	// version is the ETag or date of the bytes so far, if the server gave one.
	version string
}

func (b *resumingBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.position += int64(n)
	broken, isBroken := errors.AsType[*failure](err)
	if !isBroken || b.request.Context().Err() != nil {
		return n, err
	}
	b.Close()
	if broken.stalled {
		b.client.options.Progress.Say("%s: %v; trying again", baseName(b.url.String()), err)
	}
	b.request.Header.Set("Range", fmt.Sprintf("bytes=%d-", b.position))
	if !b.pinned {
		if b.version == "" {
			return n, &failure{cause: broken.cause, kind: errRestart}
		}
		b.request.Header.Set("If-Range", b.version)
	}
	answer, err := b.client.do(b.request) //nolint:bodyclose // It is the new body.
	if err == nil {
		b.ReadCloser = answer.Body
	}
	return n, err
}

// do repeats a request while its failure is worth another try.
func (c *Client) do(request *http.Request) (*http.Response, error) {
	var tries int
	var pause, waited time.Duration
	var last *failure
	retrying := retryablehttp.Client{
		HTTPClient: &http.Client{Transport: c.transport, CheckRedirect: checkRedirect},
		RetryMax:   math.MaxInt,
		CheckRetry: func(ctx context.Context, answer *http.Response, err error) (bool, error) {
			stalledBefore := last != nil && last.stalled
			if last = judge(request, answer, err); last == nil || ctx.Err() != nil {
				return false, ctx.Err()
			}
			pause = max(retryablehttp.DefaultBackoff(c.backoff, c.backoff*maxBackoffs, tries, nil),
				retryablehttp.DefaultBackoff(0, 0, 0, answer))
			tries++
			// A host that has not answered at all must be given up within seconds.
			unknown := !c.transport.hasReached(request.URL)
			switch {
			case !last.transient, unknown && last.noConnection && (tries > 1 || last.stalled):
			case last.stalled && stalledBefore, c.brief && tries > 1, tries >= minTries && (waited >= c.patience || unknown):
				last.cause += fmt.Sprintf(" (tried %d times)", tries)
			case pause > max(c.patience, time.Minute), c.brief && pause > time.Second:
				last.cause += fmt.Sprintf(", and asks to wait %s", pause.Round(time.Second))
			default:
				return true, nil
			}
			return false, last
		},
		Backoff: func(_, _ time.Duration, _ int, _ *http.Response) time.Duration {
			if waited += pause; pause >= time.Second || last.stalled {
				c.options.Progress.Say("%s: %v; trying again in %s", baseName(request.URL.String()), last,
					pause.Round(time.Millisecond))
			}
			return pause
		},
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}
	answer, err := retrying.Do(&retryablehttp.Request{Request: request})
	if err != nil && answer != nil {
		answer.Body.Close()
	}
	return answer, err
}

// judge returns why an answer is not the part of the file that was asked for, or nil.
func judge(request *http.Request, answer *http.Response, err error) *failure {
	if err != nil {
		return connectionFailure(withoutURL(err))
	}
	f, start := &failure{cause: "the server answered " + statusText(answer)}, rangeStart(request)
	continues := strings.HasPrefix(answer.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", start))
	switch status := answer.StatusCode; {
	case status == http.StatusOK && start == 0, status == http.StatusPartialContent && continues:
		return nil
	case start > 0 && (status < http.StatusMultipleChoices || status == http.StatusRequestedRangeNotSatisfiable):
		f.cause, f.kind = "the transfer was cut off, and the server does not continue it", errRestart
	case status == http.StatusNotFound, status == http.StatusForbidden, status == http.StatusGone:
		f.kind = ErrNotFound
	case status == http.StatusUnauthorized:
		f.advice = "check the user and password in ~/.netrc or the server's URL; " +
			"apt's auth.conf is used only if you can read it"
	case status == http.StatusProxyAuthRequired:
		f.kind, f.advice = ErrUnreachable, "check the proxy's login in http_proxy or the package manager's settings"
	case status >= http.StatusInternalServerError:
		f.kind, f.transient = ErrUnreachable, true
	case status == http.StatusTooManyRequests, status == http.StatusRequestTimeout:
		f.transient = true
	}
	return f
}

func rangeStart(request *http.Request) (start int64) {
	_, _ = fmt.Sscanf(request.Header.Get("Range"), "bytes=%d-", &start) // Without a range it is 0.
	return start
}

func statusText(answer *http.Response) string {
	return strings.TrimSpace(fmt.Sprintf("%d %s", answer.StatusCode, http.StatusText(answer.StatusCode)))
}

func checkRedirect(next *http.Request, via []*http.Request) error {
	const advice = "tell the server's administrator, or name another server under [mirrors] in config.toml"
	from, to := via[len(via)-1].URL.Scheme, next.URL.Scheme
	switch {
	case to != "https" && (to != "http" || from == "https"):
		return &failure{cause: fmt.Sprintf("refused a redirect from %s to %s (%q)", from, to, Redact(next.URL.String())),
			advice: advice}
	case len(via) > maxRedirects:
		return &failure{cause: "the server redirects without end", advice: advice}
	}
	next.Header.Del("Referer")
	if last := via[len(via)-1].URL; next.URL.User == nil && isSameServer(last, next.URL) {
		next.URL.User = last.User
	}
	return nil
}

// isSameServer also holds for a step from http to https on the default ports.
func isSameServer(from, to *url.URL) bool {
	port := func(u *url.URL) string {
		if u.Scheme+u.Port() == "http80" || u.Scheme+u.Port() == "https443" {
			return ""
		}
		return u.Port()
	}
	return strings.EqualFold(from.Hostname(), to.Hostname()) && port(from) == port(to)
}
