package e2e

import (
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
)

func TestGPUFlagKeepsOnlyItsKernels(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, amdrepo.Releases("6.2.4"))
	kernels := func(want string) {
		t.Helper()
		if got := w.Sh(`ls $ROCMUP_HOME/current/lib/rocblas/library | grep -o 'gfx[0-9a-f]*' | xargs`).OK().
			Stdout; got != want+"\n" {
			t.Fatalf("got kernels for %q, want %q", got, want)
		}
	}
	w.Rocmup("install", "6.2", "--with", "rocblas", "--gpu", "GFX90a:xnack-").OK().
		Says("gfx1100", "gfx906")
	kernels("gfx90a")
	w.Sh("rocmup run 6.2 -- printenv HCC_AMDGPU_TARGET").OK().Prints("gfx90a:xnack-\n")

	w.Rocmup("install", "6.2", "--gpu", "gfx906").OK().Says("1 package,")
	kernels("gfx906 gfx90a")
	w.Sh("rocmup run 6.2 -- printenv HCC_AMDGPU_TARGET").OK().Prints("gfx906,gfx90a:xnack-\n")

	// This one runs on the kernels of gfx1100, through HSA_OVERRIDE_GFX_VERSION.
	w.Rocmup("install", "6.2", "--gpu", "gfx1103").OK()
	kernels("gfx1100 gfx906 gfx90a")
	w.Sh("rocmup rollback && rocmup rollback && rocmup verify").OK()
	kernels("gfx90a")
}

func TestGPUFlagKeepsFeatures(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, amdrepo.Releases("6.2.4"))
	for _, step := range [][2]string{
		{"--gpu gfx90a", "gfx90a"},
		// The compiler refuses a processor both with and without a feature.
		{"--gpu gfx90a:xnack+", "gfx90a:xnack+"},
		{"--gpu gfx90a:xnack-,gfx906", "gfx906,gfx90a:xnack+,gfx90a:xnack-"},
		{"--without gfx90a", "gfx906"},
	} {
		w.Sh("rocmup install 6.2 " + step[0] + `; echo "[$(rocmup run -- printenv HCC_AMDGPU_TARGET)]"`).OK().Prints("[" + step[1] + "]")
	}
}

func TestGPUFlagTakesNoKernelsAway(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, amdrepo.Releases("6.2.4"))
	w.Sh("rocmup install 6.2 --with rocblas && rocmup install 6.2 --gpu gfx90a").OK()
	w.Sh("ls $ROCMUP_HOME/current/lib/rocblas/library; rocmup run 6.2 -- printenv HCC_AMDGPU_TARGET").OK().
		Prints("gfx906.dat", "gfx1100.dat", "\ngfx90a\n")
}
