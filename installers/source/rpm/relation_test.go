package rpm

import (
	"fmt"
	"strings"
	"testing"

	"rocmup/installers/source/repo"
)

func TestRichDependencies(t *testing.T) {
	for text, want := range map[string]string{
		"(libdrm-amdgpu or libdrm or libdrm_amdgpu1)":     "[libdrm-amdgpu | libdrm | libdrm_amdgpu1]",
		"(a >= 1:2.0-1 and b<c)":                          "[a (>= 1:2.0-1) b<c]",
		"(a or (b and c))":                                "[a | b a | c]",
		"((a and b) or (c and d))":                        "[a | c a | d b | c b | d]",
		"(a >= 1 with a < 2)":                             "[a (>= 1) a (<< 2)]",
		"(a without b)":                                   "[a]",
		"(policy if selinux)":                             "[]",
		"(a and (policy if selinux))":                     "[a]",
		"(a if b else c)":                                 "[a | c]",
		"(a unless b)":                                    "[a | b]",
		"(a unless b else c)":                             "[a | c]",
		"( perl(File::Which) or libtinfo.so.5()(64bit) )": "[perl(File::Which) | libtinfo.so.5]",
		"(glibc(x86-64) = 2.34 and glibc(x86-32))":        "[glibc (= 2.34)]",
	} {
		if got, err := parseRich(text); err != nil || fmt.Sprint(got) != want {
			t.Errorf("%s: got %v, %v; want %s", text, got, err, want)
		}
	}
	exponential := "(" + strings.Repeat("(a and b) or ", 40) + "c)"
	for _, text := range []string{"(a or", "(a xor b)", "()", "(a >)", "(a <> 1)", "(a) b", "(a or b", exponential,
		strings.Repeat("(", 1<<20)} {
		if got, err := parseRich(text); err == nil {
			t.Errorf("%.40s: got %v, want an error", text, got)
		}
	}
}

func TestCapabilities(t *testing.T) {
	for name, want := range map[string]string{
		"libtinfo.so.5()(64bit)": "libtinfo.so.5", "libc.so.6(GLIBC_2.17)(64bit)": "libc.so.6",
		"libamdocl64.so()(64bit)": "libamdocl64.so",
		"/usr/bin/perl":           "/usr/bin/perl", "perl(File::Which)": "perl(File::Which)", "comgr(x86-64)": "comgr",
		"libsolv":       "libsolv",
		"libtinfo.so.5": "", "libc.so.6(GLIBC_2.0)": "", "ld-linux.so.2": "", "comgr(x86-32)": "",
		"rpmlib(PayloadIsXz)": "", "rtld(GNU_HASH)": "", "config(rocm-opencl)": "",
	} {
		if got, matters := capability(name); got != want || matters != (want != "") {
			t.Errorf("%s: got %q, %v; want %q", name, got, matters, want)
		}
	}
}

func TestVersionRelations(t *testing.T) {
	for _, c := range []struct {
		have     string
		operator repo.Operator
		bound    string
		want     bool
	}{
		{"1.2-7.el9", repo.Equal, "1.2", true}, {"1.2-7", repo.Greater, "1.2", false}, {"1.2", repo.AtLeast, "1.2-7", true},
		{"1.2-7", repo.Equal, "1.2-8", false}, {"1.10-1", repo.Greater, "1.9-2", true}, {"1:0.1-1", repo.Greater, "9", true},
		{"1.0~rc1-1", repo.Less, "1.0", true}, {"1.0^git1-1", repo.Greater, "1.0", true},
	} {
		relation := repo.Relation{Name: "a", Operator: c.operator, Version: c.bound}
		if got := relation.Allows(c.have, compareVersions); got != c.want {
			t.Errorf("%v allows %s: got %v", relation, c.have, got)
		}
	}
}

func FuzzRichDependency(f *testing.F) {
	f.Add("((a >= 1 and perl(B)) or (c if d else e))")
	f.Fuzz(func(t *testing.T, text string) {
		all, _ := parseRich(text)
		for _, dependency := range all {
			if len(dependency) == 0 {
				t.Errorf("%q gives a dependency that nothing can meet", text)
			}
		}
	})
}
