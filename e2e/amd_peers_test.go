package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
)

func TestAptsChoiceFor3_0HasNoDevices(t *testing.T) {
	t.Parallel()
	for release, devices := range map[string]string{"2.10.0": "1", "3.0.0": "0"} {
		w := testkit.NewWorld(t, amdrepo.RealApt(amdrepo.Apt(release, "xenial"), "xenial", amdrepo.RadeonKey))
		w.Sh("apt-get --yes install --download-only rocm-opencl-dev").OK()
		// The variables stand for what the packages' scripts write to /etc.
		w.Sh(`for deb in var/cache/apt/archives/*.deb; do dpkg-deb -x "$deb" root; done
			rocm=$PWD/root/opt/rocm; mkdir vendors; echo libamdocl64.so > vendors/amdocl64.icd
			export OPENCL_VENDOR_PATH=$PWD/vendors
			LD_LIBRARY_PATH=$rocm/lib:$rocm/hsa/lib:$rocm/opencl/lib/x86_64 $rocm/opencl/bin/x86_64/clinfo`).
			OK().Prints("Number of platforms: 1", "Number of devices: "+devices)
	}
}

func TestRealAptAcceptsTheRepositories(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		repository          amdrepo.Repository
		suite               string
		key                 amdrepo.Key
		request, dependency string
	}{
		{amdrepo.Apt("3.1.1", "xenial"), "xenial", amdrepo.RadeonKey, "rocm-opencl", "hsakmt-roct"},
		{amdrepo.Apt("4.3.0", "ubuntu"), "ubuntu", amdrepo.RadeonKey, "rocm-opencl", "comgr"},
		{amdrepo.Apt("6.4.4", "jammy"), "jammy", amdrepo.RadeonKey, "rocm-opencl-runtime", "hsa-rocr"},
		{amdrepo.Core("debian12", "7.12.0"), "stable", amdrepo.CoreKey, "amdrocm-core7.12-gfx110x",
			"amdrocm-sparse7.12-gfx110x"},
		{amdrepo.Core("debian12", "7.14.0", "7.14.1"), "stable", amdrepo.CoreKey, "amdrocm-core7.14-gfx1151",
			"amdrocm-blas-host7.14"},
	} {
		w := testkit.NewWorld(t, amdrepo.RealApt(c.repository, c.suite, c.key))
		w.Sh("apt-get --yes install --download-only " + c.request).OK()
		w.Sh("ls var/cache/apt/archives").OK().Prints(c.dependency + "_")
	}
}

func TestRealDnfAcceptsTheRepositories(t *testing.T) {
	t.Parallel()
	testkit.NeedTools(t, "dnf", "unshare")
	for _, c := range []struct {
		repository                amdrepo.Repository
		key                       amdrepo.Key
		checks, request, wantFile string
	}{
		{amdrepo.RPM("3.1.1", "yum"), amdrepo.RadeonKey, "gpgcheck=0", "rocm-opencl-devel",
			"opt/rocm-3.1.0/lib/libhsakmt.so.1"},
		{amdrepo.RPM("6.4.4", "el9"), amdrepo.RadeonKey, "gpgcheck=1", "rocm-opencl-runtime",
			"usr/lib64/libdrm_amdgpu.so.1"},
		{amdrepo.RPM("6.2.4", "zyp"), amdrepo.RadeonKey, "gpgcheck=0\nrepo_gpgcheck=1", "rocminfo",
			"opt/rocm-6.2.4/lib/libhsa-runtime64.so.1"},
		{amdrepo.Core("rhel9", "10.1.0"), amdrepo.CoreKey, "gpgcheck=1\nrepo_gpgcheck=1", "amdrocm-core10.1-gfx942",
			"opt/rocm/core-10.1/.kpack/solver_gfx942.kpack"},
	} {
		t.Run(c.repository.URL, func(t *testing.T) {
			t.Parallel()
			w := testkit.NewWorld(t)
			w.Write("dnf.conf", "[main]\n")
			w.Write("repos/all.repo",
				fmt.Sprintf("[rocm]\nbaseurl=%s\ngpgkey=file://%s\n%s\n[base]\nbaseurl=file://%s\ngpgkey=file://%s\n"+
					"gpgcheck=1\n",
					c.repository.LocalURL(t), c.key.Path(t), c.checks, amdrepo.DistroRPM().
						Dir(t), amdrepo.DistroKey.Path(t)))
			w.Sh(`unshare --map-root-user dnf --assumeyes --noplugins --config "$PWD/dnf.conf" --releasever 9 ` +
				`--installroot "$PWD/root" --setopt "reposdir=$PWD/repos" install ` + c.request).OK()
			if _, err := os.Stat(filepath.Join(w.Dir, "root", c.wantFile)); err != nil {
				t.Error(err)
			}
		})
	}
}
