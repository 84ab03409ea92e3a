package constraint

import (
	"strings"
	"testing"

	"rocmup/rocm"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"6.4": "6.4.0", " v6.4.1\n": "6.4.1", "ROCm-2.10": "2.10.0", "3.1.0-35": "3.1.0", "7.13.0a20260430": "7.13.0",
		"": "", "latest": "", "6 or 7": "", "99999999999999999999": "",
	} {
		v, err := rocm.ParseVersion(text)
		if (err != nil) != (want == "") || err == nil && v.String() != want {
			t.Errorf("%q: got %s, %v; want %q", text, v, err, want)
		}
	}
}

func TestAConstraintIsAToolchainsNameToo(t *testing.T) {
	if name, err := rocm.ParseName(">=6.2 <7"); err != nil || name.Spec.String() != ">=6.2 <7" || name.Suffix != "" {
		t.Errorf("got %v, %v", name, err)
	}
}

func TestSpecMatches(t *testing.T) {
	all := strings.Fields("2.1.0 2.10.0 3.1.0 3.1.1 3.10.0 6.2.4 7.0.0")
	for text, want := range map[string]string{
		"3.1": "3.1.0 3.1.1", "3.1.0": "3.1.0", "3": "3.1.0 3.1.1 3.10.0", "rocm-2.10": "2.10.0", "3.1.x": "3.1.0 3.1.1",
		">=6.2 <7": "6.2.4", "~3.1 || 7": "3.1.0 3.1.1 7.0.0", "Latest": strings.Join(all, " "),
	} {
		spec, err := rocm.ParseSpec(text)
		var got []string
		for _, v := range all {
			if spec.Matches(rocm.MustParseVersion(v)) {
				got = append(got, v)
			}
		}
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("%q: got %v, %v; want %s", text, got, err, want)
		}
	}
	for _, text := range []string{"", "5.2.3-debian", "6.2.", "1.2.3.4", ">=", "six"} {
		if _, err := rocm.ParseSpec(text); err == nil {
			t.Errorf("%q was taken for a spec", text)
		}
	}
}

func TestCompareIsNumeric(t *testing.T) {
	if rocm.MustParseVersion("2.10").Compare(rocm.MustParseVersion("2.9.9")) != 1 || rocm.MustParseVersion("6").Compare(rocm.MustParseVersion("6.0.0")) != 0 {
		t.Error("versions are not ordered by number")
	}
}

func FuzzParseSpec(f *testing.F) {
	for _, seed := range []string{"v6.2", ">=6.2 <7", "7.13.0a20260430"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if v, err := rocm.ParseVersion(text); err == nil && (rocm.MustParseVersion(v.String()) != v || !rocm.Exactly(v).Matches(v)) {
			t.Errorf("%q does not survive being written", text)
		}
		if spec, err := rocm.ParseSpec(text); err == nil {
			if _, err := rocm.ParseSpec(spec.String()); err != nil {
				t.Errorf("%q is written as %q: %v", text, spec, err)
			}
		}
	})
}
