package e2e

import (
	"os"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"rocmup/machine/host"
	"rocmup/rocm"
	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
	"rocmup/testkit/kfdsim"
	"rocmup/testkit/realrocm"
)

// wantPortable checks that a toolchain takes only the C and C++ runtimes from the host.
func wantPortable(w *testkit.World, name string) {
	w.T.Helper()
	receipt, err := rocm.ReadReceipt(w.InHome("toolchains", name))
	w.Must(err)
	if others := slices.DeleteFunc(receipt.HostLibraries, func(soname string) bool {
		return host.IsOfGlibc(soname) || soname == "libstdc++.so.6" || soname == "libgcc_s.so.1"
	}); len(others) > 0 {
		w.T.Errorf("%s leaves %v to the host", name, others)
	}
}

func TestPortableLastsThroughEveryChange(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, amdrepo.Serving(amdrepo.RPM("6.2.0", "el9"), amdrepo.RPM("6.2.4", "el9")),
		amdrepo.OnRPMDistro(amdrepo.DistroServer(t), map[string]string{"os-release": rocky9, "yum.repos.d/a.repo": metalinkRepo}))
	w.Line("install 6.2.0 --profile runtime --portable --dry-run").OK().Prints("numactl-libs")
	w.Line("install 6.2.0 --profile runtime --portable").OK().Says("portable")
	for _, line := range []string{"install 6.2.0 --with rocblas,opencl", "install 6.2.0 --without rocblas", "verify"} {
		w.Do(line)
		wantPortable(w, "6.2.0")
	}
	w.Do("update 6.2.0")
	w.Sh("rm $ROCMUP_HOME/toolchains/6.2.4/.host/lib64/libnuma.so.1; rocmup verify 6.2.4 --repair; rocmup verify").OK()
	wantPortable(w, "6.2.4")
	w.Line("list --json").OK().Prints(`"portable": true`)
	w.Sh("test -f $ROCMUP_HOME/bin/rocmup && ! test -h $ROCMUP_HOME/bin/rocmup").OK()
}

func TestPortableSaysWhichLibraryNoSourceHas(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, amdrepo.Serving(amdrepo.Apt("6.2.4", "jammy")),
		testkit.Etc(map[string]string{"os-release": "ID=arch\n"}))
	w.Line("install 6.2 --profile runtime --portable").Exits(1).Says("a portable toolchain must bring").Omits("pacman")
	w.WantNothingInstalled()
}

// The toolchain is made portable on a Debian 12 that has its libraries, and then used and changed on a bare Debian 13.
func TestPortableToolchainServesANodeWithoutLibraries(t *testing.T) {
	t.Parallel()
	admin := testkit.NewWorld(t, realrocm.Debian12.Installed)
	admin.Write("kernel.hip", realrocm.KernelSource)
	admin.Sh("rocmup install 5.2 --portable --gpu gfx906; hipcc kernel.hip -o kernel").OK()
	wantPortable(admin, "5.2.3-debian")

	node := testkit.NewWorld(t, realrocm.Bare13.Host)
	node.UseHome(admin.Home)
	node.Env["PATH"] = admin.InHome("bin") + ":/usr/bin:/bin"
	gpus := kfdsim.Attach(node, kfdsim.GPUs("gfx906")...)
	node.Sh("/sbin/ldconfig -p").OK().Omits("libnuma", "libdrm")
	realrocm.WantLaunch(node, gpus, realrocm.Cron+admin.Dir+"/kernel", "gfx906").Omits("amdgpu.ids")
	node.Sh("rocmup run -- rocminfo; rocmup run -- rocm-smi --help").OK().Prints("gfx906", "ROCm System Management")
	node.Sh("rocmup verify; rocmup install 5.2 --with rocrand; rocmup verify").OK()
	node.Sh("ls $ROCMUP_HOME/current/.host/share/doc").OK().Prints("libnuma1").Omits("libc6-dev", "perl-modules")
	wantPortable(node, "5.2.3-debian")

	// What the newer node has added still runs on the older one.
	admin.Sh("rocmup verify; hipcc kernel.hip -o kernel").OK()
	realrocm.WantKernel(admin, "kernel")
}

func TestReaderOfASharedHomeCanLockAProject(t *testing.T) {
	t.Parallel()
	owner := testkit.NewWorld(t, amdrepo.Releases("6.2.4"))
	owner.Do("install 6.2 --with rocblas --gpu gfx90a --portable")
	reader := testkit.NewWorld(t, testkit.ReaderOf(owner))
	before := testkit.ViewOf(owner.Home)
	reader.Do("pin 6.2", "sync", "sync --locked", "sync --check")
	reader.Line("add rocblas").OK().Says("no kernel files for gfx1100, gfx906")
	lock := reader.Read("rocm-toolchain.lock")
	reader.Line("add rocfft").Exits(1).Says("read-only")
	reader.Sh("mkdir other; cd other; rocmup pin 6.2 --gpu gfx90a; rocmup sync; rocmup pin 6.2 --gpu gfx906").OK()
	reader.Sh("cd other; rocmup sync").Exits(1).Says("read-only")
	if diff := cmp.Diff(before, testkit.ViewOf(owner.Home)); diff != "" {
		t.Errorf("the reader changed the home:\n%s", diff)
	}

	// It is the lock file that the owner would have got.
	owner.Must(os.WriteFile(owner.Dir+"/rocm-toolchain.toml", []byte(reader.Read("rocm-toolchain.toml")), 0o644))
	owner.Do("sync")
	if diff := cmp.Diff(owner.Read("rocm-toolchain.lock"), lock); diff != "" {
		t.Error(diff)
	}
}
