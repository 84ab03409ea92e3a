// Package gpucode lists the GPUs that a program or library holds code for.
package gpucode

import (
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"rocmup/machine/elfinfo"
	"rocmup/rocm"
)

// TargetID is a target with the features that its code was built for: gfx90a:sramecc+:xnack-.
type TargetID string

// Processor is the id without its features.
func (t TargetID) Processor() rocm.Target {
	processor, _, _ := strings.Cut(string(t), ":")
	return rocm.Target(processor)
}

// Allows reports whether the code runs with a feature on, or off. One that is not named may be either.
func (t TargetID) Allows(feature string, on bool) bool {
	opposite := feature + "+"
	if on {
		opposite = feature + "-"
	}
	return !slices.Contains(strings.Split(string(t), ":"), opposite)
}

// Code is the GPU code of one file.
type Code struct {
	// Targets is sorted.
	Targets []TargetID
	// Packs are where the code is sought if it is kept apart, in kpack files.
	Packs []string
}

func (c *Code) add(target TargetID) {
	if i, found := slices.BinarySearch(c.Targets, target); !found && target != "" {
		c.Targets = slices.Insert(c.Targets, i, target)
	}
}

// ErrUnknownKind is the error for a file that cannot hold GPU code, such as a script.
var ErrUnknownKind = errors.New("it is neither an ELF file nor a bundle of GPU code")

// Read lists the GPU code in an ELF file, a bundle or a kpack file. With an
// error, there may be more than it returns.
func Read(path string) (Code, error) {
	file, err := os.Open(path)
	if err != nil {
		return Code{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return Code{}, err
	}
	// kpack files are found from where the library really is.
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	return read(io.NewSectionReader(file, 0, info.Size()), path)
}

func read(file *io.SectionReader, path string) (code Code, err error) {
	switch {
	case elfinfo.IsELF(file):
		err = code.readELF(file, filepath.Dir(path))
	case startsWith(file, plainMagic), startsWith(file, compressedMagic):
		err = code.readBundles(file)
	case startsWith(file, packMagic):
		code.readPack(file, path)
	default:
		err = ErrUnknownKind
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("it is cut off")
	}
	return code, err
}

func (c *Code) readELF(file *io.SectionReader, dir string) (err error) {
	// debug/elf says of itself that malformed input may make it panic.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", elfinfo.ErrDamaged, cause)
		}
	}()
	parsed, err := elf.NewFile(file)
	if err != nil {
		return err
	}
	if parsed.Machine == elf.EM_AMDGPU {
		return c.readCodeObject(file)
	}
	for _, section := range parsed.Sections {
		if section.Type == elf.SHT_NOBITS {
			continue
		}
		contents := io.NewSectionReader(file, int64(section.Offset), int64(min(section.FileSize, uint64(file.Size()))))
		switch section.Name {
		case ".hip_fatbin":
			err = errors.Join(err, c.readBundles(contents))
		case ".rocm_kpack_ref":
			err = errors.Join(err, c.readPackReference(contents, dir))
		}
	}
	return err
}
