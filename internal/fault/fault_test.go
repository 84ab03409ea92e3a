package fault

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"
)

func TestStepsStayLastThroughWrappingAndJoining(t *testing.T) {
	inner := Errorf("cannot open %q: %w", "a", fs.ErrNotExist).Next("run: touch %s", "a")
	err := errors.Join(Errorf("cannot start (%w)", inner).Next("or give up"), fmt.Errorf("again: %w", inner))
	const want = "cannot start (cannot open \"a\": file does not exist)\nagain: cannot open \"a\": file does not exist\n" +
		"\trun: touch a\n\tor give up"
	if got := Text(err); got != want || !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %q, want %q and the cause", got, want)
	}
}
