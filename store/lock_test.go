package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestWaitingNamesTheHolderAndCanBeCancelled(t *testing.T) {
	f := newFixture(t)
	first := &Change{store: f.Store, ctx: t.Context(), description: "install 6.4"}
	must(t, first.LockTrees())
	ctx, cancel := context.WithCancel(t.Context())
	f.options.Say = func(format string, args ...any) {
		f.say(format, args...)
		cancel()
	}
	if _, err := f.Change(ctx, "install 6.2", (*Change).LockTrees); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	if want := fmt.Sprintf("waiting for rocmup install 6.4 (process %d on ",
		os.Getpid()); !strings.Contains(f.messages(), want) {
		t.Errorf("said %q, want %q", f.messages(), want)
	}
	first.close()
	f.install("a")
}

func deadHolder(t *testing.T, host string) string {
	ended := exec.Command("true")
	must(t, ended.Run())
	return string(holder{Host: host, PID: ended.Process.Pid}.encode())
}

func TestOnlyOneTakesOverAnAbandonedMarker(t *testing.T) {
	marker, dead := filepath.Join(t.TempDir(), "marker"), deadHolder(t, "here")
	// The last process died while it cleared the marker of the one before.
	must(t, os.Symlink(dead, marker+markerSuffix))
	for range 200 {
		must(t, os.Symlink(dead, marker))
		var winners atomic.Int32
		var group sync.WaitGroup
		for range 8 {
			group.Go(func() {
				l := lock{self: holder{Host: "here", PID: os.Getpid()}}
				for deadline := time.Now().Add(time.Minute); winners.Load() == 0 && time.Now().Before(deadline); {
					if taken, _ := l.tryMarker(marker); taken {
						winners.Add(1)
					}
				}
			})
		}
		group.Wait()
		if winners.Load() != 1 {
			t.Fatalf("%d took the lock", winners.Load())
		}
		must(t, os.Remove(marker))
	}
}

func TestMarkerOfAnotherHostIsRespected(t *testing.T) {
	marker := filepath.Join(t.TempDir(), "marker")
	must(t, os.Symlink(deadHolder(t, "there"), marker))
	l := lock{self: holder{Host: "here", PID: os.Getpid()}}
	if taken, err := l.tryMarker(marker); taken || err != nil {
		t.Errorf("got %v, %v", taken, err)
	}
}
