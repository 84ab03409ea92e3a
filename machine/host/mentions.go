package host

import (
	"bytes"
	"io"
	"slices"
)

const (
	// maxTextLength is far above a soname or a version, and maxTexts above the number of them in a file.
	maxTextLength = 64
	maxTexts      = 64
	scanChunk     = 1 << 20
)

func findTexts(file io.Reader, prefix string) (texts []string) {
	overlap := len(prefix) + maxTextLength
	buffer := make([]byte, scanChunk+overlap)
	for kept := 0; ; kept = copy(buffer, buffer[scanChunk:]) {
		n, err := io.ReadFull(file, buffer[kept:])
		chunk := buffer[:kept+n]
		for start := 0; start < len(chunk) && len(texts) < maxTexts; start++ {
			found := bytes.Index(chunk[start:], []byte(prefix))
			// One that starts in the overlap is whole only in the next chunk.
			if start += found; found < 0 || err == nil && start >= scanChunk {
				break
			}
			text := chunk[start:min(start+overlap, len(chunk))]
			if end := slices.IndexFunc(text, func(c byte) bool { return c < ' ' || c > '~' }); end >= 0 {
				text = text[:end]
			}
			if !slices.Contains(texts, string(text)) {
				texts = append(texts, string(text))
			}
		}
		if err != nil {
			return texts
		}
	}
}
