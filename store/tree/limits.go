package tree

import "fmt"

// The limits are far above real ROCm, whose largest files have a few GB and
// whose full install has about 30 GB. Entries and names bound the memory used.
const (
	maxFileSize  = 32 << 30
	maxTreeSize  = 256 << 30
	maxEntries   = 500_000
	maxNameBytes = 48 << 20
	// maxPath is Linux's PATH_MAX. Depth is bounded too, since its cost is quadratic.
	maxPath  = 4096
	maxDepth = 128

	// Declared sizes are estimates, so a package may be this many times its own, and the slack more.
	declaredFactor = 4
	declaredSlack  = 128 << 20
)

// usage counts what the packages of a tree hold, whether it is kept or not.
type usage struct{ entries, nameBytes, bytes int64 }

func (u *usage) count(names string, size int64) error {
	if size < 0 || size > maxFileSize {
		return fmt.Errorf("its %d bytes are over the limit of %d GiB for one file", size, maxFileSize>>30)
	}
	u.entries++
	u.nameBytes += int64(len(names))
	u.bytes += size
	switch {
	case u.bytes > maxTreeSize:
		return fmt.Errorf("the toolchain is over the limit of %d GiB", maxTreeSize>>30)
	case u.entries > maxEntries:
		return fmt.Errorf("the toolchain is over the limit of %d files", maxEntries)
	case u.nameBytes > maxNameBytes:
		return fmt.Errorf("the toolchain's file names are over the limit of %d MiB", maxNameBytes>>20)
	}
	return nil
}

// farPast reports whether a package has outgrown its declared size. A size of 0 declares nothing.
func farPast(size, declared int64) bool {
	return declared > 0 && declared < maxTreeSize && size > declared*declaredFactor+declaredSlack
}
