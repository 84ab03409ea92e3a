package testkit

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Etc makes the world's rocmup see only the given files in /etc, so that it takes the machine for another distro.
// The libraries, including glibc, stay this machine's.
func Etc(files map[string]string) Option {
	return func(w *World) {
		w.T.Helper()
		for name, content := range files {
			w.Write(filepath.Join("guest/etc", name), content)
		}
		w.With(Mounted("/etc", filepath.Join(w.Dir, "guest/etc")))
	}
}

// Mounted makes the world's rocmup see dir at mountPoint, such as a fake machine's /sys. Shims and other programs
// still see the real directory.
func Mounted(mountPoint, dir string) Option {
	return func(w *World) {
		w.T.Helper()
		NeedTools(w.T, "unshare")
		w.mounts += fmt.Sprintf("mount --bind %q %q; ", dir, mountPoint)
		bin := filepath.Dir(w.Write("guest/bin/rocmup", fmt.Sprintf(
			"#!/bin/sh\nexec unshare --map-root-user --mount sh -ec '%sexec \"$0\" \"$@\"' %q \"$@\"\n",
			w.mounts, filepath.Join(Binaries(w.T), "rocmup"))))
		w.Env["PATH"], w.Bin = strings.Replace(w.Env["PATH"], w.Bin, bin, 1), bin
	}
}

// Sysroot makes a directory for --sysroot: a machine with the usual libraries and tools, but no GPU, no
// libtinfo.so.5 and no package sources.
func (w *World) Sysroot(osRelease, glibc string) string {
	w.T.Helper()
	root, err := os.MkdirTemp(w.Dir, "machine-")
	w.Must(err)
	w.Write(filepath.Join(root, "etc/os-release"), osRelease+"\n")
	w.Exec("sh", "-ec", `cd "$0"; mkdir -p usr/lib64 usr/bin usr/include/c++/11 sys/bus/pci/devices
		cp /usr/lib/x86_64-linux-gnu/libOpenCL.so.1 usr/lib64/libc-$1.so
		for name in c.so.6 stdc++.so.6 gcc_s.so.1 numa.so.1 elf.so.1 pci.so.3 drm.so.2 drm_amdgpu.so.1 z.so.1 \
			tinfo.so.6 udev.so.1 atomic.so.1 xml2.so.2 OpenCL.so.1
		do ln -s libc-$1.so usr/lib64/lib$name; done
		mkdir -p usr/lib/python3/dist-packages/yaml; touch usr/lib/python3/dist-packages/yaml/__init__.py
		touch usr/include/stdio.h usr/include/c++/11/cmath
		cd usr/bin; touch gcc perl python3 file lsmod lspci`, root, glibc).OK()
	return root
}

// AddGPU puts an AMD card with a PCI device id, such as 0x744c, into a Sysroot.
func (w *World) AddGPU(sysroot, device string) {
	w.T.Helper()
	for name, value := range map[string]string{"vendor": "0x1002", "device": device, "class": "0x030000"} {
		w.Write(filepath.Join(sysroot, "sys/bus/pci/devices/0000:03:00.0", name), value+"\n")
	}
}

// LinkableTree writes a minimal ROCm 6.1.2 to ~/build, for `rocmup link`, and returns that directory.
func (w *World) LinkableTree() string {
	w.T.Helper()
	w.Write("build/.info/version", "6.1.2-1\n")
	w.Write("build/bin/rocminfo", "#!/bin/sh\necho 6.1.2\n")
	return filepath.Join(w.Dir, "build")
}
