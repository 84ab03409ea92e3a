package progress

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/text/width"
)

const (
	barCells = 24
	// labelCells lines the bars up, and keeps them still while the figures change.
	labelCells   = 28
	figuresCells = len("999 MB of 999 MB")
	barSteps     = 1000
)

// line shows the task in at most so many cells. The bar is the first thing to go.
func (t *Task) line(cells int) string {
	figures := t.figures()
	if total := t.total.Load(); total > 0 {
		bar := t.renderBar(float64(t.done.Load()) / float64(total))
		if room := cells - len(bar) - figuresCells - 2; room >= labelCells {
			label, used := clip(t.label, room)
			return label + strings.Repeat(" ", max(labelCells-used, 0)+1) + bar + " " + figures
		}
	}
	label, _ := clip(t.label, cells-len(figures)-1)
	line, _ := clip(strings.TrimSpace(label+" "+figures), cells)
	return line
}

func (t *Task) figures() string {
	switch done, total := t.done.Load(), t.total.Load(); {
	case total > 0:
		return Bytes(min(done, total)) + " of " + Bytes(total)
	case done > 0:
		return Bytes(done)
	default:
		return time.Since(t.started).Truncate(time.Second).String()
	}
}

func (t *Task) renderBar(fraction float64) string {
	if t.bar == nil {
		t.bar = progressbar.NewOptions(barSteps,
			progressbar.OptionSetWriter(io.Discard),
			progressbar.OptionSetWidth(barCells),
			progressbar.OptionSetTheme(progressbar.ThemeASCII),
			progressbar.OptionSetPredictTime(false),
			progressbar.OptionSetElapsedTime(false))
	}
	// Neither can fail: the value is in range and the writer takes everything.
	// A bar that was full once would never draw again, so it stops a step short.
	_ = t.bar.Set(int(min(max(fraction*barSteps, 0), barSteps-1)))
	_ = t.bar.RenderBlank()
	return fmt.Sprintf("%*s", barCells+len("100% []"), strings.Trim(t.bar.String(), "\r "))
}

// clip cuts text to fit so many cells of a terminal, and says how many it takes.
func clip(text string, cells int) (clipped string, used int) {
	for i, r := range text {
		next := used + 1
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			next++
		}
		if next > cells {
			return text[:i], used
		}
		used = next
	}
	return text, used
}
