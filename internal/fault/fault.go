// Package fault gives an error its next steps. They are a field, so they stay last however the error is wrapped.
package fault

import (
	"fmt"
	"slices"
	"strings"
)

// Error is a cause, and what the user can do about it. Its Error method gives only the cause; Text gives both.
type Error struct {
	Cause error
	Steps []string
}

// Errorf is fmt.Errorf for an error that gets a next step.
func Errorf(format string, args ...any) *Error { return Wrap(fmt.Errorf(format, args...)) }

// Wrap prepares an error for a next step.
func Wrap(cause error) *Error { return &Error{Cause: cause} }

// Next returns the error with one more step.
func (e *Error) Next(format string, args ...any) *Error {
	return e.Then(fmt.Sprintf(format, args...))
}

// Then is Next for steps that are already written.
func (e *Error) Then(steps ...string) *Error { return &Error{e.Cause, slices.Concat(e.Steps, steps)} }

func (e *Error) Error() string { return e.Cause.Error() }

func (e *Error) Unwrap() error { return e.Cause }

// Steps lists the next steps of an error and of those that it wraps, the innermost first and each once.
func Steps(err error) (steps []string) {
	var found []string
	switch err := err.(type) { //nolint:errorlint // This walks the chain itself.
	case *Error:
		found = append(Steps(err.Cause), err.Steps...)
	case interface{ Unwrap() error }:
		found = Steps(err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, each := range err.Unwrap() {
			found = append(found, Steps(each)...)
		}
	}
	for _, step := range found {
		if step != "" && !slices.Contains(steps, step) {
			steps = append(steps, step)
		}
	}
	return steps
}

// Text is an error as the user sees it: the cause, then each step on an indented line. It is empty for nil.
func Text(err error) string {
	if err == nil {
		return ""
	}
	return strings.Join(append([]string{err.Error()}, Steps(err)...), "\n\t")
}

// Sprintf formats a message, and ends it with the steps of the errors among its arguments.
func Sprintf(format string, args ...any) string {
	lines := []string{fmt.Sprintf(format, args...)}
	for _, argument := range args {
		if err, isError := argument.(error); isError {
			lines = append(lines, Steps(err)...)
		}
	}
	return strings.Join(lines, "\n\t")
}
