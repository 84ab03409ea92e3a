// Package fakerepo builds packages, keys and signed apt repositories in memory,
// from plain values. Its inputs come from tests, so a mistake in them panics.
package fakerepo

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// epoch dates every file, so that the same values give the same bytes.
var epoch = time.Date(2020, time.January, 1, 0, 0, 0, 0, time.UTC)

// Entry is one member of an archive. Its name is written as given.
type Entry struct {
	Header tar.Header
	Data   string
}

// File is a regular file. One that starts with #! or is an ELF file is executable.
func File(name, data string) Entry {
	e := Entry{Header: tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644, Size: int64(len(data))}, Data: data}
	if strings.HasPrefix(data, "#!") || strings.HasPrefix(data, "\x7fELF") {
		return e.WithMode(0o755)
	}
	return e
}

// Zeros is a file of so many zero bytes, which take no memory.
func Zeros(name string, size int64) Entry {
	return Entry{Header: tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644, Size: size}}
}

// Dir is a directory.
func Dir(name string) Entry {
	return Entry{Header: tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: 0o755}}
}

// Link is a symbolic link.
func Link(name, destination string) Entry {
	return Entry{Header: tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: destination, Mode: 0o777}}
}

// HardLink is a second name for an earlier entry.
func HardLink(name, original string) Entry {
	return Entry{Header: tar.Header{Typeflag: tar.TypeLink, Name: name, Linkname: original, Mode: 0o644}}
}

// Special is a device or a FIFO, by its tar type.
func Special(name string, typeflag byte) Entry {
	return Entry{Header: tar.Header{Typeflag: typeflag, Name: name, Mode: 0o666}}
}

// WithMode sets the permissions.
func (e Entry) WithMode(mode int64) Entry {
	e.Header.Mode = mode
	return e
}

// Compression is the ending that a compressed file's name has.
type Compression string

// The compressions. Bzip2 needs the bzip2 command.
const (
	Plain Compression = ""
	Gzip  Compression = ".gz"
	XZ    Compression = ".xz"
	Zstd  Compression = ".zst"
	Bzip2 Compression = ".bz2"
)

// Tar returns a tarball of the entries.
func Tar(compression Compression, entries ...Entry) []byte {
	return compressed(compression, func(w io.Writer) {
		archive := tar.NewWriter(w)
		zeros := make([]byte, 64<<10)
		for _, e := range entries {
			e.Header.ModTime, e.Header.Format = epoch, tar.FormatGNU
			check(archive.WriteHeader(&e.Header))
			left := e.Header.Size - int64(must(io.WriteString(archive, e.Data)))
			for left > 0 {
				left -= int64(must(archive.Write(zeros[:min(left, int64(len(zeros)))])))
			}
		}
		check(archive.Close())
	})
}

// Compress returns data compressed.
func Compress(compression Compression, data []byte) []byte {
	return compressed(compression, func(w io.Writer) { must(w.Write(data)) })
}

func compressed(compression Compression, write func(io.Writer)) []byte {
	var out bytes.Buffer
	var encoder io.WriteCloser
	switch compression {
	case Gzip:
		encoder = must(gzip.NewWriterLevel(&out, gzip.BestSpeed))
	case XZ:
		encoder = must(xz.WriterConfig{DictCap: 64 << 10}.NewWriter(&out))
	case Zstd:
		encoder = must(zstd.NewWriter(&out, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1)))
	case Bzip2:
		bzip2 := exec.Command("bzip2")
		bzip2.Stdin = bytes.NewReader(compressed(Plain, write))
		return must(bzip2.Output())
	default:
		write(&out)
		return out.Bytes()
	}
	write(encoder)
	check(encoder.Close())
	return out.Bytes()
}

// SHA256 returns the hash of data in hex.
func SHA256(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
