package tracer

import (
	"encoding/binary"
	"errors"
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"
)

// filter is a seccomp program that stops the program only at calls that decode may want. An install makes about
// twenty other calls for each of those, and to stop at them all would cost more than the install itself.
func filter() []unix.SockFilter {
	const numberOffset, argumentsOffset = 0, 16 // in struct seccomp_data
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	answer := func(action uint32) unix.SockFilter { return unix.SockFilter{Code: unix.BPF_RET, K: action} }
	unless := func(test uint16, value uint32, skip int) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | test, K: value, Jf: uint8(skip)}
	}
	stop, run := answer(unix.SECCOMP_RET_TRACE), answer(unix.SECCOMP_RET_ALLOW)

	// The tracer waits for one process group, so a child that asks for another is told that it has one.
	rules := map[uint64][]unix.SockFilter{unix.SYS_SETPGID: {answer(unix.SECCOMP_RET_ERRNO)}}
	for number := range shapes {
		rules[number] = []unix.SockFilter{stop}
	}
	rules[unix.SYS_OPENAT] = []unix.SockFilter{load(argumentsOffset + 2*8), unless(unix.BPF_JSET, creates, 1), stop, run}
	rules[unix.SYS_FCNTL] = []unix.SockFilter{load(argumentsOffset + 8), unless(unix.BPF_JGE, unix.F_SETLK, 1), stop, run}

	program := []unix.SockFilter{load(numberOffset)}
	for number, rule := range rules {
		program = append(append(program, unless(unix.BPF_JEQ, uint32(number), len(rule))), rule...)
	}
	return append(program, run)
}

// installFilter makes a program that has stopped at its start install the filter, in place of its first system call,
// which it then makes again.
func installFilter(pid int) error {
	var first unix.PtraceRegs
	if err := errors.Join(nextCallStop(pid), unix.PtraceGetRegs(pid, &first)); err != nil {
		return err
	}
	// A struct sock_fprog and the program go into the unused part of the stack.
	program := filter()
	address := (first.Rsp - 4096) &^ 15
	data, _ := binary.Append(nil, binary.NativeEndian, [2]uint64{uint64(len(program)), address + 16})
	data, _ = binary.Append(data, binary.NativeEndian, program) // Both have a fixed size, so neither fails.
	if _, err := unix.PtracePokeData(pid, uintptr(address), data); err != nil {
		return err
	}
	return errors.Join(
		replaceCall(pid, first, unix.SYS_PRCTL, unix.PR_SET_NO_NEW_PRIVS, 1, 0),
		nextCallStop(pid),
		replaceCall(pid, first, unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, address))
}

// replaceCall runs another call in place of the one that is about to run, and then sets the program back to repeat it.
func replaceCall(pid int, original unix.PtraceRegs, number, a, b, c uint64) error {
	call := original
	call.Orig_rax, call.Rdi, call.Rsi, call.Rdx, call.R10, call.R8 = number, a, b, c, 0, 0
	if err := errors.Join(unix.PtraceSetRegs(pid, &call), nextCallStop(pid), unix.PtraceGetRegs(pid, &call)); err != nil {
		return err
	}
	if call.Rax != 0 {
		return fmt.Errorf("system call %d: %w", number, syscall.Errno(-call.Rax))
	}
	const syscallInstructionSize = 2
	original.Rip, original.Rax = original.Rip-syscallInstructionSize, original.Orig_rax
	return unix.PtraceSetRegs(pid, &original)
}

// nextCallStop runs the program until it enters or leaves a system call.
func nextCallStop(pid int) error {
	if err := unix.PtraceSyscall(pid, 0); err != nil {
		return err
	}
	_, status, err := wait(pid)
	if err == nil && status.StopSignal() != callStop {
		return fmt.Errorf("unexpected status %#x", status)
	}
	return err
}
