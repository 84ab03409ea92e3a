// Package recording stores the facts that were read of a machine in a file, and opens it again.
package recording

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"rocmup/internal/fault"
	"rocmup/internal/format"
	"rocmup/machine/elfinfo"
	"rocmup/machine/host"
	"rocmup/rocm"
)

// recordingFormat 2 has the shape of format 1, but an earlier rocmup would take a file without facts for an empty one.
const recordingFormat = 2

// maxPreamble allows for a code fence, and maxSize is far above a machine with every package installed.
const maxPreamble, maxSize = 64, 512 << 20

// document is a machine in a file. It is JSON, so that people can read what they are about to share.
type document struct {
	Format    int                 `json:"format"`
	Glibc     rocm.Version        `json:"glibc,omitzero"`
	Identity  host.User           `json:"user"`
	Variables []string            `json:"environ,omitempty"`
	KernelLog []string            `json:"kernel_log,omitempty"`
	Libraries map[string][]string `json:"loader_cache,omitempty"`
	// Files holds what was learnt of each path, under the name by which it was asked for.
	Files map[string]*recordedFile `json:"files"`

	children map[string]map[string]bool
	// While it is being made, read has each file's whole text, and serials the number of each GPU by its UUID.
	read    map[string]string
	serials map[string]int
}

// recordedFile exists unless it is Dangling. What was not asked of it is left out.
type recordedFile struct {
	Dir      bool                `json:"dir,omitempty"`
	Dangling bool                `json:"dangling,omitempty"`
	Link     string              `json:"link,omitempty"`
	RealPath string              `json:"real_path,omitempty"`
	Text     string              `json:"text,omitempty"`
	Data     []byte              `json:"data,omitempty"`
	Head     []byte              `json:"head,omitempty"`
	Mentions map[string][]string `json:"mentions,omitempty"`
	Errno    syscall.Errno       `json:"errno,omitempty"`
	Object   *elfinfo.Object     `json:"elf,omitempty"`
	Damaged  bool                `json:"damaged_elf,omitempty"`
	Device   *host.Device        `json:"device,omitempty"`
}

// errNotRecorded is Object's error for a file that a recording has only by name.
var errNotRecorded = errors.New("its contents were not recorded")

const sysrootAdvice = "give --sysroot a directory laid out like /, or a file from: rocmup doctor --record FILE"

// Open returns the machine in a recording, or in a directory laid out like /.
func Open(sysroot string) (m *host.Machine, err error) {
	if info, err := os.Stat(sysroot); err == nil && info.IsDir() {
		return host.Open(sysroot)
	}
	file, err := os.Open(sysroot)
	if err != nil {
		return nil, fault.Errorf("cannot read the machine in %q: %w", sysroot, errors.Unwrap(err)).Then(sysrootAdvice)
	}
	defer file.Close()
	if m, err = readRecording(file); err != nil {
		return nil, fmt.Errorf("cannot read the machine in %q: %w", sysroot, err)
	}
	return m, nil
}

func readRecording(input io.Reader) (*host.Machine, error) {
	// One that is copied out of a bug report may have a fence or a byte order mark before it.
	file := bufio.NewReader(input)
	start, _ := file.Peek(maxPreamble) // The decoder meets the same error.
	_, _ = file.Discard(max(bytes.IndexByte(start, '{'), 0))
	var r document
	err := json.NewDecoder(io.LimitReader(file, maxSize)).Decode(&r)
	switch {
	case r.Format > recordingFormat:
		return nil, format.Check(r.Format, recordingFormat)
	case err != nil:
		return nil, fault.Errorf("it is not a whole recording (%w)", err).Then(sysrootAdvice)
	case r.Format < 1 || r.Files == nil:
		return nil, fault.Errorf("it is not a recording").Then(sysrootAdvice)
	}
	r.children = map[string]map[string]bool{"/": {}}
	maps.DeleteFunc(r.Files, func(_ string, file *recordedFile) bool { return file == nil })
	for path := range r.Files {
		for path = filepath.Join("/", path); path != "/"; path = filepath.Dir(path) {
			dir := filepath.Dir(path)
			if r.children[dir] == nil {
				r.children[dir] = map[string]bool{}
			}
			r.children[dir][filepath.Base(path)] = true
		}
	}
	return host.New(&r, false, func() rocm.Version { return r.Glibc }), nil
}

func (r *document) lookup(path string) (recordedFile, error) {
	path = filepath.Clean(path)
	file := recordedFile{Dangling: true}
	if found, ok := r.Files[path]; ok {
		file = *found
	}
	if r.children[path] != nil {
		file.Dir, file.Dangling = true, false
	}
	if file.Dangling {
		return file, &fs.PathError{Op: "open", Path: path, Err: syscall.ENOENT}
	}
	return file, nil
}

// open is lookup, failing as opening the file did.
func (r *document) open(path string) (recordedFile, error) {
	file, err := r.lookup(path)
	if err == nil && file.Errno != 0 {
		err = &fs.PathError{Op: "open", Path: path, Err: file.Errno}
	}
	return file, err
}

func (r *document) Kind(path string) (fs.FileMode, error) {
	file, err := r.lookup(path)
	if file.Dir {
		return fs.ModeDir, err
	}
	return 0, err
}

func (r *document) ReadFile(path string) ([]byte, error) {
	file, err := r.open(path)
	if err == nil && file.Dir {
		err = &fs.PathError{Op: "open", Path: path, Err: syscall.EISDIR}
	}
	return append([]byte(file.Text), file.Data...), err
}

func (r *document) List(path string) (entries []fs.DirEntry, err error) {
	_, err = r.open(path)
	for _, name := range slices.Sorted(maps.Keys(r.children[filepath.Clean(path)])) {
		kind, _ := r.Kind(filepath.Join(path, name)) // A dangling link is listed too.
		entries = append(entries, recordedEntry{name: name, kind: kind})
	}
	return entries, err
}

func (r *document) ReadLink(path string) (string, error) {
	if file, _ := r.lookup(path); file.Link != "" {
		return file.Link, nil
	}
	return "", &fs.PathError{Op: "readlink", Path: path, Err: syscall.EINVAL}
}

func (r *document) RealPath(path string) string {
	if file, _ := r.lookup(path); file.RealPath != "" {
		return file.RealPath
	}
	return filepath.Clean(path)
}

func (r *document) Object(path string) (*elfinfo.Object, error) {
	file, err := r.open(path)
	switch {
	case file.Damaged:
		return nil, elfinfo.ErrDamaged
	case err == nil && file.Object == nil:
		return nil, errNotRecorded
	}
	return file.Object, err
}

func (r *document) OpenDevice(path string) (host.Device, bool) {
	file, err := r.lookup(path)
	if file.Device == nil {
		return host.Device{}, err == nil
	}
	return *file.Device, true
}

func (r *document) Head(path string) []byte {
	file, _ := r.lookup(path)
	return file.Head
}

func (r *document) Mentions(path, prefix string) []string {
	file, _ := r.lookup(path)
	return file.Mentions[prefix]
}

func (r *document) LoaderCache() map[string][]string { return r.Libraries }
func (r *document) Listed([]string)                  {}
func (r *document) Environ() []string                { return r.Variables }
func (r *document) User() host.User                  { return r.Identity }
func (r *document) ReadLog() []string                { return r.KernelLog }

type recordedEntry struct {
	name string
	kind fs.FileMode
}

func (e recordedEntry) Name() string               { return e.name }
func (e recordedEntry) IsDir() bool                { return e.kind.IsDir() }
func (e recordedEntry) Type() fs.FileMode          { return e.kind }
func (e recordedEntry) Info() (fs.FileInfo, error) { return nil, errNotRecorded }
