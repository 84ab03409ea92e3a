package e2e

import (
	"slices"
	"strings"
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
)

// Without rocmup, each stand-in's loader finds the platform only through the settings that the real one reads.
func TestStandInOpenCLLoadersReadTheVariablesOfTheirEra(t *testing.T) {
	t.Parallel()
	const (
		vendorPath = "OPENCL_VENDOR_PATH=vendors"
		vendors    = "OCL_ICD_VENDORS=vendors/"
		noSlash    = "OCL_ICD_VENDORS=vendors"
		fileNames  = "OCL_ICD_FILENAMES=libamdocl64.so"
	)
	for _, c := range []struct {
		release, suite string
		working        []string
	}{
		{"2.7.0", "xenial", nil},
		{"2.10.0", "xenial", []string{vendorPath}},
		{"3.1.1", "xenial", []string{vendorPath}},
		{"4.3.0", "ubuntu", []string{vendors, fileNames}},
	} {
		w := testkit.NewWorld(t)
		w.NeedUserNamespaces()
		w.Write("vendors/amdocl64.icd", "libamdocl64.so\n")
		w.Exec("sh", "-ec", `for name in rocm-opencl hsa-rocr-dev hsakmt-roct; do
			dpkg-deb -x "$0"/pool/main/?/$name/*.deb root; done`, amdrepo.Apt(c.release, c.suite).Dir(t)).OK()
		w.Env["LD_LIBRARY_PATH"] = strings.TrimSuffix(w.Sh(`find root -name 'lib*.so*' -printf '%h:'`).OK().Stdout, ":")
		// Only the test's /etc is visible, so that no driver of the host's is found.
		clinfo := func(setUp string) testkit.Result {
			return w.Exec("unshare", "--map-root-user", "--mount", "sh", "-ec",
				"mount -t tmpfs none /etc; "+setUp+" $(find root -name clinfo)")
		}
		clinfo("mkdir /etc/OpenCL; cp -r vendors /etc/OpenCL;").OK().Prints("Number of platforms: 1")
		for _, setting := range []string{vendorPath, vendors, noSlash, fileNames} {
			if slices.Contains(c.working, setting) {
				clinfo(setting).OK().Prints("Number of platforms: 1")
			} else {
				clinfo(setting).Exits(1).Says("clGetPlatformIDs(-1001)")
			}
		}
	}
}
