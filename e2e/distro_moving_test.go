package e2e

import (
	"net/http/httptest"
	"path/filepath"
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
	"rocmup/testkit/fakerepo"
)

func TestFromDistroFollowsASuiteThatHasMoved(t *testing.T) {
	t.Parallel()
	var packages []fakerepo.Package
	for name, version := range map[string]string{
		"libamdhip64-6": "6.4.3-5", "libamdhip64-10": "7.2.1-2", "libamdhip64-dev": "7.2.1-2", "libamd-comgr4": "7.2.4+dfsg-1",
		"libhsa-runtime64-1": "7.2.1-1", "rocminfo": "7.2.4-1", "rocm-smi": "7.2.0-1", "rocm-opencl-icd": "7.2.1-2",
		"rocm-device-libs-22": "7.2.4-1", "rocm-device-libs-23": "7.2.4-1", "opencl-c-headers": "3.0",
	} {
		packages = append(packages, fakerepo.Package{Name: name, Version: version})
	}
	packages = append(packages, fakerepo.Package{Name: "hipcc", Version: "7.2.4-1", Depends: "rocm-device-libs-22"})
	server := httptest.NewServer(fakerepo.Apt{Suite: "forky", Packages: packages, Key: amdrepo.TinySigner}.Site())
	t.Cleanup(server.Close)

	w := testkit.NewWorld(t)
	root := w.Sysroot("ID=debian\nVERSION_CODENAME=forky", "2.42")
	w.Write(filepath.Join(root, "etc/apt/sources.list"), "deb [trusted=yes] "+server.URL+" forky main\n")
	for _, request := range []string{"", "7.2", "7"} {
		w.Line("install --from distro --dry-run --sysroot "+root+" "+request).OK().
			Says("debian-14", "6.4.3", "7.2.1").
			Prints("7.2.1", "libamdhip64-10", "libamd-comgr4", "rocm-device-libs-22").
			Omits("libamdhip64-6", "rocm-device-libs-23")
	}
	for _, request := range []string{"6.4", "7.0"} {
		w.Line("install --from distro --dry-run --sysroot "+root+" "+request).Exits(1).
			Says("7.2.1", "rocmup install --from distro")
	}

	w.AddGPU(root, "0x67df") // ROCm 6.4 drives this card, and 7 does not.
	w.Line("install --from debian-14 --dry-run --sysroot "+root).Exits(1).Says("7.2.1", "cannot drive gfx803")
}
