package gpucode

import (
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/vmihailenco/msgpack/v5"
)

const (
	packMagic = "KPAK"
	// PackPlaceholder stands for a GPU in Code.Packs.
	PackPlaceholder = "@GFXARCH@"
	// maxReferenceSize is far above a list of a few paths.
	maxReferenceSize = 1 << 16
	maxContentsSize  = 1 << 20
)

// readPackReference follows a library's pointer to its kpack files. Only those that exist count.
func (c *Code) readPackReference(section io.Reader, dir string) error {
	var reference struct {
		SearchPaths []string `msgpack:"kpack_search_paths"`
	}
	if err := msgpack.NewDecoder(io.LimitReader(section, maxReferenceSize)).Decode(&reference); err != nil {
		return fmt.Errorf("its list of kpack files cannot be read: %w", err)
	}
	for _, pattern := range reference.SearchPaths {
		if !filepath.IsAbs(pattern) {
			pattern = filepath.Join(dir, pattern)
		}
		c.Packs = append(c.Packs, pattern)
		before, after, varies := strings.Cut(pattern, PackPlaceholder)
		if !varies {
			c.readPackFile(pattern)
			continue
		}
		parent, prefix := filepath.Split(before)
		suffix, _, _ := strings.Cut(after, "/")
		entries, _ := os.ReadDir(parent) // No directory, no code.
		for _, entry := range entries {
			target := strings.TrimSuffix(strings.TrimPrefix(entry.Name(), prefix), suffix)
			if strings.HasPrefix(target, "gfx") && isRegular(strings.ReplaceAll(pattern, PackPlaceholder, target)) {
				c.add(TargetID(target))
			}
		}
	}
	return nil
}

func (c *Code) readPackFile(path string) {
	if !isRegular(path) {
		return
	}
	if file, err := os.Open(path); err == nil {
		defer file.Close()
		c.readPack(file, path)
	}
}

var targetInName = regexp.MustCompile(`gfx[0-9a-f]{3,4}\b`)

// readPack asks the pack's table of contents, which knows the members of a family, and else its name.
func (c *Code) readPack(file io.ReaderAt, path string) {
	var header struct {
		_, Version uint32
		Contents   int64
	}
	var contents struct {
		// Only for plain strings does the decoder distrust a list's stated length.
		Targets []string `msgpack:"gfx_arches"`
	}
	if binary.Read(io.NewSectionReader(file, 0, int64(binary.Size(header))), binary.LittleEndian, &header) == nil &&
		header.Contents > 0 {
		// The list comes early; an error further on leaves it whole.
		_ = msgpack.NewDecoder(io.NewSectionReader(file, header.Contents, maxContentsSize)).Decode(&contents)
	}
	for _, target := range contents.Targets {
		c.add(TargetID(target))
	}
	if len(contents.Targets) == 0 {
		c.add(TargetID(targetInName.FindString(filepath.Base(path))))
	}
}

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
