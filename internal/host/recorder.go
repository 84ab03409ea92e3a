package host

import (
	"encoding/json"
	"errors"
	"io/fs"
	"path/filepath"
	"sync"
	"syscall"
	"unicode/utf8"

	"rocmup/internal/elfinfo"
)

// Recorder is a machine that remembers what is read through it.
type Recorder struct {
	*Machine
	tap *tap
}

// Record starts a recording of the machine.
func (m *Machine) Record() Recorder {
	t := &tap{source: m.source, files: map[string]*recordedFile{}}
	recorded := newMachine(t, m.local)
	recorded.glibc = m.glibc
	return Recorder{Machine: recorded, tap: t}
}

// Finish adds which libraries exist, and returns the recording without what is private.
func (r Recorder) Finish() ([]byte, error) {
	r.surveyLibraries()
	unrecorded := newMachine(r.tap.source, r.local)
	result := recording{
		Format: recordingFormat, Glibc: r.Glibc(), User: r.User(), Environ: r.Environ(),
		KernelLog: r.KernelLog(), LoaderCache: r.libraries().cache, Files: r.tap.files,
	}
	who := unrecorded.identity()
	result.scrub(who)
	data, err := json.MarshalIndent(result, "", " ")
	return []byte(who.hideIn(string(data)) + "\n"), err
}

// surveyLibraries notes every library's name, and reads only those that the loader would pass over.
func (r Recorder) surveyLibraries() {
	var paths []string
	for _, cached := range r.libraries().cache {
		paths = append(paths, cached...)
	}
	for _, dir := range r.LibraryDirs() {
		paths = append(paths, r.Find(dir, "*.so*")...)
	}
	r.tap.listed(paths)
	for _, path := range paths {
		if object, err := r.tap.source.object(path); err == nil && object.Foreign {
			r.tap.note(path, func(file *recordedFile) { file.Object = object })
		}
	}
}

// tap passes reads on to a source and keeps the answers.
type tap struct {
	source
	mutex sync.Mutex
	files map[string]*recordedFile
}

// note changes the record of a path, and makes none if nothing is there.
func (t *tap) note(path string, change func(*recordedFile)) {
	kind, err := t.source.kind(path)
	if _, linkErr := t.source.readLink(path); err != nil && linkErr != nil {
		return
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	path = filepath.Clean(path)
	if t.files[path] == nil {
		t.files[path] = &recordedFile{Dir: kind.IsDir(), Dangling: err != nil}
	}
	change(t.files[path])
}

func (t *tap) listed(paths []string) {
	for _, path := range paths {
		t.note(path, func(*recordedFile) {})
	}
}

func (t *tap) kind(path string) (fs.FileMode, error) {
	t.listed([]string{path})
	return t.source.kind(path)
}

func (t *tap) readFile(path string) ([]byte, error) {
	data, err := t.source.readFile(path)
	t.note(path, func(file *recordedFile) {
		if errors.As(err, &file.Errno); utf8.Valid(data) {
			file.Text = string(data)
		} else {
			file.Data = data
		}
	})
	return data, err
}

func (t *tap) readDir(path string) ([]fs.DirEntry, error) {
	entries, err := t.source.readDir(path)
	t.note(path, func(file *recordedFile) {
		if errors.Is(err, syscall.EACCES) {
			file.Errno = syscall.EACCES
		}
	})
	return entries, err
}

func (t *tap) readLink(path string) (string, error) {
	target, err := t.source.readLink(path)
	t.note(path, func(file *recordedFile) { file.Link = target })
	return target, err
}

func (t *tap) realPath(path string) string {
	resolved := t.source.realPath(path)
	if resolved != filepath.Clean(path) {
		t.note(path, func(file *recordedFile) { file.RealPath = resolved })
	}
	return resolved
}

func (t *tap) object(path string) (*elfinfo.Object, error) {
	object, err := t.source.object(path)
	t.note(path, func(file *recordedFile) { file.Object, file.Damaged = object, errors.Is(err, elfinfo.ErrDamaged) })
	return object, err
}

func (t *tap) head(path string) []byte {
	start := t.source.head(path)
	t.note(path, func(file *recordedFile) { file.Head = start })
	return start
}

func (t *tap) mentions(path, prefix string) []string {
	texts := t.source.mentions(path, prefix)
	if len(texts) > 0 {
		t.note(path, func(file *recordedFile) {
			if file.Mentions == nil {
				file.Mentions = map[string][]string{}
			}
			file.Mentions[prefix] = texts
		})
	}
	return texts
}

func (t *tap) device(path string) (Device, bool) {
	device, found := t.source.device(path)
	t.note(path, func(file *recordedFile) { file.Device = &device })
	return device, found
}
