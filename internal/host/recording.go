package host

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

	"rocmup/internal/elfinfo"
	"rocmup/internal/format"
	"rocmup/internal/version"
)

// recordingFormat is the number of the recording's format.
const recordingFormat = 1

const maxPreamble = 64

// recording is a machine in a file. It is JSON, so that people can read what they are about to share.
type recording struct {
	Format      int                 `json:"format"`
	Glibc       version.Version     `json:"glibc,omitzero"`
	User        User                `json:"user"`
	Environ     []string            `json:"environ,omitempty"`
	KernelLog   []string            `json:"kernel_log,omitempty"`
	LoaderCache map[string][]string `json:"loader_cache,omitempty"`
	// Files holds what was learnt of each path, under the name by which it was asked for.
	Files map[string]*recordedFile `json:"files"`

	children map[string]map[string]bool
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
	Device   *Device             `json:"device,omitempty"`
}

// ErrNotRecorded is Object's error for a file that a recording has only by name.
var ErrNotRecorded = errors.New("its contents were not recorded")

func openRecording(path string) (*Machine, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readRecording(file)
}

func readRecording(input io.Reader) (*Machine, error) {
	// One that is copied out of a bug report may have a fence or a byte order mark before it.
	file := bufio.NewReader(input)
	start, _ := file.Peek(maxPreamble) // The decoder meets the same error.
	_, _ = file.Discard(max(bytes.IndexByte(start, '{'), 0))
	var r recording
	err := json.NewDecoder(io.LimitReader(file, maxFileSize)).Decode(&r)
	switch {
	case r.Format > recordingFormat:
		return nil, format.Check(r.Format, recordingFormat)
	case err != nil:
		return nil, fmt.Errorf("it is not a whole recording (%w)%s", err, sysrootAdvice)
	case r.Format < 1 || r.Files == nil:
		return nil, errors.New("it is not a recording" + sysrootAdvice)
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
	m := newMachine(&r, false)
	m.glibc = func() version.Version { return r.Glibc }
	return m, nil
}

func (r *recording) lookup(path string) (recordedFile, error) {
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
func (r *recording) open(path string) (recordedFile, error) {
	file, err := r.lookup(path)
	if err == nil && file.Errno != 0 {
		err = &fs.PathError{Op: "open", Path: path, Err: file.Errno}
	}
	return file, err
}

func (r *recording) kind(path string) (fs.FileMode, error) {
	file, err := r.lookup(path)
	if file.Dir {
		return fs.ModeDir, err
	}
	return 0, err
}

func (r *recording) readFile(path string) ([]byte, error) {
	file, err := r.open(path)
	if err == nil && file.Dir {
		err = &fs.PathError{Op: "open", Path: path, Err: errNotRegular}
	}
	return append([]byte(file.Text), file.Data...), err
}

func (r *recording) readDir(path string) (entries []fs.DirEntry, err error) {
	_, err = r.open(path)
	for _, name := range slices.Sorted(maps.Keys(r.children[filepath.Clean(path)])) {
		kind, _ := r.kind(filepath.Join(path, name)) // A dangling link is listed too.
		entries = append(entries, recordedEntry{name: name, kind: kind})
	}
	return entries, err
}

func (r *recording) readLink(path string) (string, error) {
	if file, _ := r.lookup(path); file.Link != "" {
		return file.Link, nil
	}
	return "", &fs.PathError{Op: "readlink", Path: path, Err: syscall.EINVAL}
}

func (r *recording) realPath(path string) string {
	if file, _ := r.lookup(path); file.RealPath != "" {
		return file.RealPath
	}
	return filepath.Clean(path)
}

func (r *recording) object(path string) (*elfinfo.Object, error) {
	file, err := r.open(path)
	switch {
	case file.Damaged:
		return nil, elfinfo.ErrDamaged
	case err == nil && file.Object == nil:
		return nil, ErrNotRecorded
	}
	return file.Object, err
}

func (r *recording) device(path string) (Device, bool) {
	file, err := r.lookup(path)
	if file.Device == nil {
		return Device{}, err == nil
	}
	return *file.Device, true
}

func (r *recording) head(path string) []byte {
	file, _ := r.lookup(path)
	return file.Head
}

func (r *recording) mentions(path, prefix string) []string {
	file, _ := r.lookup(path)
	return file.Mentions[prefix]
}

func (r *recording) loaderCache() map[string][]string { return r.LoaderCache }
func (r *recording) listed([]string)                  {}
func (r *recording) environ() []string                { return r.Environ }
func (r *recording) user() User                       { return r.User }
func (r *recording) kernelLog() []string              { return r.KernelLog }

type recordedEntry struct {
	name string
	kind fs.FileMode
}

func (e recordedEntry) Name() string               { return e.name }
func (e recordedEntry) IsDir() bool                { return e.kind.IsDir() }
func (e recordedEntry) Type() fs.FileMode          { return e.kind }
func (e recordedEntry) Info() (fs.FileInfo, error) { return nil, ErrNotRecorded }
