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

// Run runs command to its end, and asks judge about each call. It follows the
// program's threads, but not its children.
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
	// Waiting for a group of its own leaves other tests' children alone.
	command.SysProcAttr.Ptrace, command.SysProcAttr.Setpgid = true, true

	// Only the thread that started a program may trace it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := command.Start(); err != nil {
		return Trace{}, err
	}
	defer command.Process.Release() //nolint:errcheck // It only closes a descriptor.
	s := session{pid: command.Process.Pid, judge: judge, inCall: map[int]bool{}, failing: map[int]syscall.Errno{}}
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
	// inCall and failing are by thread.
	inCall  map[int]bool
	failing map[int]syscall.Errno
}

func (s *session) follow() error {
	const callStop = unix.SIGTRAP | 0x80
	for started := false; ; {
		var status unix.WaitStatus
		thread, err := unix.Wait4(-s.pid, &status, unix.WALL, nil)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil {
			return err
		}
		if !status.Stopped() {
			if thread == s.pid {
				s.trace.Status = status.ExitStatus()
				return nil
			}
			continue
		}
		if !started {
			started = true
			if err := unix.PtraceSetOptions(thread, unix.PTRACE_O_TRACECLONE|unix.PTRACE_O_TRACEEXEC|unix.PTRACE_O_TRACESYSGOOD|unix.PTRACE_O_EXITKILL); err != nil {
				return err
			}
		}
		var deliver syscall.Signal
		switch signal := status.StopSignal(); signal {
		case callStop:
			s.atCall(thread)
		case unix.SIGTRAP, unix.SIGSTOP:
			// Tracing itself raises these, for a new thread or program.
		default:
			deliver = signal
		}
		if !s.killed {
			_ = unix.PtraceSyscall(thread, int(deliver)) // It fails only for a thread that is dying.
		}
	}
}

// atCall handles the stop before a call, and the one after it.
func (s *session) atCall(thread int) {
	var registers unix.PtraceRegs
	if s.killed || unix.PtraceGetRegs(thread, &registers) != nil {
		return
	}
	if s.inCall[thread] = !s.inCall[thread]; !s.inCall[thread] {
		if errno, fails := s.failing[thread]; fails {
			delete(s.failing, thread)
			registers.Rax = -uint64(errno)
			_ = unix.PtraceSetRegs(thread, &registers) // As above.
		}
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
		s.failing[thread] = verdict.Fail
		s.trace.Failed = append(s.trace.Failed, call)
		// A close that fails has still closed. Any other call is turned into none.
		if call.Kind != Close {
			registers.Orig_rax = ^uint64(0)
			_ = unix.PtraceSetRegs(thread, &registers) // As above.
		}
	}
}
