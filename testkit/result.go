package testkit

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

// Result is what a command did. Its checks end the test when they fail, and chain.
type Result struct {
	Stdout, Stderr string
	// Status is -1 after a signal.
	Status int

	t       testing.TB
	command string
}

func (r Result) String() string {
	return fmt.Sprintf("$ %s\nstatus %d\n--- stdout\n%s--- stderr\n%s", r.command, r.Status, r.Stdout, r.Stderr)
}

// OK checks that the command succeeded.
func (r Result) OK() Result {
	r.t.Helper()
	return r.Exits(0)
}

// Exits checks the exit status.
func (r Result) Exits(status int) Result {
	r.t.Helper()
	if r.Status != status {
		r.t.Fatalf("want status %d\n%s", status, r)
	}
	return r
}

// Prints checks that stdout holds each text.
func (r Result) Prints(texts ...string) Result {
	r.t.Helper()
	return r.holds("stdout", r.Stdout, texts)
}

// Says checks that stderr holds each text.
func (r Result) Says(texts ...string) Result {
	r.t.Helper()
	return r.holds("stderr", r.Stderr, texts)
}

// Omits checks that neither stream holds any of the texts.
func (r Result) Omits(texts ...string) Result {
	r.t.Helper()
	for _, text := range texts {
		if strings.Contains(r.Stdout+r.Stderr, text) {
			r.t.Fatalf("want no %q in the output\n%s", text, r)
		}
	}
	return r
}

// Decode reads stdout as JSON.
func (r Result) Decode(into any) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.Stdout), into); err != nil {
		r.t.Fatalf("stdout is not JSON: %v\n%s", err, r)
	}
}

func (r Result) holds(name, stream string, texts []string) Result {
	r.t.Helper()
	for _, text := range texts {
		if !strings.Contains(stream, text) {
			r.t.Fatalf("want %q on %s\n%s", text, name, r)
		}
	}
	return r
}
