package tomlfile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// maxSize is far above the largest lock file, and keeps a stray link to a disk
// image from being read into memory.
const maxSize = 16 << 20

// ReadText reads a text file in any encoding that editors save, and returns it
// as UTF-8 with line feeds. For a missing file the error wraps fs.ErrNotExist.
func ReadText(path string) (string, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", fmt.Errorf("cannot read %q: it is not a regular file", path)
	case info.Size() > maxSize:
		return "", fmt.Errorf("cannot read %q: it is larger than %d MiB", path, maxSize>>20)
	}
	data, err := os.ReadFile(path)
	return normalize(data), err
}

func normalize(data []byte) string {
	text := strings.TrimRight(toUTF8(data), "\x00\x1a")
	for _, pair := range [...][2]string{{"\r\n", "\n"}, {"\r", "\n"}, {"\ufeff", ""}, {"\u200b", ""}, {"\u00a0", " "}} {
		text = strings.ReplaceAll(text, pair[0], pair[1])
	}
	return text
}

func toUTF8(data []byte) string {
	switch {
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}), len(data) > 1 && data[0] != 0 && data[1] == 0:
		return fromUTF16(data, binary.LittleEndian)
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}), len(data) > 1 && data[0] == 0 && data[1] != 0:
		return fromUTF16(data, binary.BigEndian)
	case utf8.Valid(data):
		return string(data)
	}
	// What is left is most often Latin-1, in a comment.
	var text strings.Builder
	for len(data) > 0 {
		r, size := utf8.DecodeRune(data)
		if size == 1 {
			r = rune(data[0])
		}
		text.WriteRune(r)
		data = data[size:]
	}
	return text.String()
}

func fromUTF16(data []byte, order binary.ByteOrder) string {
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	return string(utf16.Decode(units))
}
