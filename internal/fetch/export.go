package fetch

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"maps"
	"os"
	"path"
	"slices"

	"rocmup/internal/fault"

	"github.com/hashicorp/go-getter/v2"
	"golang.org/x/sys/unix"
)

// Export writes everything that the client has handed out as dir/HOST/PATH,
// the layout that MirrorRoot reads. Other files in dir are kept.
func (c *Client) Export(ctx context.Context, dir string) error {
	if err := c.export(ctx, dir); err != nil {
		return fault.Errorf("cannot write the mirror %q: %w", dir, err).
			Next("check that you may write there and that it has room, then run the same command again")
	}
	return nil
}

func (c *Client) export(ctx context.Context, dir string) error {
	c.mu.Lock()
	paths, texts := maps.Clone(c.files), maps.Clone(c.documents)
	c.mu.Unlock()
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	task := c.options.Progress.Start("writing the mirror", 0)
	defer task.Done()

	for _, url := range slices.Sorted(maps.Keys(paths)) {
		file, err := os.Open(paths[url])
		if err != nil {
			return err
		}
		size, err := exportFile(ctx, root, url, file)
		file.Close()
		if err != nil {
			return err
		}
		task.Add(size)
	}
	// Signed indexes go last, so that they never name a file that is not there yet.
	for _, url := range slices.Sorted(maps.Keys(texts)) {
		if _, err := exportFile(ctx, root, url, bytes.NewReader(texts[url])); err != nil {
			return err
		}
	}
	// The disk may be unplugged as soon as the command ends.
	top, err := root.Open(".")
	if err != nil {
		return err
	}
	defer top.Close()
	return unix.Syncfs(int(top.Fd()))
}

func exportFile(ctx context.Context, root *os.Root, url string, content io.Reader) (int64, error) {
	u, err := parseURL(url)
	if err != nil {
		return 0, err
	}
	name := mirrorPath(u)
	if err := root.MkdirAll(path.Dir(name), 0o777); err != nil {
		return 0, err
	}
	temporary := path.Join(path.Dir(name), ".rocmup-"+rand.Text())
	file, err := root.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return 0, err
	}
	size, err := getter.Copy(ctx, file, content)
	if err == nil {
		// It may replace a good file, so it must be on the disk before its name is.
		err = file.Sync()
	}
	if closeErr := file.Close(); err == nil {
		err = closeErr
	}
	if err == nil {
		err = root.Rename(temporary, name)
	}
	if err != nil {
		return 0, errors.Join(err, root.Remove(temporary))
	}
	return size, nil
}
