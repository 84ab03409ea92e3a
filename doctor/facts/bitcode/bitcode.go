// Package bitcode tells which LLVM wrote a bitcode file.
package bitcode

import (
	"bytes"
	"regexp"
	"strconv"
)

const (
	magic               = "BC\xc0\xde"
	identificationBlock = 13
	char6               = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._"
	// maxLength is far above any producer's name.
	maxLength = 200
)

// The ids that every block has.
const (
	enterBlock = iota + 1
	defineAbbreviation
	unabbreviated
	firstAbbreviation
)

// The encodings of an abbreviation's operands.
const (
	fixedEncoding = iota + 1
	vbrEncoding
)

// Producer returns the name in the file's identification block, such as
// LLVM15.0.5, or nothing. It needs only the start of the file.
func Producer(data []byte) string {
	rest, ok := bytes.CutPrefix(data, []byte(magic))
	s := &stream{data: rest}
	if !ok || s.fixed(2) != enterBlock || s.vbr(8) != identificationBlock {
		return ""
	}
	width := s.vbr(4)
	s.position = (s.position+31)/32*32 + 32 // Past the padding and the block's length.
	character := func() byte { return byte(s.vbr(6)) }
	id := s.fixed(width)
	if id == defineAbbreviation {
		character = s.abbreviation()
		id = s.fixed(width)
	}
	if id == unabbreviated {
		s.vbr(6) // The record's code.
		character = func() byte { return byte(s.vbr(6)) }
	} else if id != firstAbbreviation {
		return ""
	}
	name := make([]byte, min(s.vbr(6), maxLength))
	for i := range name {
		name[i] = character()
	}
	if s.overrun {
		return ""
	}
	return string(name)
}

var major = regexp.MustCompile(`^LLVM ?(\d{1,3})`)

// Major is the LLVM major in a producer's name, or zero.
func Major(producer string) int {
	match := major.FindStringSubmatch(producer)
	if match == nil {
		return 0
	}
	number, _ := strconv.Atoi(match[1]) // Three digits at most.
	return number
}

// stream reads bits, the least significant first.
type stream struct {
	data     []byte
	position uint64
	overrun  bool
}

func (s *stream) fixed(width uint64) (value uint64) {
	if width > 32 || s.position+width > uint64(len(s.data))*8 {
		s.overrun = true
		return 0
	}
	for i := range width {
		value |= uint64(s.data[s.position/8]>>(s.position%8)&1) << i
		s.position++
	}
	return value
}

func (s *stream) vbr(width uint64) (value uint64) {
	more := uint64(1) << (width - 1)
	for shift := uint64(0); ; shift += width - 1 {
		chunk := s.fixed(width)
		if value |= chunk &^ more << shift; chunk&more == 0 {
			return value
		}
	}
}

// abbreviation reads the definition of a string record, and returns the reader of its characters.
func (s *stream) abbreviation() (character func() byte) {
	character = func() byte { return char6[s.fixed(6)] }
	for range min(s.vbr(5), maxLength) {
		if literal := s.fixed(1) == 1; literal {
			s.vbr(8)
		} else if encoding := s.fixed(3); encoding == fixedEncoding || encoding == vbrEncoding {
			width := s.vbr(5)
			character = func() byte { return byte(s.fixed(width)) }
		}
	}
	return character
}
