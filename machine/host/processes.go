package host

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Process is a running program.
type Process struct {
	PID     int
	Command string
	// Uses are the entries of the directories asked about that it depends on.
	Uses []string
}

// ProcessesUsing finds the processes that run, map, have open or work in
// something under one of dirs, or name it in their arguments or environment.
// It sees only what /proc shows this user, and leaves this process out.
func (m *Machine) ProcessesUsing(dirs ...string) []Process {
	entries, _ := m.ReadDir("/proc") // Without /proc, no process can be seen.
	var found []Process
	switched := m.ancestorsThatFollow()
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || m.IsLocal() && pid == os.Getpid() {
			continue
		}
		dir := filepath.Join("/proc", entry.Name())
		if uses := entriesNamed(m.processText(dir, !switched[pid]), dirs); len(uses) > 0 {
			command, _ := m.ReadFile(filepath.Join(dir, "comm")) // The number alone also identifies it.
			found = append(found, Process{PID: pid, Command: strings.TrimSpace(string(command)), Uses: uses})
		}
	}
	slices.SortFunc(found, func(a, b Process) int { return a.PID - b.PID })
	return found
}

// ancestorsThatFollow returns the shells and other processes that started this one, unless they are fixed to a
// toolchain. /proc shows the environment that a process started with, and a shell has switched since.
func (m *Machine) ancestorsThatFollow() map[int]bool {
	ancestors := map[int]bool{}
	if !m.IsLocal() || os.Getenv("ROCMUP_TOOLCHAIN") != "" {
		return ancestors
	}
	for pid := os.Getppid(); pid > 0 && !ancestors[pid]; {
		ancestors[pid] = true
		status, _ := m.ReadFile(filepath.Join("/proc", strconv.Itoa(pid), "status")) // Without it, the chain ends.
		_, rest, _ := strings.Cut(string(status), "\nPPid:")
		parent, _, _ := strings.Cut(rest, "\n")
		pid, _ = strconv.Atoi(strings.TrimSpace(parent))
	}
	return ancestors
}

// processText joins every path that a process holds. A process can end, or
// belong to another user, so whatever cannot be read is left out.
func (m *Machine) processText(dir string, withEnvironment bool) []byte {
	arguments, _ := m.ReadFile(filepath.Join(dir, "cmdline"))
	// A script given to sh -c mentions paths that it is done with, or is about to remove.
	text := slices.DeleteFunc(bytes.Split(arguments, []byte{0}),
		func(argument []byte) bool { return bytes.ContainsAny(argument, " \t\n") })
	files := []string{"maps"}
	if withEnvironment {
		files = append(files, "environ")
	}
	for _, name := range files {
		data, _ := m.ReadFile(filepath.Join(dir, name))
		text = append(text, data)
	}
	links := []string{"exe", "cwd"}
	descriptors, _ := m.ReadDir(filepath.Join(dir, "fd"))
	for _, descriptor := range descriptors {
		links = append(links, filepath.Join("fd", descriptor.Name()))
	}
	for _, link := range links {
		target, _ := m.ReadLink(filepath.Join(dir, link))
		text = append(text, []byte(target))
	}
	return bytes.Join(text, []byte{0})
}

// entriesNamed returns each DIR/ENTRY that occurs in text, sorted.
func entriesNamed(text []byte, dirs []string) []string {
	var named []string
	for _, dir := range dirs {
		for _, after := range bytes.Split(text, []byte(dir+"/"))[1:] {
			if end := bytes.IndexAny(after, "/:;,=\"' \t\n\x00"); end >= 0 {
				after = after[:end]
			}
			if len(after) > 0 {
				named = append(named, dir+"/"+string(after))
			}
		}
	}
	slices.Sort(named)
	return slices.Compact(named)
}
