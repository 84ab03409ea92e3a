package e2e

import (
	"os"
	"strings"
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
	"rocmup/testkit/fakerepo"
	"rocmup/testkit/tracer"
)

// releasesWithHeaders have the same same.h and kernels, and each its own own.h. From 6.2.4 on they have new.h.
func releasesWithHeaders(versions ...string) testkit.Option {
	var served []amdrepo.Repository
	for _, version := range versions {
		root := "./opt/rocm-" + version
		files := []fakerepo.Entry{
			fakerepo.File(root+"/include/same.h", "same\n"), fakerepo.File(root+"/include/own.h", version+"\n"),
			fakerepo.File(root+"/include/dated.h", "theirs\n"), fakerepo.File(root+"/share/kernels/a", "theirs\n"),
		}
		if version != "6.2.0" {
			files = append(files, fakerepo.File(root+"/include/new.h", "theirs\n"))
		}
		served = append(served, amdrepo.Tiny(version, amdrepo.Needing(fakerepo.Package{Name: "headers", Files: files})))
	}
	return amdrepo.Serving(served...)
}

// makeUserFiles adds and replaces files in the default toolchain in each way that people do.
const makeUserFiles = `cd $ROCMUP_HOME/current
	mkdir -p mine/empty; echo tuned > mine/db; chmod 600 mine/db; ln -s mine/db link; echo added > include/new.h
	sed -i s/same/patched/ include/same.h; echo patched >> include/own.h
	rm include/dated.h; echo mine.. > include/dated.h; touch -d 1999-01-01 include/dated.h
	mkdir ~/kernels; echo linked > ~/kernels/a; rm -r share/kernels; ln -s ~/kernels share/kernels`

func wantAdditions(w *testkit.World) {
	w.T.Helper()
	w.Sh("cd $ROCMUP_HOME/current; cat link; ls mine; stat -c %a mine/db").OK().Prints("tuned\ndb\nempty\n600\n")
}

func wantReplacements(w *testkit.World) {
	w.T.Helper()
	w.Sh("cd $ROCMUP_HOME/current; cat include/same.h include/dated.h share/kernels/a").OK().Prints("patched\nmine..\nlinked\n")
}

func TestTheUsersFilesAreCarriedThroughEveryChange(t *testing.T) {
	t.Parallel()
	for name, user := range map[string]testkit.Option{"as started": func(*testkit.World) {}, "unprivileged": testkit.Unprivileged} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := testkit.NewWorld(t, testkit.HomeInMemory, releasesWithHeaders("6.2.0", "6.2.4"), user)
			w.Do("install 6.2.0")
			w.Sh(makeUserFiles + "; sed -i '2i echo my hipcc' bin/hipcc").OK()
			for _, line := range []string{"install 6.2.0 --with rocblas", "install 6.2.0 --without rocblas"} {
				w.Line(line).OK().Says("Kept your own files").Omits("set aside")
				w.Line("gc").OK().Omits("include/", "mine/")
				w.Sh("rm -r $ROCMUP_HOME/set-aside").OK() // It has hipcc as it was before the merge.
				wantAdditions(w)
				wantReplacements(w)
				w.Sh("hipcc; cat $ROCMUP_HOME/current/include/own.h").OK().Prints("my hipcc\nhipcc 6.2.0\n6.2.0\npatched\n")
			}

			aside := w.InHome("set-aside/6.2.0")
			w.Line("update").OK().Says(aside+"/include/new.h", aside+"/include/own.h", aside+"/bin/hipcc")
			wantAdditions(w)
			wantReplacements(w)
			w.Sh("cd $ROCMUP_HOME; hipcc; cat current/include/new.h current/include/own.h set-aside/6.2.0/include/*").OK().
				Prints("hipcc 6.2.4\ntheirs\n6.2.4\nadded\n6.2.0\npatched\n").Omits("my hipcc")
			w.Sh("cd $ROCMUP_HOME/toolchains; echo later >> 6.2.4/mine/db; cat 6.2.0/mine/db").OK().Omits("later")
			w.Sh("sed -i /later/d $ROCMUP_HOME/current/mine/db").OK()

			w.Line("verify 6.2.4 --repair").OK().Prints("yours: mine/db").Says(w.InHome("set-aside/6.2.4/include/same.h"))
			w.Do("gc")
			w.Line("verify 6.2.4").OK().Prints("6.2.4: ok", "yours: link")
			wantAdditions(w)
			w.Sh("cd $ROCMUP_HOME; cat current/include/same.h current/share/kernels/a set-aside/6.2.4/include/same.h ~/kernels/a").
				OK().Prints("same\ntheirs\npatched\nlinked\n")
		})
	}
}

func TestAnUpdateToAnInstalledPatchBringsTheUsersFiles(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, testkit.HomeInMemory, releasesWithHeaders("6.2.0", "6.2.4"))
	w.InstallRuntimes("6.2.0", "6.2.4")
	w.Sh(makeUserFiles + "; cd $ROCMUP_HOME/toolchains; echo newer > 6.2.4/link").OK()
	w.Line("update").OK().Says(w.InHome("set-aside/6.2.0/link"))
	wantReplacements(w)
	w.Sh("cd $ROCMUP_HOME/current; rocminfo; cat mine/db link").OK().Prints("6.2.4\ntuned\nnewer\n")
	w.Do("rollback")
	w.Line("verify 6.2.4").OK().Omits("mine/db")
}

func TestAProjectsUpgradeBringsTheUsersFiles(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, testkit.HomeInMemory, releasesWithHeaders("6.2.0", "6.2.4"))
	w.Do("install 6.2.0 --profile runtime", "pin 6.2 --profile runtime", "sync")
	w.Sh(makeUserFiles).OK()
	w.Do("sync --upgrade", "use 6.2.4")
	wantAdditions(w)
	wantReplacements(w)
}

func TestTheDoctorsRepairKeepsTheUsersFiles(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, amdrepo.Serving(amdrepo.Apt("6.2.4", "jammy")))
	w.Do("install 6.2.4 --from jammy --profile runtime")
	w.Sh("cd $ROCMUP_HOME/current; echo added > mine; echo patched >> .info/version; rm lib/libhsa-runtime64.so*").OK()
	w.Line("doctor --fix --no-probes").Says("--repair", "Kept your own files").Omits("set aside")
	w.Sh("cd $ROCMUP_HOME/current; ls lib/libhsa-runtime64.so.1; cat mine .info/version").OK().Prints("added", "patched")
}

func TestAFileMadeWhileAChangeRunsIsCarried(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, testkit.HomeInMemory, releasesWithHeaders("6.2.0"))
	w.InstallRuntimes("6.2.0")
	moments := map[string]func(tracer.Call) bool{
		"while unpacking":   func(call tracer.Call) bool { return strings.Contains(call.Path, "librocblas") },
		"while flushing":    func(call tracer.Call) bool { return call.Kind == tracer.FlushAll },
		"before the switch": func(call tracer.Call) bool { return call.Kind == tracer.Rename && call.Path == w.InHome("state") },
	}
	trace := w.Trace("install 6.2.0 --with rocblas", func(call tracer.Call) tracer.Verdict {
		for name, isNow := range moments {
			if isNow(call) {
				w.Write(w.InHome("current/include", name), "mine")
				w.Write(w.InHome("current/include/next"), name)
				w.Must(os.Rename(w.InHome("current/include/next"), w.InHome("current/include/same.h")))
				delete(moments, name)
			}
		}
		return tracer.Verdict{}
	})
	if trace.Status != 0 || len(moments) > 0 {
		t.Fatalf("%d moments did not come:\n%s", len(moments), trace.Output)
	}
	w.Sh("cd $ROCMUP_HOME/current; ls lib/librocblas.so; cat include/while* include/before* include/same.h").OK().
		Prints("minemineminebefore the switch")
}

func TestGCSetsTheUsersFilesAside(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, testkit.HomeInMemory, releasesWithHeaders("6.2.0"), testkit.Unprivileged)
	for _, round := range []string{"first", "second"} {
		w.InstallRuntimes("6.2.0")
		w.Sh("rm -rf kernels; " + makeUserFiles + "; mkdir closed; echo " + round + " > closed/file; chmod 0 closed").OK()
		w.Do("uninstall 6.2.0")
		w.Line("gc --dry-run").OK().Prints("would set aside", "include/dated.h")
		w.Line("gc").OK().Prints(w.InHome("set-aside"))
	}
	w.Sh("cd $ROCMUP_HOME; ls trees; find set-aside ! -type d | sort; cat set-aside/*/closed/file").OK().Prints(
		"set-aside/6.2.0.2/closed/file\nset-aside/6.2.0/closed/file\nset-aside/6.2.0/include/dated.h\n"+
			"set-aside/6.2.0/include/new.h\nset-aside/6.2.0/include/own.h\nset-aside/6.2.0/include/same.h\n"+
			"set-aside/6.2.0/link\nset-aside/6.2.0/mine/db\nset-aside/6.2.0/share/kernels\n", "first\n", "second\n")
	w.WantNothingInstalled()
}

func TestGCSetsAsideWhatItCannotTellFromItsOwn(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, testkit.HomeInMemory, amdrepo.Releases("6.2.0"))
	w.InstallRuntimes("6.2.0")
	w.Sh(`cd $ROCMUP_HOME; rm -r current/.rocmup; echo > current/mine; cd trees; mkdir build-20240101
		echo > build-20240101/mine; echo > backup-20240101; ln -s build-20240101 link-20240101`).OK()
	w.Do("verify --repair --offline", "gc", "self uninstall --yes")
	w.Sh("cd $ROCMUP_HOME/trees; cat backup-20240101 link-20240101/mine").OK()
	if got := w.Sh("cd $ROCMUP_HOME/set-aside; find * -type f").OK().Stdout; got != "6.2.0/mine\n" {
		t.Errorf("got\n%s", got)
	}
}

func TestEntriesBesideTheToolchainsStayWhereTheUserPutThem(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, testkit.HomeInMemory, amdrepo.Releases("6.2.0", "6.3.1"))
	w.Do("install 6.2.0")
	const all = "toolchains/mine/file toolchains/link/file toolchains/6.3.1/file shims/script opencl/6.2.0/mine.icd"
	w.Sh("cd $ROCMUP_HOME; mkdir toolchains/mine toolchains/6.3.1; ln -s mine toolchains/link; " +
		"for file in " + all + "; do echo mine > $file; done").OK()
	for _, line := range []string{
		"set A=1", "rollback", "set A=2", "set A=3", "set A=4", "set A=5", "set A=6", "rollback 2", "verify --repair", "gc",
	} {
		w.Line(line).OK().Omits("aside")
		w.Sh("cd $ROCMUP_HOME; cat " + all).OK()
	}
	w.Line("install 6.3.1 --profile runtime").OK().Says(w.InHome("set-aside/home/toolchains/6.3.1"))
	w.Do("verify", "rollback 0", "gc")
	w.Sh("cd $ROCMUP_HOME; cat toolchains/link/file set-aside/home/toolchains/6.3.1/file set-aside/home/opencl/6.2.0/mine.icd").OK()
}

func TestSelfUninstallLeavesTheUsersFiles(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, releasesWithHeaders("6.2.0"))
	w.InstallRuntimes("6.2.0")
	w.Do("modulefiles modules")
	w.Sh(makeUserFiles + "; cd $ROCMUP_HOME; mkdir toolchains/mine; echo beside > toolchains/mine/file").OK()
	w.Line("self uninstall").Exits(1).Says("include/dated.h", "--yes")
	w.WantInstalled("*6.2.0")
	w.Line("self uninstall --yes").OK().Says(w.InHome("set-aside/6.2.0/include/dated.h"))
	w.Sh("ls -A modules/rocm; cd $ROCMUP_HOME; ls; cd set-aside; cat 6.2.0/link home/toolchains/mine/file; ls 6.2.0").OK().
		Prints("config.toml\nset-aside\ntuned\nbeside\ninclude\nlink\nmine\nshare\n").Omits(".lua")
}

func TestARepairDoesNotOpenTheUsersPrivateFiles(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, testkit.HomeInMemory, amdrepo.Releases("6.2.0"))
	w.InstallRuntimes("6.2.0")
	w.Sh("cd $ROCMUP_HOME; umask 077; echo > current/key; echo > toolchains/key").OK()
	w.Do("verify", "verify --repair")
	w.Sh("cd $ROCMUP_HOME; stat -c %a current/key toolchains/key").OK().Prints("600\n600\n")
}

func TestTheUsersFilesAreToldFromThoseOfEarlierReleases(t *testing.T) {
	t.Parallel()
	s := newStoredSite(t)
	s.Sh("cd rocmup/current; echo added > mine; sed -i '2i echo patched' .bin/hipcc").OK()
	s.Do("install 6.4.4 --with debugger")
	s.Sh("hipcc; cat rocmup/current/mine").OK().Prints("patched\nhipcc 6.4.4\nadded\n")
	first := testkit.NewWorld(t, format1)
	first.Sh("cd $ROCMUP_HOME/current; echo added > mine; echo patched >> .info/version").OK()
	first.Do("rollback 2")
	for w, want := range map[*testkit.World]string{
		s.World: "6.4.4/.bin/hipcc\n6.4.4/mine\n", first: "6.3.1/.info/version\n6.3.1/mine\n",
	} {
		w.Do("gc", "self uninstall --yes")
		if got := w.Sh("cd $ROCMUP_HOME/set-aside; find * ! -type d | sort").OK().Stdout; got != want {
			t.Errorf("got\n%swant\n%s", got, want)
		}
	}
}

func TestAKillLosesNoFileOfTheUsers(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	for line, then := range map[string]string{
		"install 6.2.0 --with rocblas": "cd $ROCMUP_HOME/current", "gc": "rocmup gc; cd $ROCMUP_HOME/set-aside/6.2.0",
	} {
		w := testkit.NewWorld(t, testkit.HomeInMemory, testkit.NoGarbageCollection, releasesWithHeaders("6.2.0"))
		w.InstallRuntimes("6.2.0")
		w.Sh("cd $ROCMUP_HOME/current; echo added > mine; sed -i s/same/patched/ include/same.h").OK()
		if line == "gc" {
			w.Do("uninstall 6.2.0")
		}
		restore := w.Checkpoint()
		for step, status := 1, -1; status != 0; step++ {
			restore()
			var seen int
			status = w.Trace(line, func(call tracer.Call) tracer.Verdict {
				isStep := call.Kind == tracer.Rename && !call.IsUnder(w.InHome("cache")) || strings.Contains(call.Path, "inventory")
				if isStep {
					seen++
				}
				return tracer.Verdict{Kill: isStep && seen == step}
			}).Status
			w.Sh(then + "; cat mine include/same.h; [ $PWD = $ROCMUP_HOME/current ] || test $(find . -type f | wc -l) = 2").OK().
				Prints("added\npatched\n")
			if status > 0 || status == 0 && step < 3 {
				t.Fatalf("%s exited %d at step %d", line, status, step)
			}
		}
	}
}
