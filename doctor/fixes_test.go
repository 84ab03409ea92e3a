package doctor

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"rocmup/rocm"
	"rocmup/testkit/fakemachine"
)

var variableLine = regexp.MustCompile(`^(#|export |unset |rocmup (un)?set )`)

// needVariableFixesToWork has a shell run each fix that only changes variables. Its finding must then be gone, and no
// error may have come in its place.
func needVariableFixesToWork(t *testing.T, request Request, findings []Finding) {
	t.Helper()
	for _, finding := range findings {
		fix := strings.Split(finding.Fix, "\n")
		if strings.HasPrefix(finding.Fix, "#") ||
			slices.ContainsFunc(fix, func(line string) bool { return !variableLine.MatchString(line) }) {
			continue
		}
		shell := exec.Command("/bin/sh", "-ec", "rocmup() { :; }\n"+finding.Fix+"\n/usr/bin/env -0")
		shell.Env = append([]string{}, request.Machine.Environ()...)
		environ, err := shell.Output()
		if err != nil {
			t.Fatalf("%v from:\n%s", err, finding.Fix)
		}
		f, err := gather(request, strings.Split(string(environ), "\x00"), nil)
		if err != nil {
			t.Fatal(err)
		}
		for _, after := range f.run(machineChecks, treeChecks) {
			isNew := !slices.ContainsFunc(findings, func(before Finding) bool { return before.ID == after.ID })
			if after.Summary == finding.Summary || isNew && after.Severity == Error {
				t.Errorf("after the fix of\n%s\nthere is\n%s", finding, after)
			}
		}
	}
}

func TestFixesOfAServiceWork(t *testing.T) {
	m := fakemachine.New(t)
	ollama("[Service]\nEnvironment=HIP_VISIBLE_DEVICES=4\n")(m)
	const faults = 3
	for range faults {
		if finding, found := first(explainOn(t, m, "")); found {
			script := "sudo() { \"$@\"; }; systemctl() { :; }\n" + strings.ReplaceAll(finding.Fix, "/etc/", m.Path("/etc")+"/")
			if output, err := exec.Command("sh", "-ec", script).CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, output)
			}
		}
	}
	scenario{}.check(t, explainOn(t, m, ""))
	if got := m.Open().Service("ollama").Environ; !slices.Equal(got, []string{"HSA_OVERRIDE_GFX_VERSION=10.3.0"}) {
		t.Errorf("the service has %q", got)
	}
}

func TestAdviceDoesNotGoInCircles(t *testing.T) {
	rx6700 := func(variables ...string) func(machine) {
		return func(m machine) { m.GPU(0x73df, 100301); m.Setenv(variables...) }
	}
	runScenarios(t, []scenario{
		{
			name: "the override comes with a rebuild", machine: rx6700(), release: "6.2.4", binary: builtFor("gfx1031"),
			want: []string{"warning gpu-unsupported"}, says: []string{"=10.3.0", "--offload-arch=gfx1030"},
		},
		{
			name: "and is not taken back", machine: rx6700("HSA_OVERRIDE_GFX_VERSION=10.3.0"), release: "6.2.4",
			binary: builtFor("gfx1031"),
			want:   []string{"error no-code-for-gpu"}, says: []string{"--offload-arch=gfx1030"},
			omits: []string{"unset", "--offload-arch=gfx1031"},
		},
		{
			name:    "an RX 580 is sent to a release whose rocBLAS is right",
			machine: func(m machine) { m.GPU(0x67df, 80003) }, release: "5.2.3",
			want: []string{"warning gpu-unsupported"}, says: []string{"after 3.5.1", "rocmup install 3.5"},
			omits: []string{"install 4."},
		},
	})
}

func TestOnlyWholeFixesOfThisToolchainAreAutomatic(t *testing.T) {
	f := &facts{rocm: &installation{Toolchain: rocm.Toolchain{Name: "6.2.4", Source: rocm.AMD}}}
	f.python.dir = "/venv"
	for fix, want := range map[string]string{
		"rocmup set 'A=b c' --for 6.2.4\nexport A='b c'" + forThisShell + "\n# or: rocmup install 7": "set|A=b c|--for|6.2.4",
		"sudo apt install libnuma1\n" + withoutRoot + "rocmup verify 6.2.4 --repair":                 "verify|6.2.4|--repair",
		"rocmup install 6.2.4 --with rocblas  # a comment":                                           "install|6.2.4|--with|rocblas",

		"rocmup install 7.2":              "",
		"rocmup uninstall 6.2":            "",
		"rocmup wheels torch --env /venv": "",
		"rocmup set A=b --for 6.2.4\nhipcc --offload-arch=gfx1030 ...": "",
		"# if the other GPUs pass:\nrocmup set A=b --for 6.2.4":        "",
		"rocmup set A=$(id) --for 6.2.4":                               "",
	} {
		if got := strings.Join(slices.Concat(f.automaticCommands(Finding{Severity: Warning, Fix: fix})...), "|"); got != want {
			t.Errorf("%q gives %q, want %q", fix, got, want)
		}
	}
	f.python.named = true
	if f.automaticCommands(Finding{Severity: Error, Fix: "rocmup wheels torch --env /venv"}) == nil {
		t.Error("a Python environment that the user named is not fixed")
	}
	if f.automaticCommands(Finding{Severity: Error, Fix: "rocmup wheels torch --env .venv"}) != nil {
		t.Error("another Python environment is changed")
	}
}
