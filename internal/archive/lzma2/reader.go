// Package lzma2 decodes the compression inside xz files. It exists because
// decoding is most of an install's time, and Go's libraries are far slower than liblzma.
package lzma2

import (
	"encoding/binary"
	"errors"
	"io"
)

// ErrCorrupt means that the data is not valid LZMA2.
var ErrCorrupt = errors.New("the compressed data is corrupt")

// maxChunk is the most that one chunk unpacks to.
const maxChunk = 2 << 20

// The first byte of a chunk says what it is, and what it resets. Each reset includes those before it.
const (
	controlEnd         = 0x00
	controlStoredFresh = 0x01
	controlStored      = 0x02
	controlLZMA        = 0x80
	controlResetState  = 0xa0
	controlProperties  = 0xc0
	controlFresh       = 0xe0
)

// Reader decodes one stream at a time, and keeps its memory for the next.
// It reads no byte past a stream's end. Call Reset before use.
type Reader struct {
	source     io.Reader
	dictionary uint32
	// window is the latest data in one piece, and window[unread:] is yet to be read.
	window []byte
	unread int
	err    error

	hasDictionary, hasProperties bool
	model                        model
	in                           input
}

// Reset starts on a stream whose matches reach back at most dictionary bytes.
func (r *Reader) Reset(source io.Reader, dictionary uint32) {
	// With half as much again to spare, sliding the window costs little.
	if size := int(dictionary) + int(dictionary/2) + maxChunk + 2*overshoot; cap(r.window) < size {
		r.window = make([]byte, size)
	}
	r.source, r.dictionary = source, dictionary
	r.window, r.unread, r.err = r.window[:0], 0, nil
	r.hasDictionary, r.hasProperties = false, false
}

func (r *Reader) Read(p []byte) (int, error) {
	if r.unread == len(r.window) && r.err == nil {
		if r.err = r.nextChunk(); r.err != nil {
			r.unread = len(r.window)
		}
	}
	n := copy(p, r.window[r.unread:])
	r.unread += n
	return n, r.err
}

func (r *Reader) fill(p []byte) error {
	_, err := io.ReadFull(r.source, p)
	if err == io.EOF {
		return io.ErrUnexpectedEOF
	}
	return err
}

func (r *Reader) nextChunk() error {
	header := r.in[:5]
	if err := r.fill(header[:1]); err != nil {
		return err
	}
	control := header[0]
	switch {
	case control == controlEnd:
		return io.EOF
	case control == controlStoredFresh, control >= controlFresh:
		r.window, r.hasDictionary, r.hasProperties = r.window[:0], true, false
	case !r.hasDictionary, control > controlStored && control < controlLZMA:
		return ErrCorrupt
	}
	if control < controlLZMA {
		if err := r.fill(header[:2]); err != nil {
			return err
		}
		r.grow(int(binary.BigEndian.Uint16(header)) + 1)
		return r.fill(r.window[r.unread:])
	}
	if control < controlProperties {
		header = header[:4]
	}
	if err := r.fill(header); err != nil {
		return err
	}
	r.grow(int(control&0x1f)<<16 + int(binary.BigEndian.Uint16(header)) + 1)
	size := int(binary.BigEndian.Uint16(header[2:])) + 1
	if control >= controlProperties {
		r.hasProperties = r.model.setProperties(uint(header[4]))
	}
	if !r.hasProperties {
		return ErrCorrupt
	}
	if control >= controlResetState {
		r.model.reset()
	}
	if err := r.fill(r.in[:size]); err != nil {
		return err
	}
	if !r.model.decode(&r.in, size, r.window, r.unread, r.dictionary) {
		return ErrCorrupt
	}
	return nil
}

// grow makes room for a chunk, dropping what no match can reach.
func (r *Reader) grow(size int) {
	if len(r.window)+size+overshoot > cap(r.window) {
		// The model looks at the last bits of a position, so those must not change.
		dropped := (len(r.window) - int(r.dictionary)) &^ (1<<maxPositionBits - 1)
		r.window = r.window[:copy(r.window, r.window[dropped:])]
	}
	r.unread = len(r.window)
	r.window = r.window[:r.unread+size]
}

func (m *model) setProperties(packed uint) (valid bool) {
	contextBits, literalBits, positionBits := packed%9, packed/9%5, packed/45
	m.contextBits, m.literalMask, m.positionMask = contextBits, 1<<literalBits-1, 1<<positionBits-1
	return contextBits+literalBits <= maxLiteralBits && positionBits <= maxPositionBits
}
