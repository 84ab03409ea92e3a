package elfinfo

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"io"
	"math"
)

// Real files have tens of dynamic entries and need hundreds of reads. The
// limits end a loop in a damaged one.
const (
	maxEntries = 1 << 12
	maxReads   = 1 << 16
)

var errCutOff = errors.New("it is cut off")

// reader keeps its first error, and reads nothing after it.
type reader struct {
	file     io.ReaderAt
	segments []elf.Prog64
	// names is the offset of the dynamic string table.
	names uint64
	reads int
	err   error
}

// read fills as much of buffer as the file has.
func (r *reader) read(offset uint64, buffer []byte) []byte {
	if r.reads++; r.err == nil && (r.reads > maxReads || offset > math.MaxInt64/2) {
		r.err = errors.New("its tables make no sense")
	}
	if r.err != nil {
		return nil
	}
	n, err := r.file.ReadAt(buffer, int64(offset))
	if err != nil && !errors.Is(err, io.EOF) {
		r.err = err
	}
	return buffer[:n]
}

func (r *reader) decode(offset uint64, into any) {
	data := r.read(offset, make([]byte, binary.Size(into)))
	if _, err := binary.Decode(data, binary.LittleEndian, into); err != nil && r.err == nil {
		r.err = errCutOff
	}
}

func (r *reader) text(offset uint64) string {
	var text []byte
	for r.err == nil {
		chunk := r.read(offset+uint64(len(text)), make([]byte, 256))
		before, _, ended := bytes.Cut(chunk, []byte{0})
		if text = append(text, before...); ended {
			break
		}
		if len(chunk) == 0 && r.err == nil {
			r.err = errCutOff
		}
	}
	return string(text)
}

func (r *reader) name(index uint64) string { return r.text(r.names + index) }

// offset finds where in the file a loaded address lies.
func (r *reader) offset(address uint64) uint64 {
	for _, segment := range r.segments {
		if elf.ProgType(segment.Type) == elf.PT_LOAD && address >= segment.Vaddr && address-segment.Vaddr < segment.Filesz {
			return address - segment.Vaddr + segment.Off
		}
	}
	return math.MaxUint64
}
