package e2e

import (
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
	"rocmup/testkit/kfdsim"
	"rocmup/testkit/realrocm"
)

// hipcc reads a variable, and CMake asks rocm_agent_enumerator.
func TestRealCompilersBuildForAPinsGPUsOnlyInItsProject(t *testing.T) {
	t.Parallel()
	realrocm.ForEach(t, func(t *testing.T, build *realrocm.Build) {
		w := testkit.NewWorld(t, build.Installed)
		kfdsim.Attach(w, kfdsim.GPUs("gfx1030")...)
		w.Write("k.hip", "")
		const targets = `rocm_agent_enumerator; hipcc -### -c ~/k.hip 2>&1 | grep -o '"-target-cpu" "gfx[0-9a-f]*"'`
		enterProject(w, "project", "version = \""+build.Toolchain(t)+"\"\ngpus = [\"gfx90a\"]\n")
		w.Sh(targets).OK().Prints("gfx90a\n", `"gfx90a"`).Omits("gfx1030")
		w.WorkDir = w.Dir
		w.Sh(targets).OK().Prints("gfx1030\n", `"gfx1030"`).Omits("gfx90a")
	})
}

func TestACompilerWithNoGPUToBuildForIsPointedOutOnce(t *testing.T) {
	t.Parallel()
	const notice = "No AMD GPU was found"
	w := testkit.NewWorld(t, amdrepo.Releases("6.2.4", "6.4.4"), testkit.Mounted("/sys", t.TempDir()))
	w.Line("install 6.4 --profile runtime").OK().Omits(notice)
	w.Line("install 6.4 --profile dev").OK().Says(notice, "run: rocmup install 6.4.4 --gpu GFX")
	w.Line("install 6.4 --with rocblas").OK().Omits(notice)
	w.Line("install 6.2 --gpu gfx90a").OK().Omits(notice)
}
