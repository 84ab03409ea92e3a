package rocm

import (
	"strings"
	"testing"
)

func TestCheckName(t *testing.T) {
	for _, name := range []string{"6.4.1", "5.2.3-debian", "my_build+2", "A"} {
		if err := CheckName(name); err != nil {
			t.Error(err)
		}
	}
	for _, name := range []string{"", "system", "Latest", ".", "..", ".moved", "-x", "a/b", "a b", "a:b", "a$b", "a\n",
		"é", strings.Repeat("x", 101)} {
		if CheckName(name) == nil {
			t.Errorf("%q was accepted", name)
		}
	}
}

func TestParseName(t *testing.T) {
	for text, want := range map[string]string{
		"6.4": "6.4 ", "rocm-6.4.1": "6.4.1 ", "5.2.3-debian": "5.2.3 debian",
		"7.10-therock": "7.10 therock",
		NameOf(MustParseVersion("5.7.1"), Distro, "ubuntu-24.04"): "5.7.1 ubuntu", "my-build": "", "-debian": "", "": "",
	} {
		name, err := ParseName(text)
		if got := name.Spec.String() + " " + name.Suffix; (err != nil) != (want == "") || err == nil && got != want {
			t.Errorf("%q: got %q, %v; want %q", text, got, err, want)
		}
	}
}
