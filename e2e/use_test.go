package e2e

import (
	"os"
	"strings"
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
	"rocmup/testkit/fakemachine"
)

func TestUseRollbackAndHistory(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, testkit.HomeInMemory, amdrepo.Releases("6.2.0", "6.2.4", "6.3.1"))
	w.InstallRuntimes("6.2.0", "6.3.1")
	w.Line("use 6").OK().Says("The default is 6.3.1", "It was 6.2.0")
	w.Line("use 6.3.1").OK().Omits("It was")
	w.Do("use system")
	w.WantInstalled("6.2.0 6.3.1")
	w.Line("history").OK().Prints("  3  ", "use 6.3.1", "* 4  ")
	w.WantLinearHistory(4)

	w.Line("rollback").OK().Says(`Undid "use system"`, "The default is 6.3.1", "rocmup rollback 4")
	w.Line("list").OK().Prints("  6.2.0", "* 6.3.1")
	w.Do("rollback")
	w.Line("rollback").OK().Says("Removed 6.3.1.")
	w.Line("rollback 3").OK().Says("Added 6.3.1 (runtime).")
	w.Line("uninstall 6").OK().Says("6.3.1 was the default, which is now system")
	w.WantInstalled("6.2.0")
}

func TestUseRollbackAndUninstallRefuseBadInput(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, testkit.HomeInMemory, amdrepo.Releases("6.2.0", "6.2.4", "6.3.1"))
	w.InstallRuntimes("6.2.0", "6.3.1")
	w.Line("use 6.4").Exits(1).Says("not installed", "6.2.0", "run: rocmup install 6.4")
	w.Line("uninstall 6.4").Exits(1).Says("not installed", "run: rocmup list")
	w.Line("uninstall system").Exits(1)
	w.Line("rollback 9").Exits(1).Says("rocmup history")
	for _, args := range [][]string{{"use"}, {"use", ""}, {"use", "6", "--test", " "}, {"rollback", "6.2"},
		{"rollback", "-1"}, {"list", "--sysroot", "/"}, {"gc", "6"}} {
		w.Rocmup(args...).Exits(2).Says("--help")
	}
	w.WantLinearHistory(2)
}

func TestUseSwitchesOnlyIfTheTestPasses(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, testkit.HomeInMemory, amdrepo.Releases("6.2.0", "6.2.4", "6.3.1"))
	w.InstallRuntimes("6.2.0", "6.3.1")
	w.Rocmup("use", "6.3.1", "--force", "--test", "rocminfo | grep -F 6.2.0").Exits(1).
		Says("the test failed", "still 6.2.0")
	w.Rocmup("use", "6.3.1", "--test", "no-such-command").Exits(1).Says("127")
	w.WantRuns("6.2.0")
	// The test may itself run rocmup, so no lock is held meanwhile.
	w.Rocmup("use", "6.3.1", "--test", "rocmup gc && cd / && rocminfo").OK().Prints("6.3.1")
	w.WantRuns("6.3.1")
}

func TestUseRefusesABrokenToolchain(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, testkit.HomeInMemory, amdrepo.Releases("6.2.0", "6.2.4", "6.3.1"))
	w.InstallRuntimes("6.2.0", "6.3.1")
	w.Sh(`rm "$ROCMUP_HOME"/toolchains/6.3.1/lib/libhsa-runtime64.so*`).OK()
	w.Line("use 6.3.1").Exits(1).Says("libhsa-runtime64", "--force")
	w.WantInstalled("*6.2.0 6.3.1")
	w.Do("use --force 6.3.1")
	// Leaving a broken toolchain is never refused.
	w.Do("use system", "use 6.2.0")

	build := w.LinkableTree()
	w.Do("link mine build")
	w.Must(os.RemoveAll(build))
	w.Line("use mine").Exits(1).Says("--force")
}

func TestUseWarnsOfWhatOutranksTheDefault(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, testkit.HomeInMemory, amdrepo.Releases("6.2.0", "6.2.4", "6.3.1"))
	w.InstallRuntimes("6.2.0", "6.3.1")
	pin := w.Write(".rocm-version", "6.2.0")
	w.Line("use 6.3.1").OK().Says("6.2.0 applies here instead: it is pinned by " + pin)
	w.Line("use 6.2.0").OK().Omits("applies here")
	w.Write(pin, "5.0")
	w.Line("rollback").OK().Says("the default does not apply here")
	w.Env["ROCMUP_TOOLCHAIN"] = "system"
	w.Line("use 6.2.0").OK().Says("ROCMUP_TOOLCHAIN")
}

func TestStoreRefusesAHomeOrNameThatCannotWork(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, testkit.HomeInMemory, amdrepo.Releases("6.2.0", "6.2.4", "6.3.1"))
	w.LinkableTree()
	for _, name := range []string{"system", "../up", "a b", "a;b", ".hidden"} {
		if result := w.Rocmup("link", name, "build"); result.Status == 0 {
			t.Errorf("accepted:\n%s", result)
		} else {
			result.Says("cannot name a toolchain")
		}
	}
	for home, reason := range map[string]string{"my home": "white space", "a:b": "PATH", "a$b": "shell character",
		"a\nb": "white space"} {
		w.Env["ROCMUP_HOME"] = w.Dir + "/" + home
		w.Line("link mine build").Exits(1).Says(reason, "ROCMUP_HOME")
		w.Line("install --offline 6.2.0").Exits(1).Says(reason)
		if _, err := os.Stat(w.Env["ROCMUP_HOME"]); err == nil {
			t.Errorf("%q was made", home)
		}
	}
}

func TestStoreKeepsACopyOfTheShim(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, testkit.HomeInMemory, amdrepo.Releases("6.2.0", "6.2.4", "6.3.1"))
	w.Exec("cp", "-r", testkit.Binaries(t), "out").OK()
	w.Bin = w.Dir + "/out"
	w.InstallRuntimes("6.2.0")
	w.Must(os.RemoveAll(w.Bin))
	w.WantRuns("6.2.0")
}

func TestUseRefusesToLoseAGPU(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, amdrepo.Releases("6.4.4", "7.2.4"))
	w.Sh("rocmup install 6.4 && rocmup install 7.2").OK()
	polaris := fakemachine.New(t)
	polaris.GPU(0x67df, 80003)
	w.With(testkit.Mounted("/sys", polaris.Path("/sys")))
	w.Sh("rocmup use 7.2").Exits(1).Says("gfx803", "the default is still 6.4.4", "--force")
	w.Sh("rocmup use 7.2 --force && rocmup use 6.4").OK()
}

func TestUseJudgesWhatTheTestRanOn(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, amdrepo.Serving(amdrepo.Apt("6.2.0", "jammy"), amdrepo.Apt("6.3.1", "jammy")))
	w.InstallRuntimes("6.2.0", "6.3.1")
	w.Sh(`cp -rL "$ROCMUP_HOME"/toolchains/6.2.0/ bundled`).OK()
	writeUnloadable(w)
	for test, reason := range map[string]string{
		`env -i "$ROCMUP_HOME"/toolchains/6.2.0/bin/rocminfo; true`: "from 6.2.0",
		`env -i bundled/bin/rocminfo`:                               "from " + w.Dir + "/bundled/lib",
		`./broken || true`:                                          "could not load librocblas.so.99",
	} {
		w.Rocmup("use", "6.3.1", "--test", test).Exits(1).Says(reason, "still 6.2.0")
	}
	w.Rocmup("use", "6.3.1", "--test", "rocminfo").OK()
}

func TestUseOffersToInstallOnATerminal(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, amdrepo.Releases("6.2.4", "6.4.4"))
	w.InstallRuntimes("6.2.4")
	for _, c := range []struct{ name, answer, installed string }{
		{"6.4", "n", "*6.2.4"}, {"3.4", "y", "*6.2.4"}, {"6.4", "y", "6.2.4 *6.4.4"},
	} {
		screen := w.OnTerminal(w.Command("rocmup", "use", c.name), 80, c.answer+"\n")
		if w.WantInstalled(c.installed); strings.Contains(screen, "[y/N]") != (c.name == "6.4") {
			t.Errorf("use %s:\n%s", c.name, screen)
		}
	}
}

func TestALongCommandInAdviceCanBePastedFromANarrowTerminal(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, amdrepo.Serving(forgetfulRelease([]string{"libnowhere.so.3"})), forgetfulHost())
	screen := w.OnTerminal(w.Command("rocmup", strings.Fields("install 6.4 --with rocblas,rocfft --gpu gfx90a,gfx1100")...), 80, "")
	_, command, _ := strings.Cut(strings.ReplaceAll(screen, "\r", ""), "run:\n")
	for line := range strings.Lines(command) {
		if len(line) > 81 {
			t.Errorf("too long: %s", line)
		}
	}
	w.Sh(command).OK()
	w.WantInstalled("*6.4.4")
}
