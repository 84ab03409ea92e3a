package optrocm

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"rocmup/internal/fault"

	"golang.org/x/sys/unix"
)

const (
	parent = "/opt"
	target = "/opt/rocm"
)

// Mount shows prefix at /opt/rocm, in a process for which IsInside holds, and
// returns environ for the command. The caller must exec next, from the same
// goroutine: the right to mount is given up for its thread alone.
func Mount(prefix string, environ []string) ([]string, error) {
	runtime.LockOSThread()
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return nil, forbidden(err)
	}
	err := makeTarget(prefix)
	if err == nil && os.Geteuid() != 0 {
		err = unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot show the toolchain at %s: %w", target, err)
	}
	return slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		return strings.HasPrefix(entry, insideVariable+"=")
	}), nil
}

// makeTarget mounts on /opt/rocm if that is a directory. Where it is missing,
// or a link that would lead the mount elsewhere, /opt is made anew in memory
// with all its other entries.
func makeTarget(prefix string) error {
	tree, err := os.Open(prefix)
	if err != nil {
		return err
	}
	defer tree.Close()
	if info, err := os.Lstat(target); err != nil || !info.IsDir() {
		if err := replaceParent(); err != nil {
			return err
		}
	}
	return bind(throughDescriptor(tree), target)
}

func replaceParent() error {
	old, err := os.Open(parent)
	if errors.Is(err, fs.ErrNotExist) {
		return fault.Errorf("there is no %s to mount on", parent).Next("run: sudo mkdir %s", parent)
	}
	if err != nil {
		return err
	}
	defer old.Close()
	entries, err := old.ReadDir(0)
	if err != nil {
		return err
	}
	if err := unix.Mount("tmpfs", parent, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=755"); err != nil {
		return os.NewSyscallError("mount", err)
	}
	for _, entry := range entries {
		if path := filepath.Join(parent, entry.Name()); path != target {
			if err := carryOver(entry, throughDescriptor(old)+"/"+entry.Name(), path); err != nil {
				return err
			}
		}
	}
	if err := os.Mkdir(target, 0o755); err != nil {
		return err
	}
	// What a program put into this /opt would vanish with it, so it may put nothing.
	return os.NewSyscallError("mount",
		unix.Mount("", parent, "", unix.MS_REMOUNT|unix.MS_RDONLY|unix.MS_NOSUID|unix.MS_NODEV, ""))
}

func carryOver(entry fs.DirEntry, from, to string) (err error) {
	switch {
	case entry.Type() == fs.ModeSymlink:
		link, err := os.Readlink(from)
		if err != nil {
			return err
		}
		return os.Symlink(link, to)
	case entry.IsDir():
		err = os.Mkdir(to, 0o755)
	default:
		err = os.WriteFile(to, nil, 0o644)
	}
	if err != nil {
		return err
	}
	return bind(from, to)
}

func bind(from, to string) error {
	if err := unix.Mount(from, to, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
		return &fs.PathError{Op: "mount", Path: to, Err: err}
	}
	return nil
}

// throughDescriptor names an open directory, even after a mount has covered it.
func throughDescriptor(dir *os.File) string { return fmt.Sprintf("/proc/self/fd/%d", dir.Fd()) }
