package gpucode

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/klauspost/compress/zstd"
)

const (
	plainMagic      = "__CLANG_OFFLOAD_BUNDLE__"
	compressedMagic = "CCOB"
	// A real bundle has tens of entries, with ids of tens of bytes.
	maxEntries  = 1 << 12
	maxIDLength = 1 << 10
	// maxWindow is what clang's long-distance mode asks of zstd.
	maxWindow = 1 << 27
)

const (
	zlibMethod = iota
	zstdMethod
)

// headerSizes are those of a compressed bundle, by its version.
var headerSizes = map[uint16]int64{1: 20, 2: 24, 3: 32}

func (c *Code) readBundles(section *io.SectionReader) error {
	return c.eachBundle(section, func(int64, *io.SectionReader) error { return nil })
}

// eachBundle reads and visits a run of bundles with zeros between them: a library has one for each source file.
func (c *Code) eachBundle(section *io.SectionReader, visit func(offset int64, bundle *io.SectionReader) error) error {
	for offset := int64(0); ; {
		var found bool
		if offset, found = skipZeros(section, offset); !found {
			return nil
		}
		bundle := io.NewSectionReader(section, offset, section.Size()-offset)
		read := c.readPlain
		if startsWith(bundle, compressedMagic) {
			read = func(io.Reader) (uint64, error) { return c.readCompressed(bundle) }
		}
		size, err := read(bundle)
		if err != nil {
			return err
		}
		if size > uint64(bundle.Size()) {
			return io.ErrUnexpectedEOF
		}
		if err := visit(offset, io.NewSectionReader(section, offset, int64(size))); err != nil {
			return err
		}
		offset += int64(size)
	}
}

func skipZeros(section *io.SectionReader, offset int64) (next int64, found bool) {
	for chunk := make([]byte, 4096); ; {
		n, _ := section.ReadAt(chunk, offset) // An error ends the data, as its end does.
		rest := bytes.TrimLeft(chunk[:n], "\x00")
		if offset += int64(n - len(rest)); len(rest) > 0 || n == 0 {
			return offset, n > 0
		}
	}
}

// entry is the code for one target, or the host's empty part.
type entry struct {
	Range
	id string
}

func (e entry) target() TargetID {
	// An id may name an environment before the target, and a target has dashes of its own.
	_, target, _ := strings.Cut(e.id, "amdhsa")
	return TargetID(strings.TrimLeft(strings.TrimPrefix(target, "-unknown"), "-"))
}

// readPlain reads a bundle's table of entries, and returns the bundle's size.
func (c *Code) readPlain(bundle io.Reader) (size uint64, err error) {
	entries, size, err := readEntries(bundle)
	for _, e := range entries {
		size = max(size, e.Offset+e.Size)
		c.add(e.target())
	}
	return size, err
}

// readEntries also returns those that come before an error.
func readEntries(bundle io.Reader) (entries []entry, tableSize uint64, _ error) {
	var header struct {
		Magic [len(plainMagic)]byte
		Count uint64
	}
	if err := binary.Read(bundle, binary.LittleEndian, &header); err != nil {
		return nil, 0, err
	}
	if string(header.Magic[:]) != plainMagic || header.Count > maxEntries {
		return nil, 0, errors.New("a bundle has an unknown form")
	}
	tableSize = uint64(binary.Size(header))
	for range header.Count {
		var stored struct {
			Range
			IDLength uint64
		}
		if err := binary.Read(bundle, binary.LittleEndian, &stored); err != nil {
			return entries, 0, err
		}
		if stored.IDLength > maxIDLength || max(stored.Offset, stored.Size) > math.MaxInt64/2 {
			return entries, 0, errors.New("a bundle's entry makes no sense")
		}
		id := make([]byte, stored.IDLength)
		if _, err := io.ReadFull(bundle, id); err != nil {
			return entries, 0, err
		}
		entries, tableSize = append(entries, entry{stored.Range, string(id)}), tableSize+uint64(binary.Size(stored)+len(id))
	}
	return entries, tableSize, nil
}

// compression is the start of a compressed bundle.
type compression struct {
	_               [len(compressedMagic)]byte
	Version, Method uint16
	Size            uint64
}

// readCompressed expands only the table of entries, so a huge bundle costs little.
func (c *Code) readCompressed(bundle *io.SectionReader) (size uint64, err error) {
	header, expanded, err := openCompressed(bundle)
	if err != nil {
		return 0, err
	}
	defer expanded.Close()
	_, err = c.readPlain(expanded)
	return header.Size, err
}

func openCompressed(bundle *io.SectionReader) (header compression, expanded io.ReadCloser, err error) {
	if err := binary.Read(io.NewSectionReader(bundle, 0, bundle.Size()), binary.LittleEndian, &header); err != nil {
		return header, nil, err
	}
	headerSize := headerSizes[header.Version]
	switch header.Version {
	case 1:
		header.Size = sizeByNextBundle(bundle)
	case 2:
		header.Size &= math.MaxUint32
	}
	if headerSize == 0 || header.Size < uint64(headerSize) {
		return header, nil, fmt.Errorf("a compressed bundle has version %d, or a wrong size", header.Version)
	}
	expanded, err = expand(header.Method, io.NewSectionReader(bundle, headerSize, bundle.Size()))
	return header, expanded, err
}

// sizeByNextBundle serves version 1, which does not give its size. The linker starts each bundle on a page.
func sizeByNextBundle(bundle *io.SectionReader) uint64 {
	const page = 4096
	for offset := int64(page); offset < bundle.Size(); offset += page {
		if next := io.NewSectionReader(bundle, offset, page); startsWith(next, compressedMagic) ||
			startsWith(next, plainMagic) {
			return uint64(offset)
		}
	}
	return uint64(bundle.Size())
}

func expand(method uint16, payload io.Reader) (io.ReadCloser, error) {
	switch method {
	case zlibMethod:
		return zlib.NewReader(payload)
	case zstdMethod:
		decoder, err := zstd.NewReader(payload, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow),
			zstd.WithDecoderLowmem(true))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return nil, fmt.Errorf("a bundle is compressed by the unknown method %d", method)
}

func startsWith(file io.ReaderAt, magic string) bool {
	start := make([]byte, len(magic))
	_, err := file.ReadAt(start, 0)
	return err == nil && string(start) == magic
}
