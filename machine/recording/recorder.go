package recording

import (
	"encoding/json"
	"errors"
	"io/fs"
	"path/filepath"
	"sync"
	"syscall"

	"rocmup/machine/elfinfo"
	"rocmup/machine/host"
)

// Recorder is a machine that remembers what is read through it.
type Recorder struct {
	*host.Machine
	tap *tap
}

// Start begins a recording of a machine.
func Start(m *host.Machine) Recorder {
	t := &tap{Source: m.Source, files: map[string]*recordedFile{}}
	return Recorder{Machine: host.New(t, m.IsLocal(), m.Glibc), tap: t}
}

// Finish adds which libraries exist, and returns the recording: the listed facts, without names.
func (r Recorder) Finish() ([]byte, error) {
	r.surveyLibraries()
	unrecorded := host.New(r.tap.Source, r.IsLocal(), nil)
	result := document{
		Format: recordingFormat, Glibc: r.Glibc(), Identity: r.User(), Variables: r.Environ(),
		KernelLog: r.ReadLog(), Libraries: r.LoaderCache(), Files: r.tap.files,
	}
	who := identityOf(unrecorded)
	result.keepOnlyFacts(unrecorded, who)
	result.hideNames(who)
	data, err := json.MarshalIndent(result, "", " ")
	return append(data, '\n'), err
}

// surveyLibraries notes every library's name, and reads only those that the loader would pass over.
func (r Recorder) surveyLibraries() {
	var paths []string
	for _, cached := range r.LoaderCache() {
		paths = append(paths, cached...)
	}
	for _, dir := range r.LibraryDirs() {
		paths = append(paths, r.Find(dir, "*.so*")...)
	}
	r.tap.Listed(paths)
	for _, path := range paths {
		if object, err := r.tap.Source.Object(path); err == nil && object.Foreign {
			r.tap.note(path, func(file *recordedFile) { file.Object = object })
		}
	}
}

// tap passes reads on to a source and keeps the answers.
type tap struct {
	host.Source
	mutex sync.Mutex
	files map[string]*recordedFile
}

// note changes the record of a path, and makes none if nothing is there.
func (t *tap) note(path string, change func(*recordedFile)) {
	kind, err := t.Source.Kind(path)
	if _, linkErr := t.Source.ReadLink(path); err != nil && linkErr != nil {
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

func (t *tap) Listed(paths []string) {
	for _, path := range paths {
		t.note(path, func(*recordedFile) {})
	}
}

func (t *tap) Kind(path string) (fs.FileMode, error) {
	t.Listed([]string{path})
	return t.Source.Kind(path)
}

func (t *tap) ReadFile(path string) ([]byte, error) {
	data, err := t.Source.ReadFile(path)
	t.note(path, func(file *recordedFile) {
		errors.As(err, &file.Errno)
		file.Text = string(data)
	})
	return data, err
}

func (t *tap) List(path string) ([]fs.DirEntry, error) {
	entries, err := t.Source.List(path)
	t.note(path, func(file *recordedFile) {
		if errors.Is(err, syscall.EACCES) {
			file.Errno = syscall.EACCES
		}
	})
	return entries, err
}

func (t *tap) ReadLink(path string) (string, error) {
	target, err := t.Source.ReadLink(path)
	t.note(path, func(file *recordedFile) { file.Link = target })
	return target, err
}

func (t *tap) RealPath(path string) string {
	resolved := t.Source.RealPath(path)
	if resolved != filepath.Clean(path) {
		t.note(path, func(file *recordedFile) { file.RealPath = resolved })
	}
	return resolved
}

func (t *tap) Object(path string) (*elfinfo.Object, error) {
	object, err := t.Source.Object(path)
	t.note(path, func(file *recordedFile) { file.Object, file.Damaged = object, errors.Is(err, elfinfo.ErrDamaged) })
	return object, err
}

func (t *tap) Head(path string) []byte {
	start := t.Source.Head(path)
	t.note(path, func(file *recordedFile) { file.Head = start })
	return start
}

func (t *tap) Mentions(path, prefix string) []string {
	texts := t.Source.Mentions(path, prefix)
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

func (t *tap) OpenDevice(path string) (host.Device, bool) {
	device, found := t.Source.OpenDevice(path)
	t.note(path, func(file *recordedFile) { file.Device = &device })
	return device, found
}
