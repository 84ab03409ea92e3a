package e2e

import (
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
)

// The upgrade that apt gets wrong, with this machine's own package sources: the
// libtinfo.so.5 that comgr loads is Debian's real one.
func TestFrom2_10To3_1AndBack(t *testing.T) {
	t.Parallel()
	testkit.NeedNoTinfo5(t)
	w := testkit.NewWorld(t,
		amdrepo.Serving(amdrepo.Apt("2.10.0", "xenial"), amdrepo.Apt("3.0.0", "xenial"), amdrepo.Apt("3.1.1", "xenial")),
		testkit.Unprivileged)
	for _, series := range []string{"2.10", "3.0", "3.1"} {
		w.Rocmup("install", series).OK()
	}
	amdrepo.WantWorking(w, "2.10.0", "2.10.0")
	for _, release := range []string{"3.0.0", "3.1.1"} {
		w.Rocmup("use", release[:3]).OK()
		amdrepo.WantWorking(w, release, release)
	}
	w.Sh(`find "$ROCMUP_HOME/toolchains/3.1.1/" -name libtinfo.so.5`).OK().Prints(".host")
	for _, release := range []string{"3.0.0", "2.10.0"} {
		w.Rocmup("rollback").OK()
		amdrepo.WantWorking(w, release, release)
	}
	// 2.10's CMake files hard-code /opt/rocm.
	w.Sh(`cat "$ROCMUP_HOME/current/lib/cmake/hip/hip-targets.cmake"`).OK().
		Prints("${_rocmup_prefix}/hsa/include").Omits("/opt/rocm")
}

func TestOpenCLOf3_0GetsWhatItDoesNotDeclare(t *testing.T) {
	t.Parallel()
	testkit.NeedNoTinfo5(t)
	w := testkit.NewWorld(t, amdrepo.OnDebian12, amdrepo.Serving(amdrepo.Apt("3.0.0", "xenial")))
	w.Plan("3.0", "--profile", "opencl").Has("rocm-opencl comgr rocm-smi-lib64 libtinfo5 !hsa-ext-rocr-dev !hcc")
	w.Rocmup("install", "3.0", "--profile", "opencl").OK()
	w.Sh("clinfo").OK().Prints("Number of devices: 1")

	// Image support crashes clinfo in 3.0, which is why it is installed only on request.
	w.Rocmup("install", "3.0", "--with", "image").OK()
	w.Sh("exec clinfo").Exits(-1)
	w.Rocmup("rollback").OK()
	w.Sh("clinfo").OK().Prints("Number of devices: 1")

	// Both are really needed.
	for _, library := range []string{"libamd_comgr.so.1.0", "libtinfo.so.5.0"} {
		w.Exec("sh", "-ec",
			`file=$(find "$ROCMUP_HOME/current/" -type f -name "$0"); mv "$file" aside; clinfo; mv aside "$file"`, library).
			OK().Prints("Number of devices: 0")
	}
}
