package fakeelf

import (
	"bytes"
	"compress/zlib"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"
)

// Bundle is a plain offload bundle with the host's entry and one for each target.
func Bundle(targets ...string) []byte {
	ids := []string{"host-x86_64-unknown-linux"}
	for _, target := range targets {
		if !strings.Contains(target, "amdhsa") {
			target = "hipv4-amdgcn-amd-amdhsa--" + target
		}
		ids = append(ids, target)
	}
	const codeAt, codeSize = 1024, 16
	bundle := pack([]byte("__CLANG_OFFLOAD_BUNDLE__"), uint64(len(ids)))
	for i, id := range ids {
		bundle = append(bundle, pack([3]uint64{uint64(codeAt + i*codeSize), codeSize, uint64(len(id))}, []byte(id))...)
	}
	// Code may hold anything, a bundle's magic too.
	return slices.Concat(bundle, make([]byte, codeAt-len(bundle)), bytes.Repeat([]byte("CCOB"), len(ids)*codeSize/4))
}

// The methods of Compressed.
const (
	Zlib uint16 = iota
	Zstd
)

// Compressed wraps a bundle in a header of version 1, 2 or 3.
func Compressed(bundle []byte, version, method uint16) []byte {
	var payload bytes.Buffer
	if method == Zstd {
		encoder, _ := zstd.NewWriter(nil) // It has no options that could be wrong.
		payload.Write(encoder.EncodeAll(bundle, nil))
	} else {
		writer := zlib.NewWriter(&payload)
		_, _ = writer.Write(bundle) // A buffer takes everything.
		writer.Close()
	}
	sizes := map[uint16]any{
		1: uint32(len(bundle)),
		2: [2]uint32{uint32(24 + payload.Len()), uint32(len(bundle))},
		3: [2]uint64{uint64(32 + payload.Len()), uint64(len(bundle))},
	}
	return pack([]byte("CCOB"), version, method, sizes[version], uint64(0), payload.Bytes())
}

// WithCode is a program with bundles, each padded as the linker does.
func WithCode(bundles ...[]byte) File {
	const alignment = 4096
	var section []byte
	for _, bundle := range bundles {
		section = append(append(section, make([]byte, -len(section)&(alignment-1))...), bundle...)
	}
	return File{Sections: map[string][]byte{".hip_fatbin": section}}
}

// Bitcode is the start of a bitcode file. As LLVM does, it abbreviates the
// producer's name only if every character has a six-bit code.
func Bitcode(producer string) string {
	const char6 = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._"
	var bits []byte
	fixed := func(value, width int) {
		for i := range width {
			bits = append(bits, byte(value>>i&1))
		}
	}
	vbr := func(value, width int) {
		for more := 1 << (width - 1); value >= more; value >>= width - 1 {
			fixed(value%more+more, width)
		}
		fixed(value, width)
	}
	fixed(1, 2)
	vbr(13, 8)
	vbr(5, 4)
	fixed(0, 64-len(bits))
	abbreviated := strings.Trim(producer, char6) == ""
	if abbreviated {
		for _, field := range [][2]int{{2, 5}, {3, 5}, {1, 1}, {1, 8}, {0, 1}, {3, 3}, {0, 1}, {4, 3}, {4, 5}} {
			fixed(field[0], field[1])
		}
	} else {
		fixed(3, 5)
		vbr(1, 6)
	}
	vbr(len(producer), 6)
	for _, character := range producer {
		if abbreviated {
			fixed(strings.IndexRune(char6, character), 6)
		} else {
			vbr(int(character), 6)
		}
	}
	data := make([]byte, (len(bits)+7)/8)
	for i, bit := range bits {
		data[i/8] |= bit << (i % 8)
	}
	return "BC\xc0\xde" + string(data)
}
