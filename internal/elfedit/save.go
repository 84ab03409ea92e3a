package elfedit

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
)

const (
	headerSize  = 64
	segmentSize = 56
	entrySize   = 16
	// maxPadding limits the zeros that stand for a program's uninitialised data. See plan.
	maxPadding = 16 << 20
)

// Output is a file that has the contents which Open read.
type Output interface {
	io.WriterAt
	Truncate(size int64) error
}

// plan says what goes into the added segment, and where that lies.
//
// GNU strip rebuilds a file from its sections, and can only put the program headers right behind the file's header. So
// they grow there, and the sections in their way move. Only if those cannot, the headers go into the added segment.
type plan struct {
	segment extent
	// moved holds the contents of the sections that move, by their index.
	moved       map[int][]byte
	headersMove bool
	// replaces is the index of the segment that an earlier edit added, or -1.
	replaces int
}

// extent is a range of the file and the address at which it is loaded.
type extent struct{ offset, address, size uint64 }

func extentOf(segment elf.Prog64) extent { return extent{segment.Off, segment.Vaddr, segment.Filesz} }

func (e extent) holds(offset uint64) bool { return offset-e.offset < e.size }

func (f *File) makePlan() (p plan, err error) {
	p.replaces = f.earlierEdit()
	count := uint64(len(f.segments))
	if p.replaces < 0 {
		count++
	}
	first := f.segments[slices.IndexFunc(f.segments, isType(elf.PT_LOAD))]
	// Without sections, nothing says what lies behind the headers.
	inTheWay, movable := f.sectionsIn(extent{offset: headerSize, size: count * segmentSize})
	if p.headersMove = !movable || first.Off != 0 || first.Filesz < headerSize+count*segmentSize; p.headersMove {
		inTheWay = nil
	}
	if p.replaces >= 0 {
		again, _ := f.sectionsIn(extentOf(f.segments[p.replaces]))
		inTheWay = append(inTheWay, again...)
	}
	p.moved = map[int][]byte{}
	for _, i := range inTheWay {
		if p.moved[i], err = readTable[byte](f, f.sections[i].Off, f.sections[i].Size); err != nil {
			return p, err
		}
	}

	if p.replaces >= 0 {
		p.segment = extent{offset: f.segments[p.replaces].Off, address: f.segments[p.replaces].Vaddr}
		return p, nil
	}
	p.segment.offset = alignUp(f.size, pageSize)
	for _, segment := range f.segments {
		if isType(elf.PT_LOAD)(segment) {
			p.segment.address = max(p.segment.address, alignUp(segment.Vaddr+segment.Memsz, pageSize))
		}
	}
	// Kernels before 5.18 find a program's headers only if offset and address differ as in the first segment.
	if base := first.Vaddr - first.Off; p.headersMove && slices.ContainsFunc(f.segments, isType(elf.PT_INTERP)) {
		p.segment.offset = max(p.segment.offset, p.segment.address-base)
		p.segment.address = base + p.segment.offset
		if p.segment.offset-f.size > maxPadding {
			return p, errors.New("it has too much uninitialised data")
		}
	}
	return p, nil
}

// earlierEdit finds a last segment that holds nothing but tables which can be written again.
func (f *File) earlierEdit() int {
	last := len(f.segments) - 1
	segment := f.segments[last]
	_, movable := f.sectionsIn(extentOf(segment))
	// patchelf may have put the table of sections there, which stays in its place.
	if isType(elf.PT_LOAD)(segment) && segment.Off > f.header.Shoff && segment.Off+segment.Filesz == f.size && movable &&
		extentOf(segment).holds(f.offsetOf(f.dynamic[f.find(elf.DT_STRTAB)].Val)) {
		return last
	}
	return -1
}

// tagOf names the entry of the dynamic section that points to a kind of section.
var tagOf = map[elf.SectionType]elf.DynTag{
	elf.SHT_HASH: elf.DT_HASH, elf.SHT_GNU_HASH: elf.DT_GNU_HASH, elf.SHT_DYNSYM: elf.DT_SYMTAB,
	elf.SHT_GNU_VERSYM: elf.DT_VERSYM, elf.SHT_GNU_VERDEF: elf.DT_VERDEF, elf.SHT_GNU_VERNEED: elf.DT_VERNEED,
}

// sectionsIn lists the sections that reach into a range, with those that share a note segment with them. They are
// movable if only the loader knows where they are. The dynamic section and its strings are left out.
func (f *File) sectionsIn(place extent) (indexes []int, movable bool) {
	for _, segment := range f.segments {
		if isType(elf.PT_NOTE)(segment) && place.holds(segment.Off) {
			place.size = max(place.size, segment.Off+segment.Filesz-place.offset)
		}
	}
	movable = len(f.sections) > 0
	for i, section := range f.sections {
		kind := elf.SectionType(section.Type)
		isInterpreter := slices.ContainsFunc(f.segments, func(segment elf.Prog64) bool {
			return isType(elf.PT_INTERP)(segment) && segment.Off == section.Off
		})
		switch _, isTable := tagOf[kind]; {
		case !place.holds(section.Off), section.Size == 0, kind == elf.SHT_NOBITS:
		case kind == elf.SHT_DYNAMIC, kind == elf.SHT_STRTAB && section.Addr != 0:
		case (isTable || isInterpreter || kind == elf.SHT_NOTE) && section.Addralign <= pageSize:
			indexes = append(indexes, i)
		default:
			movable = false
		}
	}
	return indexes, movable
}

// Save writes the edits. Call it once. After an error that wraps ErrUnsupported, nothing was written.
func (f *File) Save(to Output) error {
	p, err := f.makePlan()
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnsupported, err)
	}
	dynamicAt := slices.IndexFunc(f.segments, isType(elf.PT_DYNAMIC))
	dynamic := extentOf(f.segments[dynamicAt])
	f.dynamic = append(f.dynamic, elf.Dyn64{})
	dynamicMoves := uint64(len(f.dynamic))*entrySize > dynamic.size || dynamic.offset >= p.segment.offset
	if p.replaces < 0 {
		// The loader wants PT_LOAD entries in ascending order, so the new one is last.
		f.segments = append(f.segments, elf.Prog64{})
	}
	added := &f.segments[len(f.segments)-1]
	*added = elf.Prog64{Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_R), Align: pageSize}

	// The strings come first, so that code which was redirected to one still finds it after another edit.
	strings := p.segment.grow(len(f.strings), 1)
	f.dynamic[f.find(elf.DT_STRTAB)].Val, f.dynamic[f.find(elf.DT_STRSZ)].Val = strings.address, strings.size
	err = errors.Join(to.Truncate(int64(min(f.size, p.segment.offset))), f.moveSections(&p, to))
	if dynamicMoves {
		dynamic = p.segment.grow(binary.Size(f.dynamic), entrySize)
		dynamic.describe(&f.segments[dynamicAt])
		added.Flags |= uint32(elf.PF_W)
	}
	first := f.segments[slices.IndexFunc(f.segments, isType(elf.PT_LOAD))]
	headers := extent{headerSize, first.Vaddr + headerSize, uint64(binary.Size(f.segments))}
	if p.headersMove {
		headers = p.segment.grow(binary.Size(f.segments), entrySize)
	}
	if at := slices.IndexFunc(f.segments, isType(elf.PT_PHDR)); at >= 0 {
		headers.describe(&f.segments[at])
	}
	p.segment.describe(added)
	f.header.Phoff, f.header.Phnum = headers.offset, uint16(len(f.segments))
	// Linkers and debuggers read the sections instead.
	for i, section := range f.sections {
		if elf.SectionType(section.Type) == elf.SHT_DYNAMIC && int(section.Link) < len(f.sections) {
			dynamic.describeSection(&f.sections[i])
			strings.describeSection(&f.sections[section.Link])
		}
	}

	err = errors.Join(err,
		write(to, headers.offset, f.segments), write(to, dynamic.offset, f.dynamic), write(to, strings.offset, f.strings),
		write(to, f.header.Shoff, f.sections), write(to, 0, []elf.Header64{f.header}))
	for _, r := range f.redirects {
		distance := int32(strings.address + r.stringIndex - r.nextInstruction)
		err = errors.Join(err, write(to, r.operandOffset, []int32{distance}))
	}
	return err
}

// moveSections writes the sections that move in their old order, and updates what points to them.
func (f *File) moveSections(p *plan, to io.WriterAt) (err error) {
	before := slices.Clone(f.segments)
	for _, i := range slices.SortedFunc(maps.Keys(p.moved), func(a, b int) int {
		return cmp.Compare(f.sections[a].Off, f.sections[b].Off)
	}) {
		section := &f.sections[i]
		place := p.segment.grow(len(p.moved[i]), max(section.Addralign, 1))
		for at, segment := range before {
			if segment.Off == section.Off && segment.Filesz > 0 && !isType(elf.PT_LOAD)(segment) {
				extent{place.offset, place.address, segment.Filesz}.describe(&f.segments[at])
			}
		}
		if tag, isTable := tagOf[elf.SectionType(section.Type)]; isTable && f.find(tag) >= 0 {
			f.dynamic[f.find(tag)].Val = place.address
		}
		place.describeSection(section)
		err = errors.Join(err, write(to, place.offset, p.moved[i]))
	}
	return err
}

func alignUp(n, alignment uint64) uint64 { return (n + alignment - 1) / alignment * alignment }

// grow adds bytes to the extent, and returns them.
func (e *extent) grow(size int, alignment uint64) extent {
	start := alignUp(e.size, alignment)
	e.size = start + uint64(size)
	return extent{e.offset + start, e.address + start, uint64(size)}
}

func (e extent) describe(segment *elf.Prog64) {
	segment.Off, segment.Vaddr, segment.Paddr = e.offset, e.address, e.address
	segment.Filesz, segment.Memsz = e.size, e.size
}

func (e extent) describeSection(section *elf.Section64) {
	section.Off, section.Addr, section.Size = e.offset, e.address, e.size
}

func write[T tableEntry | int32](to io.WriterAt, offset uint64, table []T) error {
	return binary.Write(io.NewOffsetWriter(to, int64(offset)), binary.LittleEndian, table)
}
