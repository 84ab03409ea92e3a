package e2e

import (
	"strings"
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
)

// What no plan may hold: the kernel driver, CUDA's packages, and the duplicates with a release in their name.
const neverPlanned = " !rock-dkms !rocm-dkms !*nvcc !*nvidia !miopen-opencl !comgr[0-9]* !rocminfo[0-9]* " +
	"!rocm-opencl[0-9]* !amdrocm-runtime !amdrocm-blas"

func TestEveryEraInstallsAndRuns(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		repository                amdrepo.Repository
		request, release, planned string
	}{
		{amdrepo.Apt("2.7.0", "xenial"), "2.7.0", "2.7.0", "hip_hcc hcc"},
		{amdrepo.Apt("2.10.0", "xenial"), "2.10", "2.10.0", "hip_hcc hcc hsa-ext-rocr-dev"},
		{amdrepo.Apt("3.1.1", "xenial"), "3.1", "3.1.1", "hip-hcc hcc hsa-ext-rocr-dev"},
		{amdrepo.Apt("4.3.0", "ubuntu"), "4.3.0", "4.3.0", "hip-rocclr llvm-amdgpu rocm-smi-lib"},
		{amdrepo.Apt("5.0.2", "ubuntu"), "5.0", "5.0.2", "hip-runtime-amd rocm-llvm rocm-ocl-icd"},
		{amdrepo.Apt("5.7.1", "jammy"), "5.7.1", "5.7.1", "hipcc hsa-rocr amd-smi-lib"},
		{amdrepo.Apt("6.4.4", "jammy"), "6", "6.4.4", "hipcc !rocm-opencl-icd-loader"},
		{amdrepo.Apt("7.2.4", "jammy"), "7.2", "7.2.4", "hipcc rocm-core"},
		{amdrepo.Core("debian12", "7.12.0"), "7.12 --gpu gfx1100", "7.12.0", "amdrocm-blas7.12-gfx110x !*gfx94x"},
		{amdrepo.Core("debian12", "7.14.0", "7.14.1"), "7.14.0 --gpu gfx1151", "7.14.0",
			"amdrocm-blas7.14-gfx1151 amdrocm-blas-host7.14 !*gfx942"},
		{amdrepo.Core("debian12", "10.1.0", "10.2.0"), "10.1 --gpu gfx942", "10.1.0", "amdrocm-dnn10.1-gfx942 !*10.2*"},
		{amdrepo.RPM("3.1.1", "yum"), "3.1 --from el7 --allow-unsigned", "3.1.1", "rocm-opencl-devel hsa-rocr-dev"},
		{amdrepo.RPM("4.3.0", "yum"), "4.3.0 --from el7", "4.3.0", "hip-rocclr"},
		{amdrepo.RPM("5.0.2", "centos8"), "5.0 --from el8", "5.0.2", "hip-devel rocblas-devel"},
		{amdrepo.RPM("6.4.4", "el9"), "6.4 --from el9", "6.4.4", "hip-devel miopen-hip"},
		{amdrepo.RPM("6.2.4", "zyp"), "6.2 --from zyp", "6.2.4", "rocm-opencl-icd-loader"},
		{amdrepo.Core("rhel9", "10.1.0"), "10.1 --from rhel9 --gpu gfx1100", "10.1.0",
			"amdrocm-blas-devel10.1 amdrocm-blas10.1-gfx1100"},
		{amdrepo.Tarball("7.10.0", "gfx1151"), "7.10 --gpu gfx1151 --allow-unsigned", "7.10.0-therock", "*gfx1151*"},
	} {
		t.Run(c.request, func(t *testing.T) {
			t.Parallel()
			w := testkit.NewWorld(t, amdrepo.OnDebian12, amdrepo.Serving(c.repository))
			request := append(strings.Fields(c.request), "--profile", "full")
			w.Plan(request...).Has(c.planned + neverPlanned)
			w.Rocmup(append([]string{"install"}, request...)...).OK()
			release := strings.TrimSuffix(c.release, "-therock")
			amdrepo.WantWorking(w, c.release, release)
			// Before 5.2 this is reached through an absolute link in the package.
			w.Sh(`grep -a ` + release + ` "$ROCMUP_HOME/current/lib/librocblas.so.1" > /dev/null`).OK()
			w.Rocmup("verify").OK()
		})
	}
}

func TestADebuggerWithoutItsPythonDoesNotFailTheProfile(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, amdrepo.OnDebian12, amdrepo.Serving(amdrepo.Apt("6.4.4", "jammy")))
	w.Rocmup("install", "6.4", "--profile", "full").OK().Says("warning", "libpython3.10.so.1.0")
	w.Rocmup("use", "system").OK()
	w.Rocmup("use", "6.4").OK()
}

func TestUpdateTakesTheNewestPatchWithTheSameComponents(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		served   []amdrepo.Repository
		old, new string
	}{
		{[]amdrepo.Repository{amdrepo.Apt("6.4.3", "jammy"), amdrepo.Apt("6.4.4", "jammy")}, "6.4.3", "6.4.4"},
		{[]amdrepo.Repository{amdrepo.Core("debian12", "7.14.0", "7.14.1")}, "7.14.0", "7.14.1"},
	} {
		w := testkit.NewWorld(t, amdrepo.OnDebian12, amdrepo.Serving(c.served...))
		w.Rocmup("install", c.old, "--with", "rocfft", "--gpu", "gfx1100").OK()
		w.Rocmup("update").OK()
		amdrepo.WantWorking(w, c.new, c.new)
		w.Sh(`ls "$ROCMUP_HOME/current/lib"`).OK().Prints("librocfft.so.1").Omits("librocrand")
		w.Rocmup("update").OK()
		w.Rocmup("rollback").OK()
		amdrepo.WantWorking(w, c.old, c.old)
	}
}

func TestOnePlanNeverMixesReleases(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, amdrepo.OnDebian12, amdrepo.Serving(amdrepo.Core("debian12", "7.14.0", "7.14.1")))
	for request, want := range map[string]string{"7.14.0": "7.14.0-0", "7.14": "7.14.1-0"} {
		for _, planned := range w.Plan(request, "--profile", "full", "--gpu", "gfx942").Packages {
			if planned.Version != want {
				t.Errorf("%s takes %s %s", request, planned.Name, planned.Version)
			}
		}
	}
}

func TestGPUIsAskedForOnlyWhereThereIsGPUCode(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, amdrepo.OnDebian12, amdrepo.Serving(amdrepo.Core("debian12", "10.1.0", "10.2.0"),
		amdrepo.Tarball("7.10.0", "gfx1151")))
	blind := w.Sysroot("ID=debian\nVERSION_ID=12", "2.36")
	w.Plan("10.1", "--sysroot", blind).Has("amdrocm-llvm10.1 !*gfx*")
	w.Rocmup("install", "10.1", "--with", "rocblas", "--dry-run", "--sysroot", blind).Exits(1).Says("--gpu")
	w.Rocmup("install", "7.10", "--allow-unsigned", "--dry-run", "--sysroot", blind).Exits(1).Says("--gpu")
	w.Plan("10.1", "--with", "rocblas", "--gpu", "gfx942,gfx1151").
		Has("*blas10.1-gfx942 *blas10.1-gfx1151 !*gfx1100 !amdrocm-blas10.1")
	w.Rocmup("install", "10.1", "--with", "rocblas", "--gpu", "gfx906").Exits(1).Says("gfx906")

	w.AddGPU(blind, "0x744c") // Radeon RX 7900 XTX
	w.Plan("10.1", "--with", "rocblas", "--sysroot", blind).Has("*blas10.1-gfx1100 !*gfx942")
}

func TestReleaseNewerThanTheManifest(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, amdrepo.OnDebian12, amdrepo.Serving(amdrepo.Core("debian12", "10.9.0")))
	w.Rocmup("install", "10.9").OK().Says("newer than")
	amdrepo.WantWorking(w, "10.9.0", "10.9.0")
	w.Rocmup("install", "10.8").Exits(1).Says("10.8")
}

func TestSiteManifestAddsAReleaseAndAFix(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, amdrepo.OnDebian12, amdrepo.Serving(amdrepo.Apt("6.4.9", "jammy")))
	w.With(testkit.SiteManifest(`release = [{ version = "6.4.9", llvm = 19 }]
[[fix]]
packages = ["rocminfo"]
add = "rocm-cmake"
reason = "the site's scripts want it"
`))
	w.Rocmup("list", "--available").OK().Prints("6.4.9")
	w.Rocmup("install", "6.4", "--profile", "runtime", "--dry-run", "--json").OK().
		Prints("rocm-cmake", "the site's scripts want it")
	w.Rocmup("install", "6.4").OK()
	amdrepo.WantWorking(w, "6.4.9", "6.4.9")
}
