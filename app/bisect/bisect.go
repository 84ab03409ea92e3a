// Package bisect finds where a run of good things turns bad.
package bisect

import (
	"errors"
	"slices"
)

// Verdict is what a test says of one step.
type Verdict int

// The verdicts.
const (
	Good Verdict = iota + 1
	Bad
	Skip
)

// The ends were not as the caller said.
var (
	ErrFirstNotGood = errors.New("the first step is not good")
	ErrLastNotBad   = errors.New("the last step is not bad")
)

// Result holds the neighbouring good and bad steps. All between them were skipped.
type Result struct{ LastGood, FirstBad int }

// Search takes steps 0 to count-1, of which the first is good and the last bad.
// It tests an end only if that end is part of the answer: a test that always
// fails, or always passes, would else blame an innocent step.
func Search(count int, test func(step int) (Verdict, error)) (Result, error) {
	result := Result{LastGood: 0, FirstBad: count - 1}
	var open []int
	for step := 1; step < count-1; step++ {
		open = append(open, step)
	}
	for len(open) > 0 {
		middle := len(open) / 2
		verdict, err := test(open[middle])
		switch {
		case err != nil:
			return result, err
		case verdict == Good:
			result.LastGood, open = open[middle], open[middle+1:]
		case verdict == Bad:
			result.FirstBad, open = open[middle], open[:middle]
		default:
			open = slices.Delete(open, middle, middle+1)
		}
	}
	for _, end := range []struct {
		step, found int
		wrong       Verdict
		err         error
	}{{0, result.LastGood, Bad, ErrFirstNotGood}, {count - 1, result.FirstBad, Good, ErrLastNotBad}} {
		if end.found != end.step {
			continue
		}
		if verdict, err := test(end.step); err != nil {
			return result, err
		} else if verdict == end.wrong {
			return result, end.err
		}
	}
	return result, nil
}
