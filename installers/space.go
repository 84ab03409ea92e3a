package installers

import (
	"fmt"

	"rocmup/internal/progress"
	"rocmup/internal/store"
)

// size is what some packages take, in bytes, as far as their index says.
type size struct {
	packages                    int
	files, toDownload, unpacked int64
}

func (s size) String() string {
	text := fmt.Sprintf("%d packages", s.packages)
	if s.packages == 1 {
		text = "1 package"
	}
	if s.files == 0 {
		return text
	}
	text += ", " + progress.Bytes(s.toDownload) + " to download"
	if cached := s.files - s.toDownload; cached > 0 {
		text += " (" + progress.Bytes(cached) + " cached)"
	}
	if s.unpacked > 0 {
		text += ", " + progress.Bytes(s.unpacked) + " unpacked"
	}
	return text
}

func (in *Installer) sizeOf(items []*item) size {
	total := size{packages: len(items)}
	for _, item := range items {
		total.files += item.Size
		total.unpacked += item.InstalledSize
		if !in.client.Cached(item.file()) {
			total.toDownload += item.Size
		}
	}
	return total
}

// Summary says in a line what a plan is and what it takes.
func (in *Installer) Summary(plan *Plan) string {
	return describe(plan.Build) + ": " + in.sizeOf(plan.all()).String()
}

func (p *Plan) all() (items []*item) {
	for i := range p.items {
		items = append(items, &p.items[i])
	}
	return items
}

// checkSpace refuses before the download what cannot fit. Where kernel files are
// left out, no index says how much remains, so only the download is judged.
func (in *Installer) checkSpace(s size, filtered bool) error {
	h := in.options.Home
	inHome := s.unpacked
	if filtered {
		inHome = 0
	}
	if store.SameFileSystem(h.Dir, h.Cache) {
		return needSpace(h.Dir, inHome+s.toDownload)
	}
	if err := needSpace(h.Cache, s.toDownload); err != nil {
		return err
	}
	return needSpace(h.Dir, inHome)
}

func needSpace(dir string, bytes int64) error {
	// A file system that will not say is left to fail the writes.
	if free, err := store.FreeSpace(dir); err == nil && free < bytes {
		return fmt.Errorf("not enough space in %s: it takes %s, and %s are free\n\tchoose less with --profile or --gpu, move ROCMUP_HOME or ROCMUP_CACHE, or run: rocmup gc",
			dir, progress.Bytes(bytes), progress.Bytes(free))
	}
	return nil
}
