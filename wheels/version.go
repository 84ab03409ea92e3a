package wheels

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	rpmversion "github.com/knqyf263/go-rpm-version"

	"rocmup/machine/python"
	"rocmup/manifest"
	"rocmup/rocm"
)

// label is the ROCm that a wheel was built for, as its version spells it: 6.4, 10.2.0 or 10.3.0a20261215.
type label string

var (
	labelInVersion = regexp.MustCompile(`[+.]rocm(\d+(?:\.\d+){1,2}(?:a\d{8}|rc\d+)?)`)
	preRelease     = regexp.MustCompile(`(\d)\.?(a|b|rc|dev)(\d)`)
)

// labelOf is empty for a version without a label.
func labelOf(version string) label {
	if match := labelInVersion.FindStringSubmatch(version); match != nil {
		return label(match[1])
	}
	return ""
}

// day is that of a nightly, as 2026-12-15, or nothing.
func (l label) day() string {
	_, digits, _ := strings.Cut(string(l), "a")
	if day, err := time.Parse("20060102", digits); err == nil {
		return day.Format(time.DateOnly)
	}
	return ""
}

// numbers gives the first three numbers of a version or a label.
func numbers[S ~string](version S) rocm.Version {
	parsed, _ := rocm.ParseVersion(string(version)) // Zero matches no release.
	return parsed
}

// public is a version without its label.
func public(version string) string {
	before, _, _ := strings.Cut(version, "+")
	return before
}

// compare orders versions as Python does, but for their labels. rpm's order is the same once a pre-release has a tilde.
func compare[S ~string](a, b S) int {
	asRPM := func(version S) rpmversion.Version {
		return rpmversion.NewVersion(preRelease.ReplaceAllString(public(string(version)), "$1~$2$3"))
	}
	first := asRPM(a)
	return first.Compare(asRPM(b))
}

// Release selects the ROCm of a set. The zero value selects every stable release.
type Release struct {
	Spec    rocm.Spec
	Nightly bool
	// Day is that of a nightly, as 2026-12-15. Without one, any will do.
	Day string
}

// ParseRelease reads a version of ROCm, nightly, or nightly-YYYY-MM-DD.
func ParseRelease(text string) (r Release, err error) {
	rest, isNightly := strings.CutPrefix(strings.ToLower(strings.TrimSpace(text)), "nightly")
	if !isNightly {
		r.Spec, err = rocm.ParseSpec(text)
		return r, err
	}
	if _, err := time.Parse("-"+time.DateOnly, rest); err != nil && rest != "" {
		return r, fmt.Errorf("%q is not a nightly; write nightly, or one like nightly-2026-12-15", text)
	}
	return Release{Nightly: true, Day: strings.TrimPrefix(rest, "-")}, nil
}

// release selects the label's ROCm alone.
func (l label) release() Release {
	if day := l.day(); day != "" {
		return Release{Nightly: true, Day: day}
	}
	return Release{Spec: rocm.Exactly(numbers(l))}
}

// IsZero reports whether no release was named.
func (r Release) IsZero() bool { return r.Spec.IsZero() && !r.Nightly }

func (r Release) String() string {
	if r.Nightly {
		return strings.TrimSuffix("nightly-"+r.Day, "-")
	}
	return r.Spec.String()
}

func (r Release) matches(l label) bool {
	if r.Nightly {
		return l.day() != "" && (r.Day == "" || r.Day == l.day())
	}
	return !preRelease.MatchString(string(l)) && r.Spec.Matches(numbers(l))
}

// requirement is a line such as torch[device-gfx1201]==2.14.0 or numpy<2.
type requirement struct {
	name, extras string
	// bound is ==2.14.0 or <2, and version is empty unless the bound is one ==.
	bound, version string
}

var requirementParts = regexp.MustCompile(`^\s*([\w.-]*)\s*(\[.*?\])?\s*\(?([^;)]*)`)

func parseRequirement(text string) requirement {
	match := requirementParts.FindStringSubmatch(text)
	r := requirement{name: python.Normalize(match[1]), extras: match[2], bound: strings.ReplaceAll(match[3], " ", "")}
	if exact, found := strings.CutPrefix(r.bound, "=="); found && !strings.ContainsAny(exact, ",*") {
		r.version = exact
	}
	return r
}

var boundClause = regexp.MustCompile(`^(===?|=|~=|!=|<=?|>=?)(\d+(?:\.\d+){0,2})(?:[.+a-z][\w.+*]*)?$`)

// parseBound reads a bound as Python spells it. It goes by the first three numbers, and ==2.12 allows any 2.12.x.
func parseBound(text string) (rocm.Spec, bool) {
	var clauses []string
	for clause := range strings.SplitSeq(strings.ReplaceAll(text, " ", ""), ",") {
		match := boundClause.FindStringSubmatch(clause)
		switch {
		case match == nil:
			return rocm.Spec{}, false
		case match[1][0] == '=':
			clauses = append(clauses, match[2])
		case match[1] == "~=":
			clauses = append(clauses, ">="+match[2], match[2][:max(strings.LastIndex(match[2], "."), 0)]+".x")
		default:
			clauses = append(clauses, match[1]+match[2])
		}
	}
	spec, err := rocm.ParseSpec(strings.Join(clauses, " "))
	return spec, err == nil
}

// ParseRequest reads torch or jax, with a bound if it has one. A label in the bound names the release.
func ParseRequest(text string) (r Request, _ error) {
	wanted := parseRequirement(text)
	names := map[string]python.Framework{"torch": python.PyTorch, "pytorch": python.PyTorch, "jax": python.JAX}
	var ok bool
	if r.Framework, ok = names[wanted.name]; !ok {
		return r, fmt.Errorf("there are wheels of torch and of jax, not of %q", text)
	}
	built := labelOf(wanted.bound)
	r.Version, ok = parseBound(wanted.bound)
	if wanted.extras != "" || wanted.bound != "" && !ok || built == "" && strings.Contains(wanted.bound, "+") {
		return r, fmt.Errorf("%q is not a version of a ROCm build; write one like torch==2.12 or 'jax>=0.11'", text)
	}
	if built != "" {
		r.ROCm = built.release()
	}
	return r, nil
}

// leadOf is the requirement that gives a set its version: torch, or JAX's plugin.
func leadOf(s manifest.WheelSet) requirement {
	i := slices.IndexFunc(s.Requirements, func(text string) bool { return parseRequirement(text).name != "rocm" })
	return parseRequirement(s.Requirements[max(i, 0)])
}

// builtFor is the label of a set.
func builtFor(s manifest.WheelSet) label {
	if built := labelOf(leadOf(s).version); built != "" {
		return built
	}
	return label(s.ROCm.String())
}

// pythonsOf lists the versions of Python that a spec allows.
func pythonsOf(spec rocm.Spec) (pythons []rocm.Version) {
	const firstMinor, lastMinor = 7, 25
	for minor := firstMinor; minor <= lastMinor; minor++ {
		if candidate := (rocm.Version{Major: 3, Minor: minor}); spec.Matches(candidate) {
			pythons = append(pythons, candidate)
		}
	}
	return pythons
}
