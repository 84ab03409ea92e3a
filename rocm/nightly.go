package rocm

import (
	"fmt"
	"strings"
	"time"
)

// Nightly is the version that selects the newest nightly build, and the start of every nightly's name.
const Nightly = "nightly"

// Day is the date of a nightly build, as 2026-12-15. Days sort as text.
type Day string

// compactDate is how AMD writes a day.
const compactDate = "20060102"

// ParseDay reads 2026-12-15 or 20261215.
func ParseDay(text string) (Day, bool) {
	for _, layout := range []string{time.DateOnly, compactDate} {
		if date, err := time.Parse(layout, text); err == nil {
			return Day(date.Format(time.DateOnly)), true
		}
	}
	return "", false
}

// Name is the version that selects the day's build.
func (d Day) Name() string { return Nightly + "-" + string(d) }

// ParseRelease is ParseVersion that keeps the day of a nightly, as wheels and tarballs spell it (10.3.0a20261215) or as
// packages do (10.3.0~20261215-4711).
func ParseRelease(text string) (Version, error) {
	v, err := ParseVersion(text)
	if _, rest := leadingNumbers(trimPrefixes(text)); err == nil && strings.IndexAny(rest, "a~") == 0 {
		date, _, _ := strings.Cut(rest[1:], "-")
		v.Nightly, _ = ParseDay(date)
	}
	return v, err
}

// IsNightly reports whether the version is that of a nightly build.
func (v Version) IsNightly() bool { return v.Nightly != "" }

// Name is how a user asks for exactly this version: 6.4.1, nightly-2026-12-15.
func (v Version) Name() string {
	if v.IsNightly() {
		return v.Nightly.Name()
	}
	return v.String()
}

// AnyNightly selects every nightly.
func AnyNightly() Spec { return Spec{text: Nightly} }

// IsNightly reports whether the spec asks for a nightly.
func (s Spec) IsNightly() bool { return s.day != "" || s.text == Nightly }

// Day is that of the one nightly which the spec asks for, if it does.
func (s Spec) Day() Day { return s.day }

// Selects is Matches for what a user asks for: only a spec that says so selects a nightly.
func (s Spec) Selects(v Version) bool { return s.IsNightly() == v.IsNightly() && s.Matches(v) }

// parseNightly reads a spec that starts with the word.
func parseNightly(text string) (Spec, error) {
	if text == Nightly {
		return AnyNightly(), nil
	}
	day, valid := ParseDay(strings.TrimPrefix(text, Nightly+"-"))
	if !valid {
		return Spec{}, fmt.Errorf("%q names no day; write nightly, or one like nightly-2026-12-15", text)
	}
	return Spec{text: day.Name(), day: day}, nil
}
