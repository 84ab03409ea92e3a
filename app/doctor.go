package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"rocmup/doctor"
	"rocmup/internal/fault"
)

// DoctorOptions say what the doctor is to examine.
type DoctorOptions struct {
	// Version names a toolchain or a release. Without one, what applies in the working directory is examined.
	Version string
	// Binary, Python and Explain are paths. Explain may be "-" for the session's input.
	Binary, Python, Explain string
	// Record is a file to which the machine is written.
	Record string
	PID    int
	// ProbeTimeout limits each probe. With zero, none is run.
	ProbeTimeout time.Duration
}

// DoctorRequest reads all that the options name, and writes the recording if they ask for one.
func (s *Session) DoctorRequest(ctx context.Context, options DoctorOptions) (request doctor.Request, err error) {
	request = doctor.Request{
		Binary: options.Binary, Python: options.Python, ProbeTimeout: options.ProbeTimeout, Say: s.Say,
	}
	if request.Machine, err = s.Machine(); err != nil {
		return request, err
	}
	settings, known, err := s.Settings()
	if err != nil {
		return request, err
	}
	request.Manifest, request.OwnLibraryPath = known, !settings.LibraryPath
	if request.Installed, err = s.Installed(); err != nil {
		return request, err
	}
	if err := request.Choose(options.Version, s.Dir, s.Getenv); err != nil {
		return request, err
	}
	if options.PID != 0 {
		process, err := request.Machine.Running(options.PID)
		if err != nil {
			return request, err
		}
		request.Process = &process
	}
	if options.Explain != "" {
		if request.Explain, err = s.readErrorText(ctx, options.Explain); err != nil {
			return request, err
		}
	}
	if options.Record != "" {
		err = s.record(ctx, request, options.Record)
	}
	return request, err
}

// maxErrorText keeps a program that prints without end from filling the memory.
const maxErrorText = 512 << 20

func (s *Session) readErrorText(ctx context.Context, path string) (string, error) {
	const advice = "run: PROGRAM 2>&1 | rocmup doctor --explain -"
	var text strings.Builder
	input := s.Stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return "", fault.Errorf("cannot read the text to explain: %w", err).Next(advice)
		}
		defer file.Close()
		input = file
		if info, err := file.Stat(); err == nil {
			text.Grow(int(min(info.Size(), maxErrorText)))
		}
	}
	for ctx.Err() == nil && text.Len() <= maxErrorText {
		_, err := io.CopyN(&text, input, 1<<20)
		switch {
		case errors.Is(err, io.EOF) && strings.TrimSpace(text.String()) == "":
			return "", fault.Errorf("the text to explain is empty; errors are usually on stderr").Next(advice)
		case errors.Is(err, io.EOF):
			return text.String(), nil
		case err != nil:
			return "", fmt.Errorf("cannot read the text to explain: %w", err)
		}
	}
	return "", cmp.Or[error](ctx.Err(),
		fault.Errorf("the text to explain is longer than %d MiB", maxErrorText>>20).
			Next("give it the end: tail -c 100M FILE"))
}

func (s *Session) record(ctx context.Context, request doctor.Request, path string) error {
	recording, err := doctor.Record(ctx, request)
	if err != nil {
		return err
	}
	if err := os.WriteFile(path, recording, 0o644); err != nil {
		return fmt.Errorf("cannot write the recording: %w", err)
	}
	s.Say("Recorded the machine in %s. Read it before you share it.", path)
	return nil
}
