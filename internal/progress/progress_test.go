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

func TestMessagesGoAboveTheBars(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		r := &Reporter{out: &out, columns: func() int { return 20 }}
		first, second := r.Start("a", 0), r.Start("b", 0)
		synctest.Wait()
		out.Reset()
		r.Say("hello")
		first.Done()
		second.Done()
		time.Sleep(time.Second)
		if want := "\r\x1b[2A\x1b[Jhello\na 0s\nb 0s\n" + "\r\x1b[2A\x1b[Jb 0s\n" + "\r\x1b[1A\x1b[J"; out.String() != want {
			t.Errorf("got %q, want %q", out.String(), want)
		}
	})
}

func TestLineFitsEveryWidth(t *testing.T) {
	for _, label := range []string{"x", strings.Repeat("long ", 40), strings.Repeat("漢", 60)} {
		task := &Task{label: label}
		task.Grow(999e6)
		for _, done := range []int64{0, 500e6, 499e6, 5e9} {
			task.Add(done)
			for cells := range 130 {
				line := task.line(cells)
				if _, used := clip(line, 1000); used > cells || strings.ContainsAny(line, "\r\n\x1b") {
					t.Fatalf("%q does not fit %d cells", line, cells)
				}
			}
		}
	}
}

func TestBarFollowsTheTaskBothWays(t *testing.T) {
	task := &Task{label: "downloading"}
	task.Grow(100e6)
	task.Add(100e6)
	task.line(79)
	task.Add(-50e6)
	if got, want := task.line(79), "downloading                   50% [===========>............] 50 MB of 100 MB"; got != want {
		t.Errorf("got  %q\nwant %q", got, want)
	}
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
