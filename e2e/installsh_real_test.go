package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/kfdsim"
	"rocmup/testkit/realrocm"
)

// sourceRepository holds the checkout as it is now, committed or not.
var sourceRepository = testkit.Once("rocmup.git", func(dir string) error {
	commit := exec.Command("sh", "-ec", `tar -C "$0" -c --exclude=./.git --exclude=./.tools --exclude=./dist . | tar -x
		git init -q; git add -A
		git -c user.name=test -c user.email=test@example.invalid commit -qm Snapshot`, testkit.Checkout())
	commit.Dir = dir
	if output, err := commit.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return nil
})

// giveGo lets a newcomer build, with caches that last between runs. Its build cache starts as hard links to the tests'.
func giveGo(t *testing.T, w *testkit.World) {
	t.Helper()
	names := []string{"GOROOT", "GOPROXY", "GOSUMDB", "GOFLAGS", "GOCACHE", "GOMODCACHE"}
	output, err := exec.Command("go", append([]string{"env"}, names...)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	for i, value := range strings.Split(strings.TrimSuffix(string(output), "\n"), "\n") {
		w.Env[names[i]] = value
	}
	w.Env["PATH"] += ":" + w.Env["GOROOT"] + "/bin"
	if os.Geteuid() == 0 {
		dir := testkit.CacheDir(t, "go")
		// Across file systems the links fail, and the build is only slower.
		w.Run(exec.Command("sh", "-ec", `mkdir -p "$1/build"; cp -aln "$0"/?? "$1/build" || true
			find "$1" -maxdepth 2 -type d -exec chown "$2" {} +`, w.Env["GOCACHE"], dir, fmt.Sprint(testkit.Nobody))).OK()
		w.Env["GOCACHE"], w.Env["GOMODCACHE"] = dir+"/build", dir+"/modules"
	}
	w.Sh("git config --global safe.directory '*'").OK()
}

func TestInstallShFromSourceToACompiledKernel(t *testing.T) {
	t.Parallel()
	testkit.NeedTools(t, "git", "strace", "bash")
	// The two run in turn, so that the second finds the first's build in the cache.
	t.Run("fresh clone", func(t *testing.T) {
		w := testkit.NewWorld(t, realrocm.Newcomer)
		giveGo(t, w)
		w.Env["SHELL"] = "/bin/bash"
		// With AMD's server out of reach, a plain install takes Debian's build.
		w.MirrorAMD(testkit.StoppedServer())
		w.Sh("git clone -q "+sourceRepository(t)+
			" clone; cd clone; ./install.sh; test -z \"$(git status --porcelain)\"").OK().
			Says("5.2.3-debian", ".bashrc").Prints("rocmup doctor")
		kfdsim.Attach(w, kfdsim.GPUs("gfx906")...)
		w.Exec("env", "-u", "ROCMUP_HOME", "bash", "-elc", `
			rocmup install 5.2
			`+realrocm.Tracing+`sh -c 'hipcc --offload-arch=gfx906 kernel.hip -o kernel && ./kernel'
			rocmup use system; test -z "${ROCM_PATH-}${LD_LIBRARY_PATH-}"
			rocmup rollback; ./kernel`).OK().Prints("launched")
		realrocm.WantKernel(w, "kernel")
		realrocm.WantOnlyThePrefix(w, "hipcc", "clang", "lld", "hip_runtime.h", "ocml.bc", "libamdhip64.so",
			"libhsa-runtime64.so")
	})
	t.Run("git URL, piped", func(t *testing.T) {
		w := testkit.NewWorld(t, realrocm.Newcomer)
		giveGo(t, w)
		repository := sourceRepository(t)
		w.Sh("sh -s -- --no-toolchain --git file://" + repository + " < " + repository + "/install.sh").OK()
		kfdsim.Attach(w, kfdsim.GPUs("gfx906")...)
		// This shell is set up before there is a toolchain, and shows no prompt.
		w.Exec("sh", "-elc",
			"rocmup install 5.2; hipcc --offload-arch=gfx906 kernel.hip -o kernel; ./kernel; rocmup use system; "+
				"rocmup rollback; ./kernel").OK()
		realrocm.WantKernel(w, "kernel")
	})
}
