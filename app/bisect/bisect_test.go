package bisect

import (
	"errors"
	"math/bits"
	"testing"

	"pgregory.net/rapid"
)

func TestSearchFindsTheTurn(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count := rapid.IntRange(2, 100).Draw(t, "count")
		turn := rapid.IntRange(1, count-1).Draw(t, "turn")
		skipped := rapid.MapOf(rapid.IntRange(1, count), rapid.Just(true)).Draw(t, "skipped")
		delete(skipped, count-1)
		tested := map[int]bool{}
		got, err := Search(count, func(step int) (Verdict, error) {
			if tested[step] {
				t.Fatalf("step %d was tested twice", step)
			}
			tested[step] = true
			switch {
			case skipped[step]:
				return Skip, nil
			case step < turn:
				return Good, nil
			}
			return Bad, nil
		})
		want := Result{LastGood: turn - 1, FirstBad: turn}
		for skipped[want.LastGood] {
			want.LastGood--
		}
		for skipped[want.FirstBad] {
			want.FirstBad++
		}
		if err != nil || got != want {
			t.Fatalf("got %v, %v; want %v", got, err, want)
		}
		if most := bits.Len(uint(count)) + len(skipped) + 2; len(tested) > most {
			t.Fatalf("%d tests, want at most %d", len(tested), most)
		}
	})
}

func TestSearchNoticesWrongEnds(t *testing.T) {
	for verdict, want := range map[Verdict]error{Bad: ErrFirstNotGood, Good: ErrLastNotBad} {
		if _, err := Search(9, func(int) (Verdict, error) { return verdict, nil }); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}
