package testkit

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// HomeInMemory keeps the home on a tmpfs, for tests that install many times: each install flushes its whole file
// system. Without root it does nothing, and the test is only slower.
func HomeInMemory(w *World) {
	w.T.Helper()
	_ = w.mountTmpfs(w.Home, "64m")
}

// SmallHome keeps the home on a file system of 32 MB, which FillDisk can fill.
func SmallHome(w *World) {
	w.T.Helper()
	w.SmallDisk(w.Home, "32m")
}

// HomeWithReflinks keeps the home on an XFS image. Put it before the options that write to the home.
func HomeWithReflinks(w *World) {
	w.T.Helper()
	NeedRoot(w.T, "mount an image")
	NeedTools(w.T, "mkfs.xfs")
	// That is the least that mkfs.xfs takes. The image is sparse.
	mount := exec.Command("sh", "-ec", `truncate -s 300M "$0.img"; mkfs.xfs -q -m reflink=1 "$0.img"
		mkdir -p "$0"; mount -o loop "$0.img" "$0"; rm "$0.img"`, w.Home)
	if result := w.Run(mount); result.Status != 0 {
		Skip(w.T, "needs a loop device and XFS: %s", result.Stderr)
	}
	dir := w.Home
	w.T.Cleanup(func() { _ = unix.Unmount(dir, unix.MNT_DETACH) })
}

// SmallDisk mounts a file system of the given size on dir.
func (w *World) SmallDisk(dir, size string) {
	w.T.Helper()
	if err := w.mountTmpfs(dir, size); err != nil {
		Skip(w.T, "needs root to mount a tmpfs: %v", err)
	}
}

// mountTmpfs carries a config.toml over, so that the order of options does not matter.
func (w *World) mountTmpfs(dir, size string) error {
	w.T.Helper()
	w.Must(os.MkdirAll(dir, 0o755))
	configFile := filepath.Join(dir, "config.toml")
	config, noConfig := os.ReadFile(configFile)
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "mode=755,size="+size); err != nil {
		return err
	}
	w.T.Cleanup(func() { _ = unix.Unmount(dir, unix.MNT_DETACH) })
	if noConfig == nil {
		w.Write(configFile, string(config))
	}
	return nil
}

// FillDisk fills a SmallDisk with the file dir/filler, leaving so many bytes free, until free is called.
func (w *World) FillDisk(dir string, leave int64) (free func()) {
	w.T.Helper()
	filler, err := os.Create(filepath.Join(dir, "filler"))
	w.Must(err)
	defer filler.Close()
	// Others may be writing too, so go on until not one more page fits.
	var size int64
	for chunk := int64(16 << 20); chunk >= int64(os.Getpagesize()); {
		switch err := unix.Fallocate(int(filler.Fd()), 0, size, chunk); {
		case err == nil:
			size += chunk
		case errors.Is(err, unix.ENOSPC):
			chunk /= 2
		case !errors.Is(err, unix.EINTR):
			w.T.Fatal(err)
		}
	}
	w.Must(filler.Truncate(size - leave))
	return func() { w.Must(os.Remove(filler.Name())) }
}

// Checkpoint returns a function that puts the home back as it is now.
func (w *World) Checkpoint() (restore func()) {
	w.T.Helper()
	saved, err := os.MkdirTemp(w.Dir, "checkpoint-")
	w.Must(err)
	w.Exec("cp", "-a", w.Home+"/.", saved).OK()
	return func() {
		entries, err := os.ReadDir(w.Home)
		w.Must(err)
		for _, entry := range entries {
			w.Must(os.RemoveAll(w.InHome(entry.Name())))
		}
		w.Exec("cp", "-a", saved+"/.", w.Home).OK()
	}
}
