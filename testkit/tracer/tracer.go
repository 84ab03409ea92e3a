// Package tracer runs a real program and stops it at each system call that
// changes the disk, to record the call, make it fail, or kill the program
// there. The program needs no hooks. strace counts calls for each thread, and
// so cannot name "the 20th" of a Go program.
package tracer

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// Verdict is what happens to a call. The zero value lets it run.
type Verdict struct {
	// Kill ends the program with SIGKILL before the call runs.
	Kill bool
	// Fail is the error that the call returns.
	Fail syscall.Errno
}

// Trace is what a program did.
type Trace struct {
	// Calls are all that were judged, in order.
	Calls []Call
	// Failed are those of them that were made to fail.
	Failed []Call
	// Output is stdout and stderr together.
	Output string
	// Status is -1 after a signal.
	Status int
}

// Run runs command to its end, and asks judge about each call. The calls of the
// program's children are not judged.
func Run(command *exec.Cmd, judge func(Call) Verdict) (Trace, error) {
	output, err := os.CreateTemp("", "rocmup-trace-")
	if err != nil {
		return Trace{}, err
	}
	defer os.Remove(output.Name())
	defer output.Close()
	command.Stdout, command.Stderr = output, output
	if command.SysProcAttr == nil {
		command.SysProcAttr = &syscall.SysProcAttr{}
	}
	// Waiting for a separate process group leaves other tests' children alone.
	command.SysProcAttr.Ptrace, command.SysProcAttr.Setpgid = true, true

	// Only the thread that started a program may trace it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := command.Start(); err != nil {
		return Trace{}, err
	}
	defer command.Process.Release() //nolint:errcheck // It only closes a descriptor.
	s := session{pid: command.Process.Pid, judge: judge, failing: map[int]syscall.Errno{}}
	if err := s.follow(); err != nil {
		_ = command.Process.Kill() // It may have ended already.
		return Trace{}, fmt.Errorf("cannot trace %s: %w", command, err)
	}
	text, err := io.ReadAll(io.NewSectionReader(output, 0, 1<<30))
	s.trace.Output = string(text)
	return s.trace, err
}

type session struct {
	pid    int
	judge  func(Call) Verdict
	trace  Trace
	killed bool
	// failing holds the error for each thread that is in a close which must fail.
	failing map[int]syscall.Errno
}

// callStop is the signal of a stop on entering or leaving a system call.
const callStop = unix.SIGTRAP | 0x80

func wait(pid int) (thread int, status unix.WaitStatus, err error) {
	for {
		if thread, err = unix.Wait4(pid, &status, unix.WALL, nil); !errors.Is(err, unix.EINTR) {
			return thread, status, err
		}
	}
}

func (s *session) start() error {
	// Children inherit the filter, and their calls would fail if nobody traced them.
	const options = unix.PTRACE_O_TRACESECCOMP | unix.PTRACE_O_TRACESYSGOOD | unix.PTRACE_O_TRACEEXEC |
		unix.PTRACE_O_TRACECLONE | unix.PTRACE_O_TRACEFORK | unix.PTRACE_O_TRACEVFORK | unix.PTRACE_O_EXITKILL
	if _, _, err := wait(s.pid); err != nil {
		return err
	}
	return errors.Join(unix.PtraceSetOptions(s.pid, options), installFilter(s.pid), unix.PtraceCont(s.pid, 0))
}

func (s *session) follow() error {
	if err := s.start(); err != nil {
		return err
	}
	for {
		thread, status, err := wait(-s.pid)
		switch {
		case errors.Is(err, unix.ECHILD):
			return nil
		case err != nil:
			return err
		case status.Stopped():
			s.atStop(thread, status)
		case thread == s.pid:
			s.trace.Status = status.ExitStatus()
		}
	}
}

// atStop deals with a stopped thread and resumes it. The ptrace requests fail only for a thread that is dying.
func (s *session) atStop(thread int, status unix.WaitStatus) {
	var deliver syscall.Signal
	switch signal := status.StopSignal(); {
	case status.TrapCause() == unix.PTRACE_EVENT_SECCOMP:
		s.beforeCall(thread)
	case signal == callStop:
		var registers unix.PtraceRegs
		_ = unix.PtraceGetRegs(thread, &registers)
		registers.Rax = -uint64(s.failing[thread])
		_ = unix.PtraceSetRegs(thread, &registers)
		delete(s.failing, thread)
	case signal != unix.SIGTRAP && signal != unix.SIGSTOP:
		// Tracing itself raises those two, for a new thread or program.
		deliver = signal
	}
	if _, fails := s.failing[thread]; fails {
		_ = unix.PtraceSyscall(thread, 0)
	} else {
		_ = unix.PtraceCont(thread, int(deliver))
	}
}

func (s *session) beforeCall(thread int) {
	var registers unix.PtraceRegs
	_, notOurs := os.Stat(fmt.Sprintf("/proc/%d/task/%d", s.pid, thread))
	if s.killed || notOurs != nil || unix.PtraceGetRegs(thread, &registers) != nil {
		return
	}
	call, changesDisk := decode(thread, &registers)
	if !changesDisk {
		return
	}
	s.trace.Calls = append(s.trace.Calls, call)
	switch verdict := s.judge(call); {
	case verdict.Kill:
		s.killed = unix.Kill(s.pid, unix.SIGKILL) == nil
	case verdict.Fail != 0:
		s.trace.Failed = append(s.trace.Failed, call)
		// A close that fails has still closed. Any other call is skipped.
		if call.Kind == Close {
			s.failing[thread] = verdict.Fail
		} else {
			registers.Orig_rax, registers.Rax = ^uint64(0), -uint64(verdict.Fail)
			_ = unix.PtraceSetRegs(thread, &registers)
		}
	}
}
