// Package fakeelf builds ELF files and bundles of GPU code in memory. They can
// be read, not run. Its inputs are a test's own, so a mistake in them panics.
package fakeelf

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"maps"
	"slices"
	"strings"
)

// File is a library, or a program if it has no soname.
type File struct {
	Soname         string
	Needed         []string
	RPath, RunPath string
	// Defines are its symbol versions, and Requires those that it needs of each library.
	Defines         []string
	Requires        map[string][]string
	ExecutableStack bool
	// Machine is x86-64 unless it is given.
	Machine elf.Machine
	// Texts are further strings in it, such as the names that it gives to dlopen.
	Texts    []string
	Sections map[string][]byte
}

func pack(values ...any) (data []byte) {
	for _, value := range values {
		var err error
		if data, err = binary.Append(data, binary.LittleEndian, value); err != nil {
			panic(err)
		}
	}
	return data
}

type stringTable []byte

func (t *stringTable) add(text string) uint32 {
	offset := len(*t)
	*t = append(append(*t, text...), 0)
	return uint32(offset)
}

// String gives the file's bytes. One segment maps all of it at address zero.
func (f File) String() string {
	const headerSize, segmentSize, sectionSize, segmentCount = 64, 56, 64, 4
	names := stringTable{0}
	data := make([]byte, headerSize+segmentCount*segmentSize)
	place := func(content []byte) uint64 {
		data = append(data, content...)
		return uint64(len(data) - len(content))
	}
	dynamic := f.dynamic(&names, place)
	sections := []elf.Section64{{}}
	for _, name := range slices.Sorted(maps.Keys(f.Sections)) {
		sections = append(sections, elf.Section64{Name: names.add(name), Type: uint32(elf.SHT_PROGBITS),
			Off: place(f.Sections[name]), Size: uint64(len(f.Sections[name]))})
	}
	names.add(strings.Join(f.Texts, "\x00"))
	namesAt := place(names)
	sections = append(sections, elf.Section64{Type: uint32(elf.SHT_STRTAB), Off: namesAt, Size: uint64(len(names))})
	table := pack(append(dynamic, elf.Dyn64{Tag: int64(elf.DT_STRTAB), Val: namesAt}, elf.Dyn64{}))
	segments := [segmentCount]elf.Prog64{
		{Type: uint32(elf.PT_LOAD)},
		{Type: uint32(elf.PT_DYNAMIC), Off: place(table), Filesz: uint64(len(table))},
		{Type: uint32(elf.PT_GNU_STACK), Flags: uint32(elf.PF_R | elf.PF_W)},
	}
	if f.ExecutableStack {
		segments[2].Flags |= uint32(elf.PF_X)
	}
	if f.Soname == "" {
		segments[3] = elf.Prog64{Type: uint32(elf.PT_INTERP), Off: place([]byte("/lib64/ld-linux-x86-64.so.2\x00"))}
	}
	header := elf.Header64{
		Type: uint16(elf.ET_DYN), Machine: uint16(cmp.Or(f.Machine, elf.EM_X86_64)), Version: 1, Ehsize: headerSize,
		Phoff: headerSize, Phentsize: segmentSize, Phnum: segmentCount,
		Shoff: place(pack(sections)), Shentsize: sectionSize, Shnum: uint16(len(sections)), Shstrndx: uint16(len(sections) - 1),
	}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	segments[0].Filesz = uint64(len(data))
	copy(data, pack(header, segments))
	return string(data)
}

func (f File) dynamic(names *stringTable, place func([]byte) uint64) (entries []elf.Dyn64) {
	for _, name := range f.Needed {
		entries = append(entries, elf.Dyn64{Tag: int64(elf.DT_NEEDED), Val: uint64(names.add(name))})
	}
	for i, text := range []string{f.Soname, f.RPath, f.RunPath} {
		if text != "" {
			entries = append(entries,
				elf.Dyn64{Tag: int64([]elf.DynTag{elf.DT_SONAME, elf.DT_RPATH, elf.DT_RUNPATH}[i]),
					Val: uint64(names.add(text))})
		}
	}
	// next is the distance to the following entry, or zero after the last.
	next := func(i, count, size int) uint32 { return uint32(min(count-1-i, 1) * size) }
	var definitions, requirements []byte
	for i, name := range f.Defines {
		definitions = append(definitions, pack([4]uint16{1, 0, uint16(i + 2), 1},
			[5]uint32{0, 20, next(i, len(f.Defines), 28), names.add(name), 0})...)
	}
	for i, library := range slices.Sorted(maps.Keys(f.Requires)) {
		versions := f.Requires[library]
		requirements = append(requirements, pack([2]uint16{1, uint16(len(versions))},
			[3]uint32{names.add(library), 16, next(i, len(f.Requires), 16+16*len(versions))})...)
		for j, name := range versions {
			requirements = append(requirements, pack([4]uint32{0, 0, names.add(name), next(j, len(versions), 16)})...)
		}
	}
	if definitions != nil {
		entries = append(entries, elf.Dyn64{Tag: int64(elf.DT_VERDEF), Val: place(definitions)})
	}
	if requirements != nil {
		entries = append(entries, elf.Dyn64{Tag: int64(elf.DT_VERNEED), Val: place(requirements)})
	}
	return entries
}
