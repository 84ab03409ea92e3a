package explain

import (
	"cmp"
	"slices"
	"strings"

	"rocmup/doctor/finding"
	"rocmup/internal/set"
)

// Answer is what the checks say of a cause.
type Answer int

// A cause is Unknown unless a check found it, or saw enough to have found it.
const (
	Unknown Answer = iota
	Present
	Absent
)

// Machine is what the checks made of one.
type Machine interface {
	Findings() []finding.Finding
	Answer(cause finding.Key, subject string) Answer
	// Guess describes a cause that was not found, with a fix for this machine.
	Guess(cause finding.Key, subject string) *finding.Finding
}

// Fits reports whether a finding is a case of a cause, with the same subject if both have one.
func Fits(f finding.Finding, cause finding.Key, subject string) bool {
	return f.Cause.Is(cause) && !f.Aside && (f.Subject == "" || subject == "" || strings.EqualFold(f.Subject, subject))
}

// Join orders the findings by the evidence for them. First come those that the text points to, by a symptom or by one
// of their names, and the machine's other errors. Then come the causes that the text spells out and the machine cannot
// check (as info), its warnings, the causes that merely fit the text, its other findings, and those that it rules out.
func (t Text) Join(m Machine) []finding.Finding {
	var confirmed, spelled, fitting, ruledOut []finding.Finding
	rest := m.Findings()
	take := func(fits func(finding.Finding) bool) []finding.Finding {
		taken := set.Filter(rest, fits)
		rest = slices.DeleteFunc(rest, fits)
		return taken
	}
	named := take(func(f finding.Finding) bool {
		return f.Explains == finding.Confirmed || !f.Aside && f.Severity != finding.Info && slices.ContainsFunc(f.Names, t.mentions)
	})
	for _, s := range t.Sightings {
		subject := cmp.Or(s.Subject, string(s.Needs))
		for _, cause := range s.Causes {
			answer := m.Answer(cause, subject)
			if answer == Present {
				confirmed = append(confirmed, take(func(f finding.Finding) bool { return Fits(f, cause, subject) })...)
				continue
			}
			guess := m.Guess(cause, subject).Because("the text says: %s", s.Quoted)
			guess.Severity, guess.Explains, guess.RuledOut = finding.Info, finding.Unconfirmed, answer == Absent
			// Several symptoms may point to one cause.
			switch repeated := func(other finding.Finding) bool { return other.Summary == guess.Summary }; {
			case slices.ContainsFunc(slices.Concat(spelled, fitting, ruledOut), repeated):
			case guess.RuledOut:
				ruledOut = append(ruledOut, guess.Because("this machine rules it out").Finished())
			case len(s.Causes) == 1 || s.Subject != "":
				spelled = append(spelled, guess.Because("this machine does not confirm it").Finished())
			default:
				fitting = append(fitting, guess.Because("this machine does not confirm it").Finished())
			}
		}
	}
	// A cause that stops every program comes ahead of one that the text names, and that ahead of the rest.
	confirmed = bySeverity(slices.Concat(named, confirmed))
	for i := range confirmed {
		confirmed[i].Explains = finding.Confirmed
	}
	errors := take(func(f finding.Finding) bool { return f.Severity == finding.Error })
	warnings := take(func(f finding.Finding) bool { return f.Severity == finding.Warning && !f.Aside })
	return slices.Concat(confirmed, errors, spelled, warnings, fitting, rest, ruledOut)
}

func (t Text) mentions(name string) bool { return strings.Contains(t.whole, name) }

func bySeverity(findings []finding.Finding) []finding.Finding {
	return slices.SortedStableFunc(slices.Values(findings), func(a, b finding.Finding) int {
		return cmp.Compare(a.Severity.Rank(), b.Severity.Rank())
	})
}
