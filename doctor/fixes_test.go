package doctor

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"rocmup/internal/set"

	"github.com/google/go-cmp/cmp"

	"rocmup/doctor/checks"
	"rocmup/doctor/facts"
	"rocmup/doctor/finding"
	"rocmup/rocm"
	"rocmup/testkit/fakemachine"
	"rocmup/testkit/wheelindex"
)

var variableCommand = regexp.MustCompile(`^($|export |unset |eval |rocmup (un)?set )`)

// needVariableFixesToWork applies each fix that only changes variables: its actions to the toolchain, and the rest in a
// shell. Its finding must then be gone, and no error may have come in its place.
func needVariableFixesToWork(t *testing.T, request Request, findings []Finding) {
	t.Helper()
	for _, found := range findings {
		doesMore := func(step finding.Step) bool { return !step.Alternative && !variableCommand.MatchString(step.Command) }
		if found.Steps[0].Command == "" || slices.ContainsFunc(found.Steps, doesMore) {
			continue
		}
		shell := exec.Command("/bin/sh", "-ec", "rocmup() { :; }\n"+found.Steps.Layout()+"\n/usr/bin/env -0")
		shell.Env = append([]string{}, request.Machine.Environ()...)
		environ, err := shell.Output()
		if err != nil {
			t.Fatalf("%v from:\n%s", err, found.Fix)
		}
		f, err := facts.Read(facts.Request(withKeptVariables(request, found)), strings.Split(string(environ), "\x00"))
		if err != nil {
			t.Fatal(err)
		}
		for _, after := range checks.Run(f, checks.All...).Findings() {
			isNew := !slices.ContainsFunc(findings, func(before Finding) bool { return before.ID == after.ID })
			if after.Summary == found.Summary || isNew && after.Severity == Error {
				t.Errorf("after the fix of\n%s\nthere is\n%s", found, after)
			}
		}
	}
}

func withKeptVariables(request Request, found Finding) Request {
	for _, step := range found.Steps {
		switch action := step.Action.(type) {
		case finding.SetVariables:
			request.Toolchain.Settings = request.Toolchain.Settings.With(rocm.Settings(action.Values), nil)
		case finding.UnsetVariables:
			request.Toolchain.Settings = request.Toolchain.Settings.With(nil, action.Names)
		}
	}
	return request
}

func TestFixesOfAServiceWork(t *testing.T) {
	m := fakemachine.New(t)
	ollama("[Service]\nEnvironment=HIP_VISIBLE_DEVICES=4\n")(m)
	const faults = 3
	for range faults {
		if finding, found := set.First(explainOn(t, m, "")); found {
			script := "sudo() { \"$@\"; }; systemctl() { :; }\n" + strings.ReplaceAll(finding.Fix, "/etc/", m.Path("/etc")+"/")
			if output, err := exec.Command("sh", "-ec", script).CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, output)
			}
		}
	}
	scenario{}.check(t, explainOn(t, m, ""))
	if got, _ := m.Open().Service("ollama"); !slices.Equal(got.Environ, []string{"HSA_OVERRIDE_GFX_VERSION=10.3.0"}) {
		t.Errorf("the service has %q", got.Environ)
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

func TestOnlyWholeFixesOfThisToolchainAreActions(t *testing.T) {
	rx6600 := func(variables ...string) func(machine) {
		return func(m machine) { m.GPU(0x73ff, 100302); m.Card(0x515e, "radeon"); m.Setenv(variables...) }
	}
	whole := release("6.2.4", 18)
	for name, c := range map[string]struct {
		scenario
		want []finding.Action
	}{
		"a variable is kept for these GPUs": {scenario{machine: rx6600(), tree: whole}, []finding.Action{finding.SetVariables{
			Toolchain: "6.2.4", Values: map[string]string{"HSA_OVERRIDE_GFX_VERSION": "10.3.0"}, TheseGPUs: true,
		}}},
		"a component": {
			scenario{machine: radeon6800, tree: whole, binary: program(elf{Needed: []string{"libMIOpen.so.1"}})},
			[]finding.Action{finding.Extend{Toolchain: "6.2.4", Components: []rocm.Component{"miopen"}}},
		},
		"the way without root": {
			scenario{machine: radeon6800, tree: comgrNeeding("libtinfo.so.5")}, []finding.Action{finding.Repair{Toolchain: "6.2.4"}},
		},
		"a repair would not help a program's own library": {
			scenario: scenario{machine: radeon6800, tree: whole, binary: program(elf{Needed: []string{"libtinfo.so.5"}})},
		},
		"the shell's own value would win": {scenario: scenario{machine: rx6600("HSA_OVERRIDE_GFX_VERSION=11.0.0"), tree: whole}},
		"a rebuild must follow":           {scenario: scenario{machine: rx6600(), tree: whole, binary: builtFor("gfx1032")}},
		"another release":                 {scenario: scenario{machine: func(m machine) { m.GPU(0x7550, 120001) }, tree: whole}},
		"an environment that is not named": {
			scenario: scenario{machine: withPackages(radeon7900, wheelindex.CUDATorch()), tree: whole},
		},
	} {
		request := c.request(t)
		request.Toolchain.Name, request.Toolchain.Source = "6.2.4", rocm.AMD
		first := examine(t, request).Findings[0]
		if diff := cmp.Diff(c.want, first.Actions); diff != "" || len(first.Commands) != len(c.want) {
			t.Errorf("%s: %s\n%s", name, diff, first)
		}
	}
}
