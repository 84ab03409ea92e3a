// Package progress shows the progress of long steps: bars on a terminal, a
// plain line now and then anywhere else.
package progress

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"rocmup/internal/fault"
	"rocmup/internal/plain"
)

const (
	redrawEvery = 100 * time.Millisecond
	// A log gets no line for a short step. For a long one it gets enough lines to show that rocmup has not hung.
	firstLineAfter = 2 * time.Second
	lineEvery      = 10 * time.Second
	maxBars        = 4
)

// Reporter is one display for any number of goroutines. A nil Reporter is silent.
type Reporter struct {
	out io.Writer
	// columns is nil where no bars are drawn.
	columns func() int

	mu    sync.Mutex
	tasks []*Task
	// drawn counts the lines of bars above the cursor.
	drawn   int
	ticking bool
}

// New returns a Reporter that draws bars if w is a terminal and the user has not asked for plain output.
func New(w io.Writer, getenv func(string) string) *Reporter {
	r := &Reporter{out: w}
	file, ok := w.(*os.File)
	if ok && term.IsTerminal(int(file.Fd())) && getenv("NO_COLOR") == "" && getenv("TERM") != "dumb" {
		r.columns = func() int {
			if columns, _, err := term.GetSize(int(file.Fd())); err == nil && columns > 0 {
				return columns
			}
			return 80
		}
	}
	return r
}

// Say prints a line that stays, above the bars.
func (r *Reporter) Say(format string, args ...any) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.draw(plain.Text(fault.Sprintf(format, args...)) + "\n")
}

// Start shows a task until its Done is called. A total of 0 means unknown.
func (r *Reporter) Start(label string, totalBytes int64) *Task {
	if r == nil {
		return nil
	}
	now := time.Now()
	task := &Task{
		reporter: r,
		label:    strings.Join(strings.Fields(plain.Text(label)), " "),
		started:  now,
		nextLine: now.Add(firstLineAfter),
	}
	task.total.Store(totalBytes)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tasks = append(r.tasks, task)
	r.draw("")
	if !r.ticking {
		r.ticking = true
		go func() {
			for r.tick() {
				time.Sleep(redrawEvery)
			}
		}()
	}
	return task
}

// tick brings the display up to date, and reports whether anything is left on it.
func (r *Reporter) tick() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	var lines string
	for _, task := range r.tasks {
		if now := time.Now(); r.columns == nil && !now.Before(task.nextLine) {
			task.nextLine = now.Add(lineEvery)
			lines += task.label + ": " + task.figures() + "\n"
		}
	}
	r.draw(lines)
	r.ticking = len(r.tasks) > 0
	return r.ticking
}

// draw replaces the bars with text and new bars, in one write so that nothing flickers.
func (r *Reporter) draw(text string) {
	if r.drawn > 0 {
		text = fmt.Sprintf("\r\x1b[%dA\x1b[J", r.drawn) + text
	}
	if r.columns != nil {
		r.drawn = min(len(r.tasks), maxBars)
		for _, task := range r.tasks[:r.drawn] {
			// A line that reached the last column would wrap, and could not be erased.
			text += task.line(r.columns()-1) + "\n"
		}
	}
	if text != "" {
		fmt.Fprint(r.out, text)
	}
}

// Task is one step. A nil Task does nothing.
type Task struct {
	reporter          *Reporter
	label             string
	started, nextLine time.Time
	done, total       atomic.Int64
	bar               *progressbar.ProgressBar
}

// Add counts bytes as done. A negative number takes them back.
func (t *Task) Add(bytes int64) {
	if t != nil {
		t.done.Add(bytes)
	}
}

// Grow adds to the total, for a size that was unknown at the start.
func (t *Task) Grow(bytes int64) {
	if t != nil {
		t.total.Add(bytes)
	}
}

// Done takes the task off the display. Further calls do nothing.
func (t *Task) Done() {
	if t == nil {
		return
	}
	r := t.reporter
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tasks = slices.DeleteFunc(r.tasks, func(other *Task) bool { return other == t })
	r.draw("")
}

// Bytes spells a size in decimal units, as apt does: "88 MB".
func Bytes(n int64) string { return humanize.Bytes(uint64(max(n, 0))) }
