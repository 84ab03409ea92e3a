// Package elfinfo reads what the dynamic loader reads of an ELF file.
package elfinfo

import (
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"strings"
)

// Object is the loader's view of a program or library. Recordings store it.
type Object struct {
	// Foreign marks a file for another processor or word size, which the loader passes over.
	Foreign     bool     `json:"foreign,omitempty"`
	Interpreter string   `json:"interpreter,omitempty"`
	Soname      string   `json:"soname,omitempty"`
	Needed      []string `json:"needed,omitempty"`
	RPath       []string `json:"rpath,omitempty"`
	RunPath     []string `json:"runpath,omitempty"`
	// NoDefaultDirs is DF_1_NODEFLIB.
	NoDefaultDirs bool `json:"no_default_dirs,omitempty"`
	// ExecutableStack is also true without PT_GNU_STACK, as it is for the loader.
	ExecutableStack bool `json:"executable_stack,omitempty"`
	// Defines are its symbol versions, and Requires those that it needs of each library.
	Defines  []string            `json:"defines,omitempty"`
	Requires map[string][]string `json:"requires,omitempty"`
}

// ErrNotELF is the error for a script, a text or an empty file.
var ErrNotELF = errors.New("not an ELF file")

// ErrDamaged is wrapped by the error for an ELF file that the loader could not load.
var ErrDamaged = errors.New("damaged ELF file")

// IsELF reports whether the file starts as an ELF file does.
func IsELF(file io.ReaderAt) bool {
	magic := make([]byte, len(elf.ELFMAG))
	_, err := file.ReadAt(magic, 0)
	return err == nil && string(magic) == elf.ELFMAG
}

// Read goes by the program headers alone, as the loader does: sections may be
// stripped, and a large library costs a few small reads.
func Read(file io.ReaderAt) (*Object, error) {
	if !IsELF(file) {
		return nil, ErrNotELF
	}
	r := &reader{file: file}
	var header elf.Header64
	r.decode(0, &header)
	if r.err == nil && (elf.Class(header.Ident[elf.EI_CLASS]) != elf.ELFCLASS64 ||
		elf.Machine(header.Machine) != elf.EM_X86_64) {
		return &Object{Foreign: true}, nil
	}
	r.segments = make([]elf.Prog64, header.Phnum)
	r.decode(header.Phoff, r.segments)
	object := &Object{ExecutableStack: true}
	for _, segment := range r.segments {
		switch elf.ProgType(segment.Type) {
		case elf.PT_LOAD:
			if segment.Filesz > 0 {
				r.decode(segment.Off+segment.Filesz-1, new(byte))
			}
		case elf.PT_GNU_STACK:
			object.ExecutableStack = elf.ProgFlag(segment.Flags)&elf.PF_X != 0
		case elf.PT_INTERP:
			object.Interpreter = r.text(segment.Off)
		case elf.PT_DYNAMIC:
			r.dynamic(segment, object)
		}
	}
	if r.err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, r.err)
	}
	return object, nil
}

func (r *reader) dynamic(segment elf.Prog64, object *Object) {
	entries := make([]elf.Dyn64, min(segment.Filesz/16, maxEntries))
	r.decode(segment.Off, entries)
	values := map[elf.DynTag][]uint64{}
	for _, entry := range entries {
		if elf.DynTag(entry.Tag) == elf.DT_NULL {
			break
		}
		values[elf.DynTag(entry.Tag)] = append(values[elf.DynTag(entry.Tag)], entry.Val)
	}
	for _, address := range values[elf.DT_STRTAB] {
		r.names = r.offset(address)
	}
	for _, name := range values[elf.DT_NEEDED] {
		object.Needed = append(object.Needed, r.name(name))
	}
	for _, name := range values[elf.DT_SONAME] {
		object.Soname = r.name(name)
	}
	for _, name := range values[elf.DT_RPATH] {
		object.RPath = strings.Split(r.name(name), ":")
	}
	for _, name := range values[elf.DT_RUNPATH] {
		object.RPath, object.RunPath = nil, strings.Split(r.name(name), ":")
	}
	for _, flags := range values[elf.DT_FLAGS_1] {
		object.NoDefaultDirs = elf.DynFlag1(flags)&elf.DF_1_NODEFLIB != 0
	}
	for _, address := range values[elf.DT_VERDEF] {
		object.Defines = r.definitions(r.offset(address))
	}
	for _, address := range values[elf.DT_VERNEED] {
		object.Requires = r.requirements(r.offset(address))
	}
}

func (r *reader) definitions(offset uint64) (names []string) {
	for {
		var entry struct {
			_, Flags, _, _ uint16
			_, Aux, Next   uint32
		}
		var name uint32
		r.decode(offset, &entry)
		r.decode(offset+uint64(entry.Aux), &name)
		if elf.DynamicVersionFlag(entry.Flags)&elf.VER_FLG_BASE == 0 {
			names = append(names, r.name(uint64(name)))
		}
		if entry.Next == 0 || r.err != nil {
			return names
		}
		offset += uint64(entry.Next)
	}
}

func (r *reader) requirements(offset uint64) map[string][]string {
	required := map[string][]string{}
	for {
		var entry struct {
			_, Count        uint16
			File, Aux, Next uint32
		}
		r.decode(offset, &entry)
		library, next := r.name(uint64(entry.File)), offset+uint64(entry.Aux)
		for i := uint16(0); i < entry.Count && r.err == nil; i++ {
			var need struct {
				_          uint32
				Flags, _   uint16
				Name, Next uint32
			}
			r.decode(next, &need)
			if elf.DynamicVersionFlag(need.Flags)&elf.VER_FLG_WEAK == 0 {
				required[library] = append(required[library], r.name(uint64(need.Name)))
			}
			next += uint64(need.Next)
		}
		if entry.Next == 0 || r.err != nil {
			return required
		}
		offset += uint64(entry.Next)
	}
}
