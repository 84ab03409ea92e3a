package progress

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func noVariables(string) string { return "" }

func TestPipeHearsOnlyOfLongSteps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		r := New(&out, noVariables)
		r.Start("short", 10).Done()
		long := r.Start("long", 88e6)
		long.Add(20e6)
		time.Sleep(5 * time.Second)
		long.Add(20e6)
		time.Sleep(10 * time.Second)
		r.Say("name\x1b[2J")
		long.Done()
		time.Sleep(time.Minute)
		if want := "long: 20 MB of 88 MB\nlong: 40 MB of 88 MB\nname\\x1b[2J\n"; out.String() != want {
			t.Errorf("got %q, want %q", out.String(), want)
		}
	})
}

func TestTheBarShowsTheNewestTaskAndGivesWayToMessages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		r := &Reporter{out: &out, columns: 80}
		shows := func(want string) {
			t.Helper()
			time.Sleep(time.Second + redrawEvery/2)
			r.mu.Lock()
			defer r.mu.Unlock()
			if line := out.String()[strings.LastIndex(out.String(), "\r"):]; !strings.Contains(line, want) {
				t.Errorf("shows %q, want %q", line, want)
			}
		}
		first, second := r.Start("unpacking", 10e6), r.Start("downloading", 0)
		second.Grow(100e6)
		second.Add(100e6)
		shows("downloading  99%")
		second.Add(-50e6)
		r.Say("hello")
		shows("downloading  50%")
		second.Done()
		shows("unpacking   0%")
		first.Done()
		time.Sleep(time.Second)
		if text := out.String(); !strings.Contains(text, "\x1b[2K\rhello\n") || !strings.HasSuffix(text, "\x1b[2K\r") {
			t.Errorf("a bar was left in %q", text)
		}
	})
}

func TestNilReporterGivesNilTasks(t *testing.T) {
	var r *Reporter
	r.Say("nothing")
	task := r.Start("nothing", 1)
	task.Add(1)
	task.Grow(1)
	task.Done()
	if task != nil {
		t.Error("a silent reporter made a task")
	}
}
