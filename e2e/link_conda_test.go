package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"rocmup/testkit"
)

// condaPrefix makes a prefix from conda-forge's real builds.
func condaPrefix(w *testkit.World, name string, packages ...string) string {
	w.T.Helper()
	testkit.NeedTools(w.T, "micromamba")
	prefix := filepath.Join(w.Dir, name)
	w.Run(condaCommand(prefix, w.Dir, packages...)).OK()
	return prefix
}

func condaCommand(prefix, home string, packages ...string) *exec.Cmd {
	create := exec.Command("micromamba", append([]string{"create", "--quiet", "--yes", "--always-copy", "-p", prefix,
		"-c", "conda-forge"}, packages...)...)
	create.Env = append(os.Environ(), "MAMBA_ROOT_PREFIX="+testkit.CachePath("conda"), "HOME="+home)
	return create
}

func TestCondaPrefixesAreLinkedRunAndLeftAlone(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t)
	if _, err := os.Stat("/usr/lib/x86_64-linux-gnu/libpci.so.3"); err != nil {
		testkit.Skip(t, "needs libpci3")
	}
	old := condaPrefix(w, "old", "rocminfo=2.7.0")
	recent := condaPrefix(w, "recent", "rocr-runtime=6.3.3", "rocm-smi")
	describe := func() string { return w.Sh(`find old recent -printf '%p %y %s %T@ %C@\n' | sort`).OK().Stdout }
	before := describe()

	w.Rocmup("link", "conda-2.7", old).OK()
	w.Rocmup("link", "conda-6.3", recent).OK()
	w.Rocmup("list").OK().Prints("conda-2.7", "2.7.0", "conda-6.3", "6.3.3")

	// It exits 8 from within the real 2.7 runtime, which finds no driver.
	w.Rocmup("use", "conda-2.7").OK()
	w.Sh("rocminfo").Exits(8).Prints("HSA_STATUS_ERROR_OUT_OF_RESOURCES")

	w.Rocmup("use", "conda-6.3").OK()
	w.Sh("rocm-smi --help").OK().Prints("--showdriverversion")
	w.Sh("rocm-smi").Says("amdgpu not found in modules")
	// conda's lib holds its own libstdc++ and libdrm, and its bin much that is not ROCm.
	// 2.7's hsa/lib holds only links into lib, through which $ORIGIN would be wrong.
	for _, name := range []string{"conda-2.7", "conda-6.3"} {
		w.Rocmup("run", name, "--", "sh", "-c", `echo "[$LD_LIBRARY_PATH]"`).OK().Prints("[]")
	}
	// Its commands come first, and its other programs last.
	w.Write("mine/rocm-smi", "#!/bin/sh\necho mine\n")
	w.Write("mine/openssl", "#!/bin/sh\necho my openssl\n")
	for _, apply := range []string{"rocmup run conda-6.3 -- sh -c", `eval "$(rocmup env)"; eval`} {
		w.Sh(`PATH=$HOME/mine:`+w.Bin+`:/usr/bin:/bin; `+apply+` 'openssl; rocm-smi --help; eu-readelf --version'`).
			OK().Prints("my openssl", "--showdriverversion", "elfutils")
	}
	w.Sh(`ls "$ROCMUP_HOME/shims"`).OK().Prints("rocm-smi").Omits("eu-readelf", "openssl")

	for _, command := range [][]string{{"uninstall", "conda-2.7"}, {"uninstall", "conda-6.3"}, {"gc"}} {
		w.Rocmup(command...).OK()
	}
	if after := describe(); after != before {
		t.Errorf("the linked prefixes were changed:\n%s",
			w.Exec("diff", w.Write("before", before), w.Write("after", after)).Stdout)
	}
}
