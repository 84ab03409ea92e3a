package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"rocmup/internal/checksum"
	"rocmup/internal/progress"
)

// Get returns the path of the file in the cache, downloading it if need be. The file must not be changed.
func (c *Client) Get(ctx context.Context, f File) (string, error) {
	var task *progress.Task
	if !c.Cached(f) {
		task = c.options.Progress.Start("downloading "+f.label(), f.Size)
		defer task.Done()
	}
	return c.get(ctx, f, task)
}

// Cached reports whether the cache seems to have the file. Only Get checks its contents.
func (c *Client) Cached(f File) bool {
	sum := strings.ToLower(c.expectedSum(f))
	return checksum.Valid(sum) && slices.ContainsFunc(c.caches, func(cache cache) bool {
		info, err := os.Stat(cache.path(files, sum))
		return err == nil && (f.Size == 0 || info.Size() == f.Size)
	})
}

// Forget makes the next Get download an unpinned file again, after it has proved unusable.
func (c *Client) Forget(f File) {
	for _, cache := range c.caches {
		os.Remove(cache.path(notes, c.unpinnedKey(f)))
	}
}

func (c *Client) get(ctx context.Context, f File, task *progress.Task) (string, error) {
	f.SHA256 = strings.ToLower(f.SHA256)
	if err := cmp.Or(c.join(ctx), c.openMirror(ctx)); err != nil {
		return "", err
	}
	share := &meter{task: task}
	path, found := c.find(ctx, f)
	if !found {
		var local error
		err := c.keeping(f).FirstOf(ctx, c.places(f.URL), func(c *Client, url string) (err error) {
			if path, err = c.download(ctx, f, url, share); err == nil {
				return nil
			}
			_, ofServer := errors.AsType[*failure](err)
			if err = c.explain(ctx, url, c.noteAbsence(url, err)); ofServer {
				return err
			}
			local = err // Another server cannot help with a full disk.
			return nil
		})
		if err = cmp.Or(local, err); err != nil {
			return "", err
		}
	}
	share.reach(max(f.Size, share.done))
	c.mu.Lock()
	defer c.mu.Unlock()
	c.files[handedOut{f.URL, path}] = true
	return path, nil
}

const (
	// parallelDownloads hides the latency of small files.
	parallelDownloads = 4
	// Large files that shared the link would all arrive at the end, with nothing
	// unpacked yet. So only a part of the bytes is under way at a time, unless they are few.
	partUnderWay = 3
	fewBytes     = 32 << 20
)

// GetAll gets the files, largest first, and hands each to use (which may be nil) while the
// others download. Calls of use run concurrently, one per core. The first error stops the rest.
func (c *Client) GetAll(ctx context.Context, wanted []File, use func(i int, path string) error) error {
	type arrival struct {
		index int
		path  string
	}
	arrived := make(chan arrival, len(wanted))
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(arrived)
		return c.getEach(ctx, wanted, func(i int, path string) { arrived <- arrival{i, path} })
	})
	for range runtime.GOMAXPROCS(0) {
		group.Go(func() error {
			for next := range arrived {
				if ctx.Err() != nil || use == nil {
					continue
				}
				if err := use(next.index, next.path); err != nil {
					return err
				}
			}
			return ctx.Err()
		})
	}
	return group.Wait()
}

func (c *Client) getEach(ctx context.Context, wanted []File, deliver func(i int, path string)) error {
	missing, total, task := c.startTask(wanted)
	defer task.Done()
	room := max(total/partUnderWay, fewBytes)
	underWay := semaphore.NewWeighted(room)
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(parallelDownloads)
	for _, i := range largestFirst(wanted) {
		var weight int64
		var shown *progress.Task
		if missing[i] {
			weight, shown = min(max(wanted[i].Size, 0), room), task
		}
		if underWay.Acquire(groupCtx, weight) != nil {
			break
		}
		group.Go(func() error {
			defer underWay.Release(weight)
			path, err := c.get(groupCtx, wanted[i], shown)
			if err == nil {
				deliver(i, path)
			}
			return err
		})
	}
	return cmp.Or(group.Wait(), ctx.Err())
}

func largestFirst(wanted []File) []int {
	order := make([]int, len(wanted))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(wanted[b].Size, wanted[a].Size) })
	return order
}

// startTask starts one task for the files that the cache lacks, if there are any.
func (c *Client) startTask(wanted []File) (missing map[int]bool, total int64, task *progress.Task) {
	missing = map[int]bool{}
	var label string
	for i, f := range wanted {
		if !c.Cached(f) {
			missing[i], label = true, f.label()
			total += f.Size
		}
	}
	if len(missing) > 1 {
		label = fmt.Sprintf("%d files", len(missing))
	}
	if len(missing) > 0 {
		task = c.options.Progress.Start("downloading "+label, total)
	}
	return missing, total, task
}
