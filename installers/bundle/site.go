package bundle

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"rocmup/internal/checksum"
	"rocmup/internal/fault"
	"rocmup/internal/format"
)

// stagingDir lies inside the bundle's directory, which may be a mount point or the only one that the user can write.
const stagingDir = ".rocmup-bundle-staging"

// site is a directory that holds nothing, or nothing but what a bundle's record lists. That stays true at every step of
// a commit, so after a crash the command can be repeated.
type site struct {
	dir, staging string
	lock         *os.File
	isNew        bool
}

// claim locks and checks a directory. The caller releases it.
func claim(ctx context.Context, dir string) (_ *site, err error) {
	s := &site{dir: dir, staging: filepath.Join(dir, stagingDir)}
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return nil, fault.Errorf("%s is a file, and the first argument is the bundle's directory", dir).
			Next("run: rocmup bundle DIR PROGRAM..")
	} else if s.isNew = err != nil; s.isNew {
		if err := cmp.Or(os.MkdirAll(dir, 0o755), os.Chmod(dir, 0o755)); err != nil {
			return nil, fmt.Errorf("cannot make the bundle's directory: %w", err)
		}
	}
	if s.lock, err = os.Open(dir); err != nil {
		return nil, err
	}
	// Where directories cannot be locked, this goes on without.
	if errors.Is(unix.Flock(int(s.lock.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		s.lock.Close()
		return nil, fault.Errorf("another rocmup is writing %s", dir).Next("wait for it, or name another directory")
	}
	if _, err = s.ownEntries(ctx); err == nil {
		err = cmp.Or(os.RemoveAll(s.staging), os.Mkdir(s.staging, 0o700))
	}
	if err != nil {
		s.lock.Close()
		return nil, err
	}
	return s, nil
}

func (s *site) release() {
	_ = os.RemoveAll(s.staging) // The next run removes what is left.
	if s.isNew {
		_ = os.Remove(s.dir) // It fails if there is a bundle in it.
	}
	s.lock.Close()
}

// ownEntries lists the directory, parents first, or fails if it has anything that rocmup did not write.
func (s *site) ownEntries(ctx context.Context) (names []string, _ error) {
	var record Record
	text, _ := os.ReadFile(filepath.Join(s.dir, RecordFile))
	if json.Unmarshal(text, &record) != nil {
		record.Files = nil // All that the directory has is then somebody else's.
	}
	if err := format.Check(record.Format, recordFormat); err != nil {
		return nil, fmt.Errorf("cannot replace the bundle in %s: %w", s.dir, err)
	}
	listed, dirs := map[string]File{}, map[string]bool{}
	for _, file := range record.Files {
		listed[file.Path] = file
		for dir := filepath.Dir(file.Path); !dirs[dir]; dir = filepath.Dir(dir) {
			dirs[dir] = true
		}
	}
	err := fs.WalkDir(os.DirFS(s.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		file, isListed := listed[name]
		var found File
		switch full := filepath.Join(s.dir, name); {
		case name == stagingDir && entry.IsDir():
			return fs.SkipDir
		case err != nil || name == "." || name == RecordFile && len(listed) > 0:
			return err
		case entry.IsDir():
			isListed = dirs[name]
		case isListed && entry.Type().IsRegular():
			found.SHA256, err = checksum.File(ctx, full)
		case isListed:
			found.Link, err = os.Readlink(full)
		}
		if err == nil && (!isListed || found.SHA256 != file.SHA256 || found.Link != file.Link) {
			err = fault.Errorf("%s holds %s, which is not as a bundle left it", s.dir, name).
				Next("name a directory that is new or empty, or remove this one yourself")
		}
		names = append(names, name)
		return err
	})
	return names, err
}

// commit replaces the earlier bundle with the staged one. The launchers come last.
func (s *site) commit(ctx context.Context, record Record) error {
	text, err := json.MarshalIndent(record, "", "  ")
	if err != nil {
		return err
	}
	staged := filepath.Join(s.staging, RecordFile)
	if err := cmp.Or(os.WriteFile(staged, append(text, '\n'), 0o644), os.Chmod(staged, 0o644)); err != nil {
		return err
	}
	entries, err := os.ReadDir(s.staging)
	old, lookErr := s.ownEntries(ctx)
	if err := cmp.Or(err, lookErr); err != nil {
		return err
	}
	slices.Reverse(old)
	for _, name := range old {
		if err := os.Remove(filepath.Join(s.dir, name)); err != nil {
			return err
		}
	}
	names := []string{RecordFile}
	for _, entry := range entries {
		if entry.Name() != RecordFile && entry.Name() != launchersDir {
			names = append(names, entry.Name())
		}
	}
	for _, name := range append(names, launchersDir) {
		if err := os.Rename(filepath.Join(s.staging, name), filepath.Join(s.dir, name)); err != nil {
			return err
		}
	}
	return nil
}
