package e2e

import (
	"strings"
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
	"rocmup/testkit/scripted"
)

func TestSetKeepsAVariableWithOneToolchain(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, scripted.Toolchains)
	const show = ` sh -c 'echo "[${A-none} $HCC_AMDGPU_TARGET]"'`
	w.Line("set A=1 HCC_AMDGPU_TARGET=gfx1030").OK().Prints("A=1\nHCC_AMDGPU_TARGET=gfx1030\n")
	for script, want := range map[string]string{
		"rocexec" + show:                   "[1 gfx1030]",
		"rocmup run --" + show:             "[1 gfx1030]",
		`eval "$(rocmup env)";` + show:     "[1 gfx1030]",
		"A=mine rocexec" + show:            "[mine gfx1030]",
		"A= rocexec" + show:                "[ gfx1030]",
		"rocexec rocmup run 3.1 --" + show: "[none gfx906]",
		`eval "$(rocmup env)"; eval "$(rocmup env system)";` + show:   "[none ]",
		"mkdir p; cd p; rocmup pin 2.10 --gpu gfx90a; rocexec" + show: "[1 gfx90a]",
	} {
		w.Sh(script).OK().Prints(want)
	}
	w.Sh("A=mine rocmup set A=2").OK().Says("your environment has A=mine, which wins")
	w.Sh(`eval "$(rocmup env)"; rocmup set A=3; eval "$(rocmup env)";` + show).OK().Prints("[3 ").Omits("wins")
	w.Line("history").OK().Prints("set A=3 for 2.10.0")

	w.Line("unset A B").OK().Says("does not keep B")
	w.Sh("rocexec" + show).OK().Prints("[none gfx1030]")
	w.Line("rollback").OK().Says("Set A=3 for 2.10.0.")
	w.Line("set --for 3.1 --json").OK().Prints(`"variables": {}`)
}

func TestSetRefusesWhatCannotWork(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, scripted.Toolchains)
	for argument, reason := range map[string]string{
		"PATH=/x": "adds the toolchain's directories", "ROCM_PATH=/x": "rocmup link", "ROCMUP_TOOLCHAIN=3.1": "own variables",
		"A B=1": "only letters", "A=1\n2": "line break", "A=" + strings.Repeat("x", 5000): "longer than 4096",
	} {
		w.Rocmup("set", "GOOD=1", argument).Exits(1).Says(reason)
	}
	w.Line("set A = 1").Exits(2).Says("NAME=VALUE")
	w.Line("set A=1 --for system").Exits(1).Says("rocmup link")
	w.WantLinearHistory(2)
}

func TestSetValueStaysTextInShells(t *testing.T) {
	value := strings.NewReplacer("\n", "", "\t", "").Replace(testkit.HostileText)
	testkit.InEveryShell(t, func(t *testing.T, shell testkit.Shell) {
		w := testkit.NewWorld(t, scripted.Toolchains)
		w.Env["LC_ALL"] = "C.UTF-8"
		w.Rocmup("set", "KEPT="+value).OK()
		shell.Script(w, shell.Env(""), "printenv KEPT", "test ! -e ran").OK().Prints(value + "\n")
	})
}

func TestSetReachesModules(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, scripted.Toolchains)
	w.Do("set KEPT=[1]$x", "modulefiles modules")
	w.Env["MODULEPATH"] = w.Dir + "/modules"
	for _, lmod := range []bool{true, false} {
		w.Sh(testkit.ModuleFunction(t, lmod) + `module load rocm; echo "$KEPT"; module unload rocm; echo "${KEPT-gone}"
			export KEPT=mine; module load rocm; echo $KEPT`).OK().Prints("[1]$x\ngone\nmine\n")
	}
}

func TestSetOutlastsChangesToTheToolchain(t *testing.T) {
	t.Parallel()
	owner := testkit.NewWorld(t, testkit.HomeInMemory, amdrepo.Releases("6.2.0", "6.2.4"))
	owner.InstallRuntimes("6.2.0")
	reader := testkit.NewWorld(t, testkit.ReaderOf(owner))
	const show = `rocmup run -- sh -c 'rocminfo; echo "$A ${B-none}"'`
	owner.Do("set A=owner")
	reader.Do("set B=reader", "use 6.2.0")
	owner.Sh("rocmup install 6.2.0 --profile dev; rm $ROCMUP_HOME/current/bin/rocminfo; rocmup verify --repair").OK()
	owner.Do("update", "uninstall 6.2.0")
	owner.Sh(show).OK().Prints("6.2.4\nowner none")
	reader.Do("use 6.2.4")
	reader.Sh(show).OK().Prints("6.2.4\nowner reader")
	reader.Do("unset A")
	reader.Sh(show).OK().Prints("\n reader")
	reader.Do("rollback 0")
	reader.Sh(show).OK().Prints("owner none")
}
