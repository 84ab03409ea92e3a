package e2e

import (
	"strconv"
	"strings"
	"testing"

	"rocmup/internal/testkit"
)

func TestGPUFlagKeepsOnlyItsKernels(t *testing.T) {
	t.Parallel()
	w := worldWith(t, "6.2.4")
	kernels := func(want string) {
		t.Helper()
		if got := w.Sh(`ls $ROCMUP_HOME/current/lib/rocblas/library | grep -o 'gfx[0-9a-f]*' | xargs`).OK().Stdout; got != want+"\n" {
			t.Fatalf("got kernels for %q, want %q", got, want)
		}
	}
	w.Rocmup("install", "6.2", "--with", "rocblas", "--gpu", "GFX90a:xnack-").OK().Says("Left out the kernel files of gfx1100, gfx906")
	kernels("gfx90a")
	w.Sh("rocmup run 6.2 -- printenv HCC_AMDGPU_TARGET").OK().Prints("gfx90a\n")

	w.Rocmup("install", "6.2", "--gpu", "gfx906").OK().Says("1 package,")
	kernels("gfx906 gfx90a")
	w.Sh("rocmup run 6.2 -- printenv HCC_AMDGPU_TARGET").OK().Prints("gfx906,gfx90a\n")

	// This one runs on the kernels of gfx1100, through HSA_OVERRIDE_GFX_VERSION.
	w.Rocmup("install", "6.2", "--gpu", "gfx1103").OK()
	kernels("gfx1100 gfx906 gfx90a")
	w.Sh("rocmup rollback && rocmup rollback && rocmup verify").OK()
	kernels("gfx90a")
}

func TestGPUFlagTakesNoKernelsAway(t *testing.T) {
	t.Parallel()
	w := worldWith(t, "6.2.4")
	w.Sh("rocmup install 6.2 --with rocblas && rocmup install 6.2 --gpu gfx90a").OK()
	w.Sh("ls $ROCMUP_HOME/current/lib/rocblas/library; rocmup run 6.2 -- printenv HCC_AMDGPU_TARGET").OK().Prints("gfx906.dat", "gfx1100.dat", "\ngfx90a\n")
}

func TestGPUFlagShrinksRealRocBLAS(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t)
	sh := inDebian13(t, w)
	sh("rocmup install 5.7.1 --profile runtime --with rocblas --gpu gfx1030").OK().Says("gfx906")
	targets := sh(`find $ROCMUP_HOME/current/ -path '*rocblas*' -name '*gfx*' | grep -o 'gfx[0-9a-f]*' | sort -u`).OK().Stdout
	if targets != "gfx1030\n" {
		t.Errorf("kernel files are there for %q", targets)
	}
	number := func(script string) float64 {
		value, err := strconv.ParseFloat(strings.TrimSpace(sh(script).OK().Stdout), 64)
		if err != nil {
			t.Fatal(err)
		}
		return value / 1e9
	}
	kept := number(`du -sb $ROCMUP_HOME/current/ | cut -f1`)
	whole := number(`awk '/"installed_size"/ {sum += $2} END {printf "%.0f", sum}' $ROCMUP_HOME/current/.rocmup/receipt.json`)
	t.Logf("%.2f GB of %.2f GB", kept, whole)
	if whole-kept < 1 {
		t.Errorf("only %.2f GB of %.2f GB were saved", whole-kept, whole)
	}
}
