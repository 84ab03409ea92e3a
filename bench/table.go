package main

import (
	"fmt"
	"io"
	"slices"
	"time"

	"rocmup/internal/progress"
)

// row is one line of the table.
type row struct {
	what, ours, against, theirs, result, reach string
	met                                        bool
}

// figure is a time or a number of bytes.
type figure interface {
	~int64
	fmt.Stringer
}

type elapsed time.Duration

func (e elapsed) String() string {
	if d := time.Duration(e); d < time.Second {
		return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%.2f s", time.Duration(e).Seconds())
}

type size int64

func (s size) String() string { return progress.Bytes(int64(s)) }

func median[F figure](samples []F) F {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// ratio is a row that compares two figures. With a reach of zero it has no target.
func ratio[F figure](what string, ours F, against string, theirs F, reach float64) row {
	result := float64(ours) / float64(theirs)
	r := row{what: what, ours: ours.String(), against: against, theirs: theirs.String(), result: fmt.Sprintf("%.3g", result)}
	if reach > 0 {
		r.reach, r.met = fmt.Sprintf("at most %g", reach), theirs > 0 && result <= reach
	}
	return r
}

// bounded is a row that holds a figure to a limit.
func bounded[F figure](what string, ours, limit F) row {
	return row{what: what, ours: ours.String(), reach: "under " + limit.String(), met: ours < limit}
}

func printTable(w io.Writer, rows []row) {
	fmt.Fprintln(w, "| What | rocmup | Against | Its figure | Ratio | Target | Met |\n|---|--:|---|--:|--:|---|---|")
	for _, r := range rows {
		met := "**no**"
		if r.met {
			met = "yes"
		} else if r.reach == "" {
			met = ""
		}
		fmt.Fprintf(w, "| %s | %s | %s | %s | %s | %s | %s |\n", r.what, r.ours, r.against, r.theirs, r.result, r.reach,
			met)
	}
}
