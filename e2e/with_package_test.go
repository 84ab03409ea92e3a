package e2e

import (
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
)

func TestWithTakesAPackagesName(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, amdrepo.Releases("6.4.3", "6.4.4"))
	const sample = "$ROCMUP_HOME/current/share/hip/samples/square.cpp"
	w.Do("install 6.4.3 --with hip-samples", "install 6.4.3 --with rocfft", "update", "verify")
	w.Sh("ls "+sample+"; rocmup list; rocmup info 6.4").OK().Prints("6.4.4", "hip-samples")

	w.Line("install 6.4 --with hip-sample").Exits(1).Says("no component or package", "hip-samples")
	w.Line("install 6.4 --with amdgpu-dkms").Exits(1).Says("kernel driver")
	w.Line("install 6.4 --without hip-doc").Exits(1).Says("hip-doc")

	w.Do("install 6.4 --without hip-samples")
	w.Sh("! test -e " + sample + " && rocmup list | grep 6.4.4").OK().Omits("hip-samples")

	w.Do("pin 6.4 --with hip-samples", "sync", "sync --check")
	w.Sh("ls " + sample + "; cat *.lock").OK().Prints("hip-samples")
}
