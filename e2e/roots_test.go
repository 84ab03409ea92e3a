package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"testing"

	"rocmup/home"
	"rocmup/rocm"
	"rocmup/store"
	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
	"rocmup/testkit/fakerepo"
	"rocmup/testkit/scripted"
)

func TestGCKeepsThePackagesOfASyncedProject(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, testkit.HomeInMemory, amdrepo.Releases("6.2.0", "6.3.1"))
	w.Sh("mkdir app; cd app; rocmup pin 6.2.0 --profile runtime; rocmup sync").OK()
	w.InstallRuntimes("6.3.1")
	w.Line("list").OK().Says("6.2.0 is used by " + w.Dir + "/app").Omits("6.3.1 is used")
	w.Line("list --json").OK().Prints(w.Dir + "/app")
	w.Line("uninstall 6.2.0 6.3.1").OK().Says("6.2.0 is used by " + w.Dir + "/app")
	w.Line("gc --cache").OK().Prints("kept packages in the cache for " + w.Dir + "/app")

	// AMD has other contents under the same names now.
	w.With(amdrepo.Serving(amdrepo.Tiny("6.2.0", amdrepo.Change("rocminfo", func(p *fakerepo.Package) {
		p.Files = append(p.Files, fakerepo.File("./opt/rocm-6.2.0/rebuilt", ""))
	}))))
	w.Line("install 6.2.0 --dry-run").OK()
	w.Do("gc")
	w.Sh("cd app; rocmup sync --locked; test ! -e $ROCMUP_HOME/toolchains/6.2.0/rebuilt").OK()

	w.Must(os.RemoveAll(w.Dir + "/app"))
	w.Line("uninstall 6.2.0").OK().Omits("used by")
	if freed := collect(w, ""); freed.CacheBytes == 0 {
		t.Errorf("with the project gone, gc freed %+v", freed)
	}
	w.Sh("rmdir $ROCMUP_HOME/roots").OK()
}

func TestGCKeepsAnotherHomesPackages(t *testing.T) {
	t.Parallel()
	for name, cacheOf := range map[string]func(first *testkit.World) string{
		"a cache apart": func(first *testkit.World) string { return first.Dir + "/cache" },
		"one home's":    func(first *testkit.World) string { return first.InHome("cache") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			releases := amdrepo.Releases("6.2.0", "6.3.1")
			first, second := testkit.NewWorld(t, testkit.HomeInMemory, releases), testkit.NewWorld(t, releases)
			first.Env["ROCMUP_CACHE"], second.Env["ROCMUP_CACHE"] = cacheOf(first), cacheOf(first)
			first.InstallRuntimes("6.2.0")
			second.InstallRuntimes("6.3.1")
			for _, pair := range [][2]*testkit.World{{first, second}, {second, first}} {
				pair[0].Line("gc").OK().Prints("kept packages in the cache for " + pair[1].Home)
				pair[1].ServeAMD(http.NotFoundHandler())
				pair[1].Sh("rm $ROCMUP_HOME/current/bin/rocminfo; rocmup verify --repair").OK()
			}
			first.Do("gc --cache")
			second.Sh("rm $ROCMUP_HOME/current/bin/rocminfo; rocmup verify --repair").OK()
			second.Must(os.RemoveAll(second.Home))
			if freed := collect(first, ""); freed.CacheBytes == 0 {
				t.Errorf("with the other home gone, gc freed %+v", freed)
			}
		})
	}
}

func TestModulesFollowEachChange(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, scripted.Toolchains)
	w.Do("modulefiles modules --format lua", "set MINE=1 --for 3.1", "use 3.1 --force")
	w.Sh("cd modules/rocm; grep MINE 3.1.0.lua; grep 3.1.0 .modulerc.lua; echo '-- mine' >> 3.1.0.lua").OK()
	w.Line("uninstall 2.10").OK().Says(w.InHome("set-aside/modules/3.1.0.lua"))
	w.Sh("ls modules/rocm").OK().Omits("2.10.0")
	w.Write("modules/rocm/3.1.0.lua", "-- by hand")
	w.Line("rollback").OK().Omits("warning")
	w.Sh("cd modules/rocm; ls; cat 3.1.0.lua").OK().Prints("2.10.0.lua\n3.1.0.lua\n-- by hand")

	w.Must(os.RemoveAll(w.Dir + "/modules"))
	w.Do("uninstall 2.10", "gc")
	w.Sh("test ! -e modules; rmdir $ROCMUP_HOME/roots").OK()
}

func TestAModuleSetsTheVariablesForItsNodesGPUs(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, scripted.Toolchains)
	w.Do("set MINE=everywhere", "modulefiles modules")
	_, err := store.Open(home.Home{Dir: w.Home}, store.Options{}).Change(t.Context(), "doctor --fix", func(c *store.Change) error {
		return errors.Join(
			c.Set("2.10.0", "amd 0x73ff 0x1638", rocm.Overlay{Set: rocm.Settings{"MINE": "two"}}),
			c.Set("2.10.0", "amd 0x744c", rocm.Overlay{Set: rocm.Settings{"MINE": "one"}}))
	})
	w.Must(err)
	w.Env["MODULEPATH"] = w.Dir + "/modules"
	for want, ids := range map[string][]string{"two": {"0x73ff", "0x1638"}, "one": {"0x744c"}, "everywhere": {"0x73ff"}} {
		for i, id := range ids {
			device := fmt.Sprintf("%s/drm/renderD%d/device/", want, 128+i)
			w.Write(device+"vendor", "0x1002\n")
			w.Write(device+"device", id+"\n")
		}
		for _, lmod := range []bool{true, false} {
			w.Exec("unshare", "--map-root-user", "--mount", "sh", "-ec", "mount --bind "+want+" /sys/class\n"+
				testkit.ModuleFunction(t, lmod)+"rocmup run -- printenv MINE; module load rocm; printenv MINE").OK().
				Prints(want + "\n" + want + "\n")
		}
	}
}

func TestAModuleWhoseToolchainIsGoneRefusesToLoad(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, scripted.Toolchains, testkit.OpenToOthers)
	w.Sh("rocmup modulefiles modules; cp -r modules copy; rocmup uninstall 3.1; rm -r linked/2.10.0").OK()
	w.Env["MODULEPATH"] = w.Dir + "/copy"
	for _, lmod := range []bool{true, false} {
		for _, name := range []string{"2.10.0", "3.1.0"} {
			w.Sh(testkit.ModuleFunction(t, lmod)+"module load rocm/"+name+" || echo refused; printenv ROCM_PATH || true").OK().
				Prints("refused").Says("ROCm "+name, "no longer installed").Omits("toolchains/")
		}
	}
}

func TestASharedHomeKeepsAnUninstalledToolchainForOthersJobs(t *testing.T) {
	t.Parallel()
	owner := testkit.NewWorld(t, testkit.HomeInMemory, amdrepo.Releases("6.2.0", "6.3.1"))
	reader := testkit.NewWorld(t, testkit.ReaderOf(owner))
	owner.InstallRuntimes("6.2.0")
	owner.LinkableTree()
	// The wait counts from the uninstall, and not from the install.
	const longAgo = "touch -h -d '8 days ago' $ROCMUP_HOME/trees/* $ROCMUP_HOME/state"
	owner.Sh("rocmup install 6.3.1; rocmup link mine build; " + longAgo).OK()
	owner.Line("uninstall 6.3.1 mine").OK().Says("gc --force")
	owner.Do("set A=1", "use system", "rollback", "verify --repair")
	owner.Line("gc").OK().Prints("6.3.1 are spared until").Says("gc --force")
	reader.Sh("cd $ROCMUP_HOME; toolchains/6.3.1/bin/rocminfo; ls opencl/6.3.1/*.icd toolchains/mine/bin").OK().Prints("rocminfo 6.3.1")
	reader.Line("run 6.3.1 -- true").Exits(1)

	owner.Sh(longAgo + "; rocmup gc").OK().Prints("removed unused files of 6.3.1")
	owner.Sh("cd $ROCMUP_HOME; ls toolchains/ opencl/").OK().Omits("6.3.1", "mine")
	owner.Do("uninstall 6.2.0", "gc --force")
	owner.WantNothingInstalled()
}

func TestASourceBuildThatIsUpgradedLosesTheVersionThatItWasGiven(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t)
	w.Write("tree/bin/rocminfo", "#!/bin/sh\necho ran\n")
	build := func(version string) string {
		return "cd tree; mkdir -p lib; date > lib/libamdhip64.so." + version + "; ln -sf libamdhip64.so." + version + " lib/libamdhip64.so"
	}
	w.Sh(build("6.2.60204") + "; rocmup link mine . --version 6.2.4").OK()
	w.Sh(build("6.2.60204") + "; rocmup run 6.2 -- rocminfo").OK()
	w.Sh(build("6.4.60401")+"; rocmup run 6.2 -- rocminfo").Exits(1).Says("not installed", "mine")
}

func TestALinkedDirectoryAnswersOnlyToTheVersionThatItHas(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ before, upgrade string }{
		"version file": {"mkdir .info; echo 6.2.4-139 > .info/version", "echo 6.4.1-83 > .info/version"},
		"conda": {"mkdir conda-meta; echo {} > conda-meta/rocr-runtime-6.2.4-h0.json",
			"mv conda-meta/* conda-meta/rocr-runtime-6.4.1-h0.json"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := testkit.NewWorld(t)
			w.Write("tree/bin/rocminfo", "#!/bin/sh\necho ran\n")
			w.Sh("cd tree; " + c.before + "; rocmup link mine .; rocmup link 6.2.4 .; ROCMUP_TOOLCHAIN=6.2.4 rocminfo; " + c.upgrade).OK()
			for _, version := range []string{"6.2", "6.2.4"} {
				w.Sh("ROCMUP_TOOLCHAIN=" + version + " rocminfo").Exits(1).Says("not installed")
			}
			w.Do("uninstall 6.2.4")
			if got := w.Toolchains()[0].Version; got == "6.2.4" {
				t.Errorf("list says %s", got)
			}
			w.Sh("rocminfo").OK().Prints("ran")
			w.Line("verify").OK().Says("verify mine --repair")
			w.Sh("rocmup verify --repair; ROCMUP_TOOLCHAIN=6.4 rocminfo").OK().Prints("ran")
		})
	}
}
