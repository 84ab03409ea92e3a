package store

import (
	"errors"
	"fmt"
	"io/fs"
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
	// archivedAtOnce spreads the work on a long history of the first release over several changes.
	archivedAtOnce = 50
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

// stateFileOf reads a generation's state file, archived or not.
func (s *Store) stateFileOf(number int) (path string, data []byte, err error) {
	path = s.path(generationPath(number), home.StateName)
	if data, err = os.ReadFile(path); !errors.Is(err, fs.ErrNotExist) {
		return path, data, err
	}
	path = s.path(generationPath(number), archiveName)
	if data, err = os.ReadFile(path); err != nil {
		return path, nil, err
	}
	if data, err = decompressor().DecodeAll(data, nil); err != nil {
		err = fmt.Errorf("%s %w: %w", path, home.ErrDamaged, err)
	}
	return path, data, err
}

// archiveGenerations archives the older generations. One that resists stays whole, which costs only space.
func (s *Store) archiveGenerations(inForce home.State) {
	numbers := s.generationNumbers()
	left := archivedAtOnce
	for _, number := range slices.Backward(numbers[:max(0, len(numbers)-recentGenerations)]) {
		if number == inForce.Parent || !exists(s.path(generationPath(number), home.StateName)) {
			continue
		}
		if err := s.archive(number); isFull(err) || err == nil && left == 1 {
			return
		} else if err == nil {
			left--
		}
	}
}

func (s *Store) archive(number int) error {
	state, err := s.readGeneration(number)
	if err != nil {
		return err
	}
	text, err := state.Encode()
	if err != nil {
		return err
	}
	dir := s.path(generationPath(number))
	if err := replace(filepath.Join(dir, archiveName), entry{data: compressor().EncodeAll(text, nil)}.create); err != nil {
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
