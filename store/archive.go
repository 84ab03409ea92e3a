package store

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"rocmup/home"
)

// An archived generation is only its compressed state file. Its links, a hundred or more, are made again if a rollback
// returns to it.
const (
	archiveName = home.StateName + ".zst"
	// recentGenerations stay whole, so that a rollback to them writes nothing.
	recentGenerations = 4
	// maxArchived is a thousand times the state file of twenty toolchains.
	maxArchived = 64 << 20
)

// These fail only on a bad option.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(128<<10))
		return encoder
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxArchived))
		return decoder
	})
)

func (s *Store) archivePath(number int) string {
	return s.path(home.GenerationPath(number), archiveName)
}

func (s *Store) readArchive(number int, extent home.Extent) (home.State, error) {
	path := s.archivePath(number)
	data, err := os.ReadFile(path)
	if err != nil {
		return home.State{}, err
	}
	if data, err = decompressor().DecodeAll(data, nil); err != nil {
		return home.State{}, fmt.Errorf("%s %w: %w", path, home.ErrDamaged, err)
	}
	return s.home.ReadArchive(path, data, extent)
}

// archiveGenerations archives the older generations. One that resists stays whole, which costs only space.
func (s *Store) archiveGenerations(inForce home.State) {
	numbers := s.generationNumbers()
	for _, number := range slices.Backward(numbers[:max(0, len(numbers)-recentGenerations)]) {
		isWhole := exists(s.path(home.GenerationPath(number), home.StateName))
		if number != inForce.Parent && isWhole && isFull(s.archive(number)) {
			return
		}
	}
}

func (s *Store) archive(number int) error {
	state, err := s.readGeneration(number, home.Whole)
	if err != nil {
		return err
	}
	text, err := state.Archive()
	if err = cmp.Or(err, s.rescueStrays(number)); err != nil {
		return err
	}
	dir := s.path(home.GenerationPath(number))
	if err := replace(s.archivePath(number), entry{data: compressor().EncodeAll(text, nil)}.create); err != nil {
		return err
	}
	// The state file goes last: while it is there, a later change finishes the job.
	for _, name := range entryNames(dir) {
		if name != archiveName && name != home.StateName {
			if err := removeAll(filepath.Join(dir, name)); err != nil {
				return err
			}
		}
	}
	return os.Remove(filepath.Join(dir, home.StateName))
}
