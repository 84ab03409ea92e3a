package e2e

import (
	"os"
	"testing"

	"rocmup/internal/testkit"
	"rocmup/internal/testkit/fakemachine"
)

func TestUseRollbackAndHistory(t *testing.T) {
	t.Parallel()
	w := newStoreWorld(t)
	w.do(installTwo...)
	w.line("use 6").OK().Says("The default is "+otherRelease, "It was "+oldPatch)
	w.line("use " + otherRelease).OK().Omits("It was")
	w.do("use system")
	w.wantSummary(oldPatch + " " + otherRelease)
	w.line("history").OK().Prints("  3  ", "use "+otherRelease, "* 4  ")
	w.wantOneLine(4)

	w.line("rollback").OK().Says(`Undid "use system"`, "The default is "+otherRelease, "rocmup rollback 4")
	w.line("list").OK().Prints("  "+oldPatch, "* "+otherRelease)
	w.do("rollback")
	w.line("rollback").OK().Says(otherRelease + " is no longer installed")
	w.line("rollback 3").OK().Says(otherRelease + " is installed again")
	w.line("uninstall 6").OK().Says("It was the default, which is now system")
	w.wantSummary(oldPatch)
}

func TestUseAndItsKinRefuseBadInput(t *testing.T) {
	t.Parallel()
	w := newStoreWorld(t)
	w.do(installTwo...)
	w.line("use 6.4").Exits(1).Says("not installed", oldPatch, "run: rocmup install 6.4")
	w.line("uninstall 6.4").Exits(1).Says("not installed", "run: rocmup list")
	w.line("uninstall system").Exits(1)
	w.line("rollback 9").Exits(1).Says("rocmup history")
	for _, args := range [][]string{{"use"}, {"use", ""}, {"use", "6", "--test", " "}, {"rollback", "6.2"}, {"rollback", "-1"}, {"list", "--sysroot", "/"}, {"gc", "6"}} {
		w.Rocmup(args...).Exits(2).Says("--help")
	}
	w.Rocmup("uninstall", "").Exits(1)
	w.wantOneLine(2)
}

func TestUseSwitchesOnlyIfTheTestPasses(t *testing.T) {
	t.Parallel()
	w := newStoreWorld(t)
	w.do(installTwo...)
	w.Rocmup("use", otherRelease, "--force", "--test", versionCommand+" | grep -F "+oldPatch).Exits(1).Says("the test failed", "still "+oldPatch)
	w.Rocmup("use", otherRelease, "--test", "no-such-command").Exits(1).Says("127")
	w.wantRuns(oldPatch)
	// The test may itself run rocmup, so no lock is held meanwhile.
	w.Rocmup("use", otherRelease, "--test", "rocmup gc && cd / && "+versionCommand).OK().Prints(otherRelease)
	w.wantRuns(otherRelease)
}

func TestUseRefusesABrokenToolchain(t *testing.T) {
	t.Parallel()
	w := newStoreWorld(t)
	w.do(installTwo...)
	w.Sh(`rm "$ROCMUP_HOME"/toolchains/` + otherRelease + `/lib/libhsa-runtime64.so*`).OK()
	w.line("use "+otherRelease).Exits(1).Says("libhsa-runtime64", "--force")
	w.wantSummary("*" + oldPatch + " " + otherRelease)
	w.do("use --force " + otherRelease)
	// Leaving a broken toolchain is never refused.
	w.do("use system", "use "+oldPatch)

	build := w.ownBuild()
	w.do("link mine build")
	w.must(os.RemoveAll(build))
	w.line("use mine").Exits(1).Says("--force")
}

func TestUseWarnsOfWhatOutranksTheDefault(t *testing.T) {
	t.Parallel()
	w := newStoreWorld(t)
	w.do(installTwo...)
	pin := w.Write(".rocm-version", oldPatch)
	w.line("use " + otherRelease).OK().Says(oldPatch + " applies here instead: it is pinned by " + pin)
	w.line("use " + oldPatch).OK().Omits("applies here")
	w.Write(pin, "5.0")
	w.line("rollback").OK().Says("the default does not apply here")
	w.Env["ROCMUP_TOOLCHAIN"] = "system"
	w.line("use " + oldPatch).OK().Says("ROCMUP_TOOLCHAIN")
}

func TestStoreRefusesAHomeOrNameThatCannotWork(t *testing.T) {
	t.Parallel()
	w := newStoreWorld(t)
	w.ownBuild()
	for _, name := range []string{"system", "../up", "a b", "a;b", ".hidden", ""} {
		if result := w.Rocmup("link", name, "build"); result.Status == 0 {
			t.Errorf("accepted:\n%s", result)
		} else {
			result.Says("cannot name a toolchain")
		}
	}
	for home, reason := range map[string]string{"my home": "white space", "a:b": "PATH", "a$b": "shell character", "a\nb": "white space"} {
		w.Env["ROCMUP_HOME"] = w.Dir + "/" + home
		w.line("link mine build").Exits(1).Says(reason, "ROCMUP_HOME")
		w.line("install --offline " + oldPatch).Exits(1).Says(reason)
		if _, err := os.Stat(w.Env["ROCMUP_HOME"]); err == nil {
			t.Errorf("%q was made", home)
		}
	}
}

func TestStoreKeepsItsOwnCopyOfTheShim(t *testing.T) {
	t.Parallel()
	w := newStoreWorld(t)
	w.Exec("cp", "-r", testkit.Binaries(t), "out").OK()
	w.Bin = w.Dir + "/out"
	w.do("install " + oldPatch + lean)
	w.must(os.RemoveAll(w.Bin))
	w.wantRuns(oldPatch)
}

func TestUseRefusesToLoseAGPU(t *testing.T) {
	t.Parallel()
	testkit.NeedTools(t, "unshare")
	w := worldWith(t, "6.4.4", "7.2.4")
	w.Sh("rocmup install 6.4 && rocmup install 7.2").OK()
	polaris := fakemachine.New(t)
	polaris.GPU(0x67df, 80003)
	withCard := func(script string) testkit.Result {
		return w.Exec("unshare", "--map-root-user", "--mount", "sh", "-ec", `mount --bind "$0" /sys; `+script, polaris.Path("/sys"))
	}
	withCard("rocmup use 7.2").Exits(1).Says("gfx803", "the default is still 6.4.4", "--force")
	withCard("rocmup use 7.2 --force && rocmup use 6.4").OK()
}
