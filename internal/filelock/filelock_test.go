package filelock

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestOnlySharedLocksGoTogether(t *testing.T) {
	for _, modes := range [][2]Mode{{Shared, Shared}, {Shared, Exclusive}, {Exclusive, Shared}, {Exclusive, Exclusive}} {
		path := filepath.Join(t.TempDir(), "lock")
		first := open(t, path)
		if err := Try(first, modes[0]); err != nil {
			t.Fatal(err)
		}
		second := open(t, path)
		if err := Try(second, modes[1]); errors.Is(err, ErrBusy) == (modes == [2]Mode{Shared, Shared}) {
			t.Errorf("modes %v: got %v", modes, err)
		}
		first.Close()
		second.Close()
		if locked, err := IsLocked(path); locked || err != nil {
			t.Errorf("modes %v: after closing, got %v, %v", modes, locked, err)
		}
	}
}

func open(t *testing.T, path string) *os.File {
	t.Helper()
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	return file
}
