package gpucode

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"context"
	"crypto/md5"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/zstd"
)

// ErrMustStayWhole is wrapped by Thin's error for a file whose GPU code cannot be moved.
var ErrMustStayWhole = errors.New("its GPU code cannot be thinned")

// Range is a part of a file.
type Range struct{ Offset, Size uint64 }

// Thin copies an ELF file with only some of its GPU code. What stays is packed at the start of its section, and all else
// keeps its place. It returns the rest of the section, which it has not written and which nothing points to.
func Thin(ctx context.Context, from *io.SectionReader, to io.WriterAt, keeps func(TargetID) bool) (unused Range, _ error) {
	parsed, err := elf.NewFile(from)
	if err != nil {
		return unused, fmt.Errorf("%w: %w", ErrMustStayWhole, err)
	}
	code := parsed.Section(".hip_fatbin")
	if code == nil || code.Type != elf.SHT_PROGBITS {
		return unused, ErrMustStayWhole
	}
	pointers, err := pointersInto(parsed, code)
	if err != nil {
		return unused, fmt.Errorf("%w: %w", ErrMustStayWhole, err)
	}
	for _, part := range [][2]int64{{0, int64(code.Offset)}, {int64(code.Offset + code.Size), from.Size()}} {
		if _, err := io.Copy(io.NewOffsetWriter(to, part[0]), io.NewSectionReader(from, part[0], part[1]-part[0])); err != nil {
			return unused, err
		}
	}
	moved, used := map[uint64]uint64{}, uint64(0)
	section := io.NewSectionReader(from, int64(code.Offset), int64(code.Size))
	err = new(Code).eachBundle(section, func(offset int64, bundle *io.SectionReader) error {
		thinned, err := thinBundle(bundle, keeps)
		if err != nil {
			return fmt.Errorf("%w: %w", ErrMustStayWhole, err)
		}
		used = alignedAs(used, uint64(offset))
		moved[code.Addr+uint64(offset)] = code.Addr + used
		size, err := io.Copy(io.NewOffsetWriter(to, int64(code.Offset+used)), thinned)
		used += uint64(size)
		return cmp.Or(err, ctx.Err())
	})
	for offset, address := range pointers {
		if _, isBundle := moved[address]; err == nil && !isBundle {
			err = fmt.Errorf("%w: it points into a bundle", ErrMustStayWhole)
		} else if err == nil {
			_, err = to.WriteAt(binary.LittleEndian.AppendUint64(nil, moved[address]), int64(offset))
		}
	}
	return Range{code.Offset + used, code.Size - used}, err
}

// pointersInto finds, by their offsets in the file, the addresses that lead into the section of GPU code. HIP registers
// each bundle through a record in .hipFatBinSegment, and a relocation may hold the address in the record's place.
func pointersInto(file *elf.File, code *elf.Section) (map[uint64]uint64, error) {
	const word, relocationSize = 8, 24
	records := file.Section(".hipFatBinSegment")
	if records == nil {
		return nil, errors.New("it registers none")
	}
	pointers := map[uint64]uint64{}
	for _, section := range file.Sections {
		if section != records && (section.Type != elf.SHT_RELA || section.Flags&elf.SHF_ALLOC == 0) {
			continue
		}
		data, err := section.Data()
		if err != nil {
			return nil, err
		}
		valueAt := func(at int) uint64 { return binary.LittleEndian.Uint64(data[at:]) }
		note := func(at int) {
			if valueAt(at)-code.Addr < code.Size {
				pointers[section.Offset+uint64(at)] = valueAt(at)
			}
		}
		for at := 0; section == records && at+word <= len(data); at += word {
			note(at)
		}
		for at := 0; section != records && at+relocationSize <= len(data); at += relocationSize {
			if elf.R_X86_64(elf.R_TYPE64(valueAt(at+word))) == elf.R_X86_64_RELATIVE {
				note(at + 2*word)
			} else if valueAt(at)-records.Addr < records.Size {
				return nil, errors.New("it finds a bundle by a symbol")
			}
		}
	}
	return pointers, nil
}

// alignedAs rounds an offset up so that it is aligned as an earlier one was, to a page at most.
func alignedAs(offset, earlier uint64) uint64 {
	earlier |= 4096
	alignment := earlier & -earlier
	return (offset + alignment - 1) &^ (alignment - 1)
}

// thinBundle gives a bundle in the form that it had, and never a larger one.
func thinBundle(bundle *io.SectionReader, keeps func(TargetID) bool) (io.Reader, error) {
	whole := io.NewSectionReader(bundle, 0, bundle.Size())
	var header compression
	plain := io.NopCloser(io.NewSectionReader(bundle, 0, bundle.Size()))
	if startsWith(bundle, compressedMagic) {
		var err error
		if header, plain, err = openCompressed(bundle); err != nil {
			return nil, err
		}
	}
	defer plain.Close()
	entries, tableSize, err := readEntries(plain)
	if err != nil {
		return nil, err
	}
	kept := slices.DeleteFunc(slices.Clone(entries), func(e entry) bool { return e.target() != "" && !keeps(e.target()) })
	if len(kept) == len(entries) {
		return whole, nil
	}
	thinned, err := repack(plain, tableSize, kept)
	if err == nil && header.Version != 0 {
		thinned, err = header.compress(thinned)
	}
	if int64(len(thinned)) > bundle.Size() {
		return whole, err
	}
	return bytes.NewReader(thinned), err
}

// repack makes a plain bundle of some entries of one that has been read up to an offset.
func repack(plain io.Reader, offset uint64, entries []entry) ([]byte, error) {
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(a.Offset, b.Offset) })
	table := binary.LittleEndian.AppendUint64([]byte(plainMagic), uint64(len(entries)))
	bundle := bytes.NewBuffer(make([]byte, offset))
	for _, e := range entries {
		place := alignedAs(uint64(bundle.Len()), e.Offset)
		for _, field := range []uint64{place, e.Size, uint64(len(e.id))} {
			table = binary.LittleEndian.AppendUint64(table, field)
		}
		table = append(table, e.id...)
		bundle.Write(make([]byte, place-uint64(bundle.Len())))
		if e.Size == 0 {
			continue
		}
		if e.Offset < offset {
			return nil, errors.New("a bundle's entries overlap")
		}
		_, skipErr := io.CopyN(io.Discard, plain, int64(e.Offset-offset))
		if _, err := io.CopyN(bundle, plain, int64(e.Size)); skipErr != nil || err != nil {
			return nil, cmp.Or(skipErr, err)
		}
		offset = e.Offset + e.Size
	}
	copy(bundle.Bytes(), table)
	return bundle.Bytes(), nil
}

// compress keeps the version and the method, since the runtime may know no other.
func (c compression) compress(plain []byte) ([]byte, error) {
	var payload bytes.Buffer
	var writer io.WriteCloser = zlib.NewWriter(&payload)
	if c.Method == zstdMethod {
		encoder, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		encoder.ResetContentSize(&payload, int64(len(plain)))
		writer = encoder
	}
	_, err := writer.Write(plain)
	if err := errors.Join(err, writer.Close()); err != nil {
		return nil, err
	}
	order, total := binary.LittleEndian, uint64(headerSizes[c.Version])+uint64(payload.Len())
	header := order.AppendUint16(order.AppendUint16([]byte(compressedMagic), c.Version), c.Method)
	switch c.Version {
	case 1:
		header = order.AppendUint32(header, uint32(len(plain)))
	case 2:
		header = order.AppendUint32(order.AppendUint32(header, uint32(total)), uint32(len(plain)))
	default:
		header = order.AppendUint64(order.AppendUint64(header, total), uint64(len(plain)))
	}
	hash := md5.Sum(plain)
	return slices.Concat(header, hash[:8], payload.Bytes()), nil
}
