package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// lockPoll is short beside any change. A blocking lock could not be cancelled.
	lockPoll = 20 * time.Millisecond
	// markerSuffix names the link that stands in for a lock where the file system has none.
	markerSuffix = ".held"
)

// holder says who has a lock.
type holder struct {
	Host        string `json:"host"`
	PID         int    `json:"pid"`
	Description string `json:"description,omitempty"`
}

func parseHolder(text []byte) (h holder, known bool) {
	return h, json.Unmarshal(text, &h) == nil && h.PID > 0
}

func (h holder) encode() []byte {
	text, _ := json.Marshal(h) // Strings and numbers always encode.
	return text
}

// lock excludes other processes until release, or until this one dies.
type lock struct {
	path string
	self holder
	file *os.File
	// marked is set where a marker link stands in for the kernel's lock.
	marked bool
}

// acquire waits for the lock at path, and says for whom.
func acquire(ctx context.Context, path, description string, say func(string, ...any)) (*lock, error) {
	hostname, _ := os.Hostname() // Without a name, holders are told apart by their PIDs alone.
	l := &lock{path: path, self: holder{Host: hostname, PID: os.Getpid(), Description: description}}
	var said string
	for attempt := 0; ; attempt++ {
		taken, err := l.try()
		if err != nil {
			return nil, explain(fmt.Errorf("cannot lock %q: %w", path, err))
		}
		if taken {
			return l, nil
		}
		// A new holder needs a moment to write its name.
		if message, known := l.waitingFor(); message != said && (known || attempt > 5 && said == "") {
			say("%s", message)
			said = message
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(lockPoll):
		}
	}
}

func (l *lock) try() (bool, error) {
	// NFS grants a write lock only on a file that is open for writing.
	file, err := os.OpenFile(l.path, os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW, 0o666)
	if err != nil {
		return false, err
	}
	// Unlike flock, an fcntl lock excludes between an NFS server and its clients.
	err = unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
	taken := err == nil
	switch {
	case errors.Is(err, unix.EAGAIN), errors.Is(err, unix.EACCES), errors.Is(err, unix.EINTR):
		err = nil
	case errors.Is(err, unix.ENOSYS), errors.Is(err, unix.ENOLCK), errors.Is(err, unix.EOPNOTSUPP), errors.Is(err, unix.EINVAL):
		l.marked = true
		taken, err = l.tryMarker(l.path + markerSuffix)
	case taken:
		// The last holder may have removed the home, and the file with it.
		taken = isAt(file, l.path)
	}
	if !taken {
		file.Close()
		return false, err
	}
	l.file = file
	l.describe(l.self.Description)
	return true, nil
}

// describe writes down what the holder is doing. On a full disk the lock must work without that.
func (l *lock) describe(description string) {
	l.self.Description = description
	if l.file.Truncate(0) == nil {
		_, _ = l.file.WriteAt(l.self.encode(), 0)
	}
}

// lastHolder returns who has the lock at path, or died holding it.
func lastHolder(path string) (h holder, known bool) {
	text, _ := os.ReadFile(path) // What cannot be read names nobody.
	return parseHolder(text)
}

func isAt(file *os.File, path string) bool {
	open, openErr := file.Stat()
	named, namedErr := os.Stat(path)
	return openErr == nil && namedErr == nil && os.SameFile(open, named)
}

// tryMarker takes a lock by making a link, which is atomic on every file
// system. No kernel removes it, so one whose process has died is cleared here.
func (l *lock) tryMarker(path string) (bool, error) {
	err := os.Symlink(string(holder{Host: l.self.Host, PID: l.self.PID}.encode()), path)
	if !errors.Is(err, fs.ErrExist) {
		return err == nil, err
	}
	if !l.isAbandoned(path) {
		return false, nil
	}
	// Two who saw the same dead marker must not both remove "it": the second
	// would remove the first one's. So clearing has a marker of its own.
	clearing := path + markerSuffix
	if taken, err := l.tryMarker(clearing); !taken {
		return false, err
	}
	defer os.Remove(clearing)
	if l.isAbandoned(path) {
		if err := os.Remove(path); err != nil {
			return false, err
		}
	}
	return l.tryMarker(path)
}

func (l *lock) isAbandoned(marker string) bool {
	text, _ := os.Readlink(marker) // A marker that has gone names nobody.
	other, known := parseHolder([]byte(text))
	return known && other.Host == l.self.Host && errors.Is(unix.Kill(other.PID, 0), unix.ESRCH)
}

func (l *lock) waitingFor() (message string, known bool) {
	other, known := lastHolder(l.path)
	message = "waiting for another rocmup"
	if known {
		message = fmt.Sprintf("waiting for rocmup %s (process %d on %s)", other.Description, other.PID, other.Host)
	}
	message += ", which holds the lock " + l.path
	if l.marked {
		message += "\n\tthis file system has no locks; if that process is gone, delete " + l.path + markerSuffix
	}
	return message, known
}

// isLocked reports, without writing, whether some process has the lock at path.
func isLocked(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	probe := unix.Flock_t{Type: unix.F_WRLCK}
	if unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, &probe) != nil {
		return exists(path + markerSuffix)
	}
	return probe.Type != unix.F_UNLCK
}

// release does nothing the second time.
func (l *lock) release() {
	if l.file == nil {
		return
	}
	_ = l.file.Truncate(0) // At worst, the next to wait is told an old name.
	if l.marked {
		_ = os.Remove(l.path + markerSuffix) // Once this process ends, the next one clears it.
	}
	l.file.Close()
	l.file = nil
}
