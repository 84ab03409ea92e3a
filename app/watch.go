package app

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"syscall"
	"time"

	"rocmup/doctor"
	"rocmup/doctor/finding"
	"rocmup/doctor/watch"
	"rocmup/internal/environ"
	"rocmup/internal/fault"
	"rocmup/internal/plain"
	"rocmup/machine/trace"
	"rocmup/manifest"
	"rocmup/rocm"
	"rocmup/shims"
)

// WatchOptions say which command the doctor is to watch, and what it may do about it.
type WatchOptions struct {
	DoctorOptions
	Command []string
	// Stdout takes the command's own.
	Stdout io.Writer
	// TimeLimit, if not zero, ends each run.
	TimeLimit time.Duration
	// Try allows further runs, and Fix changes to the home.
	Try, Fix bool
}

// Watched is the report on a command's first run, and what was done about it.
type Watched struct {
	watch.Report
	Tried *Tried `json:"tried,omitempty"`
	// Fixed holds the findings whose fixes were applied.
	Fixed []doctor.Finding `json:"fixed"`
}

// IsBad reports whether the command is still known not to work.
func (w Watched) IsBad() bool { return w.Report.IsBad() && (w.Tried == nil || !w.Tried.Kept) }

// Watch runs a command under a toolchain, and finds out why it does not use the GPU. When ctx ends, the command is
// stopped and still gets its report. So does one for which a fix then fails.
func (s *Session) Watch(ctx context.Context, options WatchOptions) (result Watched, err error) {
	request, err := s.DoctorRequest(ctx, options.DoctorOptions)
	if err != nil {
		return result, err
	}
	choice := shims.Choice{}
	if options.Version == "" {
		choice, err = s.Selected()
	} else {
		choice.Toolchain, err = s.Find(options.Version)
	}
	if err != nil {
		return result, err
	}
	setup := watch.Setup{
		Toolchain: choice.Toolchain, Shell: environ.Parse(s.Environ),
		Own: environ.Parse(request.Installed.Environ(s.Environ, rocm.Toolchain{Name: rocm.System})),
	}
	w := watcher{s, options, request, setup}
	input, started := rememberInput(s.Stdin), time.Now()
	var interrupted bool
	result.Report, interrupted, err = w.run(ctx, setup,
		trace.Command{Stdin: s.Stdin, Stdout: options.Stdout, Stderr: s.Stderr, TimeLimit: options.TimeLimit})
	switch {
	case err != nil:
	case options.Try && interrupted:
		result.Tried = &Tried{NotTried: "the command was interrupted; give a server a --timeout"}
	case options.Try:
		result.Next, result.NextSteps = "", nil
		result.Tried, err = w.try(ctx, result.Report, input, time.Since(started))
	case options.Fix && result.HasCause():
		result.Fixed, err = w.fix(context.WithoutCancel(ctx), result.Findings)
	}
	return result, err
}

// watcher runs one command for the doctor.
type watcher struct {
	*Session
	options WatchOptions
	// request is the doctor's for the shell, and setup what the command first ran with.
	request doctor.Request
	setup   watch.Setup
}

func (w watcher) run(ctx context.Context, setup watch.Setup, how trace.Command) (_ watch.Report, interrupted bool, _ error) {
	// The user's own log levels win, and so do those that the toolchain keeps.
	variables := maps.Clone(watch.Logging)
	maps.DeleteFunc(variables, func(name, _ string) bool { return slices.Contains(setup.Toolchain.Settings.Names(), name) })
	maps.Copy(variables, setup.Shell)
	command, err := w.request.Installed.Command(variables.Entries(), setup.Toolchain, w.options.Command)
	if err != nil {
		return watch.Report{}, false, err
	}
	traced, err := traceCommand(ctx, command, how, setup.Toolchain, w.request.Installed, w.request.Manifest)
	if err != nil {
		return watch.Report{}, false, err
	}
	defer traced.Close()
	request := w.request
	request.Toolchain, traced.Command = setup.Toolchain, w.options.Command
	report, err := traced.Examine(context.WithoutCancel(ctx), request)
	return report, traced.IsInterrupted(ctx), err
}

// fix applies the fix of the likely cause, and adds the other components that a program would miss next. To see whether
// that has helped would take another run.
func (w watcher) fix(ctx context.Context, findings []doctor.Finding) ([]doctor.Finding, error) {
	cause := findings[0]
	changesPython := func(action finding.Action) bool {
		_, mends := action.(finding.MendWheels)
		return mends
	}
	if len(cause.Actions) == 0 || w.options.Python == "" && slices.ContainsFunc(cause.Actions, changesPython) {
		return nil, nil
	}
	fixed, actions := []doctor.Finding{cause}, cause.Actions
	for _, f := range doctor.Errors(findings[1:]) {
		if f.MissingLibrary != "" && f.ID == "missing-component" && len(f.Actions) > 0 {
			fixed, actions = append(fixed, f), slices.Concat(actions, f.Actions)
		}
	}
	if err := w.Apply(ctx, actions); err != nil {
		return nil, err
	}
	return fixed, nil
}

func traceCommand(ctx context.Context, command shims.Command, how trace.Command, t rocm.Toolchain, in shims.Installed,
	known *manifest.Manifest,
) (watch.Trace, error) {
	how.Path, how.Args, how.Env = command.Path, command.Args, command.Env
	result, err := trace.Run(ctx, how)
	if errors.Is(err, syscall.ENOEXEC) {
		// A shell runs a script that has no #! line.
		how.Path, how.Args = "/bin/sh", slices.Concat([]string{"sh", "-c", `exec "$0" "$@"`}, command.Args)
		result, err = trace.Run(ctx, how)
	}
	if cause, failed := errors.AsType[*fs.PathError](err); failed {
		err = fault.Errorf("cannot run %q: %w", command.Path, cause.Err)
		if _, absent := os.Stat(command.Path); absent == nil && errors.Is(cause, fs.ErrNotExist) {
			err = fault.Errorf("cannot run %q: its interpreter is missing", command.Path).
				Next("to see which it names, run: file %s", plain.Command(command.Path))
		}
	}
	return watch.Trace{
		Result: result, Environ: command.Env, Toolchain: t, Installed: in.State.Toolchains, Hardware: known.Hardware,
	}, err
}

// isOthers reports whether a command that was not found is in some toolchain, and so no slip of the user's.
func isOthers(in shims.Installed, command string) bool {
	return slices.ContainsFunc(in.State.Toolchains, func(t rocm.Toolchain) bool { return t.Layout.Commands[command] != "" })
}

// Tested is how a user's test went.
type Tested struct {
	trace.End
	// Unfair, if set, says why that is no verdict on the toolchain.
	Unfair error
}

// Test runs a user's test under a toolchain, and watches whether that is what it ran on.
func (s *Session) Test(ctx context.Context, t rocm.Toolchain, argv []string, stdout io.Writer) (Tested, error) {
	in, err := s.Installed()
	if err != nil {
		return Tested{}, err
	}
	_, known, err := s.Settings()
	if err != nil {
		return Tested{}, err
	}
	command, err := in.Command(s.Environ, t, argv)
	if lacks := s.checkHasCommand(t, argv[0], command.Path); lacks != nil && (err == nil || isOthers(in, argv[0])) {
		return Tested{Unfair: lacks}, nil
	}
	if err != nil {
		return Tested{}, err
	}
	_, foreseen := s.bindLibraries(t, &command)
	traced, err := traceCommand(ctx, command, trace.Command{Stdin: s.Stdin, Stdout: stdout, Stderr: s.Stderr}, t, in, known)
	if err != nil {
		return Tested{}, err
	}
	defer traced.Close()
	if traced.IsInterrupted(ctx) {
		return Tested{}, errors.Join(errors.New("the test was interrupted"), ctx.Err())
	}
	tested := Tested{traced.End, traced.Unfair()}
	if tested.Unfair == nil && len(traced.Gaps) > 0 {
		gap := traced.Gaps[0]
		s.Say("warning: %s could not be followed to its end (%s), so it may have used another ROCm than %s",
			gap.Program, gap.Reason, t.Name)
		tested.Unfair = foreseen
	}
	return tested, nil
}
