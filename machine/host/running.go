package host

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	"rocmup/internal/fault"
)

// Running is a process that is examined in place of this one.
type Running struct {
	PID int
	// Command is its short name, Program its executable, and Service its systemd unit, if it has one.
	Command, Program, Service string
	// Mapped lists the files in its memory, and Deleted those of them that are gone from the disk.
	Mapped, Deleted []string
}

var (
	mappedFile = regexp.MustCompile(`(?m)^\S+ \S+ \S+ \S+ \d+ +(/.*?)( \(deleted\))?$`)
	systemUnit = regexp.MustCompile(`(?m)/system\.slice/(?:.*/)?([^/]+)\.service$`)
)

// SeenBy returns the machine with the variables, groups and devices of a running process, and with its files if it has
// another root.
func (m *Machine) SeenBy(pid int) (*Machine, Running, error) {
	dir := fmt.Sprint("/proc/", pid)
	environ, err := m.ReadFile(dir + "/environ")
	if errors.Is(err, fs.ErrPermission) {
		return nil, Running{}, fault.Errorf("cannot read process %d, which belongs to another user", pid).
			Next("run: sudo \"$(command -v rocmup)\" doctor --pid %d", pid)
	} else if err != nil {
		return nil, Running{}, fault.Errorf("there is no running process %d", pid).
			Next("to find its id, run: pgrep -a NAME")
	}
	p := Running{PID: pid, Command: m.Value(dir + "/comm")}
	p.Program, _ = m.ReadLink(dir + "/exe") // A kernel thread has none.
	if match := systemUnit.FindStringSubmatch(m.Value(dir + "/cgroup")); match != nil {
		p.Service = match[1]
	}
	for _, match := range mappedFile.FindAllStringSubmatch(m.Value(dir+"/maps"), -1) {
		if p.Mapped = append(p.Mapped, match[1]); match[2] != "" {
			p.Deleted = append(p.Deleted, match[1])
		}
	}
	p.Mapped = slices.Compact(p.Mapped)
	view := processView{Source: m.Source, user: parseStatus(m.Value(dir + "/status"))}
	view.environ = strings.FieldsFunc(string(environ), func(r rune) bool { return r == 0 })
	if view.user.UID == m.User().UID {
		view.user.Granted = m.User().Granted
	}
	if !m.IsLocal() {
		return New(view, false, m.glibc), p, nil
	}
	// A process in a container has other files, and one with PrivateDevices= only another /dev.
	if root := dir + "/root"; !sameFile(root, "/") {
		view.Source = directory{root: root}
		return New(view, false, nil), p, nil
	}
	view.root = dir + "/root"
	return New(view, m.local, m.glibc), p, nil
}

// sameFile is also true where that cannot be told.
func sameFile(a, b string) bool {
	first, err := os.Stat(a)
	second, otherErr := os.Stat(b)
	return err != nil || otherErr != nil || os.SameFile(first, second)
}

type processView struct {
	Source
	environ []string
	user    User
	root    string
}

func (v processView) Environ() []string { return v.environ }
func (v processView) User() User        { return v.user }

func (v processView) OpenDevice(path string) (Device, bool) {
	device, found := v.Source.OpenDevice(v.root + path)
	if admitted := device.admits(v.user); found && v.user.Known && !admitted {
		device.Open = NoPermission
	} else if found && admitted && (device.Open == NoPermission || device.Open == "") {
		device.Open = Opens
	}
	return device, found
}
