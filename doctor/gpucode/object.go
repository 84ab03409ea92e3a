package gpucode

import (
	"errors"
	"io"
	"regexp"
)

// metadataSize covers a code object's notes, which come first in the file.
const metadataSize = 4 << 20

// New LLVM writes amdgcn-amd-amdhsa-unknown-gfx942 and amdgpu9.50-amd-amdhsa-unknown-gfx950.
var targetInMetadata = regexp.MustCompile(
	`amd(?:gcn|gpu[0-9a-f.]*)-amd-amdhsa-[a-z]*-(gfx[0-9a-f]+(?:-[0-9]+)?(?:-generic)?(?::[a-z]+[+-])*)`)

// readCodeObject takes the target from the metadata, where code objects spell it
// out from version 4 on. The header's number would need a table of every GPU.
func (c *Code) readCodeObject(file *io.SectionReader) error {
	start, err := io.ReadAll(io.NewSectionReader(file, 0, metadataSize))
	if err != nil {
		return err
	}
	match := targetInMetadata.FindSubmatch(start)
	if match == nil {
		return errors.New("it is a code object that does not name its target")
	}
	c.add(TargetID(match[1]))
	return nil
}
