// Package optrocm shows a toolchain at /opt/rocm in a private mount namespace,
// without root. A Go program has threads from its start, and so cannot enter a
// new user namespace: it restarts itself in one, mounts, and runs the command.
package optrocm

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"syscall"

	"rocmup/internal/fault"

	"golang.org/x/sys/unix"
)

// insideVariable holds the id of the process that Restart was called in.
const insideVariable = "ROCMUP_OPT_ROCM_PARENT"

// IsInside reports whether Restart started this process.
func IsInside(getenv func(string) string) bool {
	return getenv(insideVariable) == strconv.Itoa(os.Getppid())
}

// Restart runs this program again in new namespaces, passes signals on to it,
// and returns its exit status as a shell would.
func Restart(environ []string) (status int, err error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	signals := make(chan os.Signal, 8)
	for _, s := range []os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2} {
		if !signal.Ignored(s) {
			signal.Notify(signals, s)
		}
	}
	defer signal.Stop(signals)
	// The signal on a parent's death comes when the thread that forked ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var child *exec.Cmd
	for _, attributes := range attempts() {
		attributes.Pdeathsig = unix.SIGKILL
		child = &exec.Cmd{Path: self, Args: os.Args, SysProcAttr: attributes, Stdin: os.Stdin, Stdout: os.Stdout,
			Stderr: os.Stderr}
		child.Env = append(slices.Clone(environ), insideVariable+"="+strconv.Itoa(os.Getpid()))
		if err = child.Start(); err == nil {
			break
		}
	}
	if err != nil {
		return 0, forbidden(errors.Unwrap(err))
	}
	go func() {
		for s := range signals {
			if !cameFromKeyboard(s) {
				_ = child.Process.Signal(s) // It may just have ended.
			}
		}
	}()
	if err := child.Wait(); child.ProcessState == nil {
		return 0, err
	}
	ended := child.ProcessState.Sys().(syscall.WaitStatus)
	if ended.Signaled() {
		return 128 + int(ended.Signal()), nil
	}
	return ended.ExitStatus(), nil
}

// attempts lists the ways to a mount namespace. Root does without a user
// namespace where it can, and so keeps its rights over other users' files.
func attempts() []*syscall.SysProcAttr {
	unprivileged := &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}},
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN},
	}
	if os.Geteuid() == 0 {
		return []*syscall.SysProcAttr{{Cloneflags: unix.CLONE_NEWNS}, unprivileged}
	}
	return []*syscall.SysProcAttr{unprivileged}
}

// cameFromKeyboard reports whether the terminal has sent the child this signal too.
func cameFromKeyboard(s os.Signal) bool {
	if s != unix.SIGINT && s != unix.SIGQUIT {
		return false
	}
	return slices.ContainsFunc([]int{unix.Stdin, unix.Stdout, unix.Stderr}, func(fd int) bool {
		foreground, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP)
		return err == nil && foreground == unix.Getpgrp()
	})
}

func forbidden(cause error) error {
	return fault.Errorf("cannot show the toolchain at %s: the kernel forbids this user a private mount namespace (%w)",
		target, cause).
		Next("an administrator can allow user namespaces: see the sysctls user.max_user_namespaces, kernel.unprivileged_userns_clone").
		Next("and kernel.apparmor_restrict_unprivileged_userns, or a container's seccomp profile")
}
