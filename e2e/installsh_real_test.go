package e2e

import (
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"rocmup/internal/testkit"
)

// kernelSource says what the HIP runtime makes of this machine.
const kernelSource = `#include <hip/hip_runtime.h>
#include <cstdio>

__global__ void twice(int *x) { *x *= 2; }

int main() {
  int count = 0;
  std::puts(hipGetErrorName(hipGetDeviceCount(&count)));
}
`

// newcomer is an unprivileged user with kernel.hip and without rocmup or Go.
// Debian's packages are in their cache, to spare the network.
func newcomer(t *testing.T) *testkit.World {
	t.Helper()
	needDebian12(t)
	w := withoutRocmup(testkit.NewWorld(t))
	realHome(t)
	w.Env["ROCMUP_CACHE"] = w.Dir + "/cache"
	// Another test may rename a file meanwhile. What is not copied is fetched.
	w.Exec("cp", "-r", realCache(t), w.Env["ROCMUP_CACHE"])
	w.Write("kernel.hip", kernelSource)
	w.DropRoot()
	return w
}

// expectKernel checks that a program holds gfx906 code, and reaches the HIP runtime.
func expectKernel(w *testkit.World, program string) {
	w.T.Helper()
	want := "hipErrorNoDevice"
	if _, err := os.Stat("/dev/kfd"); err == nil {
		want = "hip"
	}
	shim := w.Home + "/shims/"
	w.Exec(shim+"roc-obj-ls", program).OK().Prints("amdgcn-amd-amdhsa--gfx906")
	w.Exec(w.Home+"/bin/rocmup", "run", "5.2", "--", "./"+program).OK().Prints(want)
}

// tracing starts a command line whose use of files expectOnlyThePrefix can check.
const tracing = "strace -f --seccomp-bpf -qq -z -A -o $HOME/trace -e trace=openat,open,execve -e signal=none "

var (
	tracedPath = regexp.MustCompile(`(?:openat|open|execve)\((?:AT_FDCWD, )?"(/[^"]+)"`)
	rocmFile   = regexp.MustCompile(`(?i)rocm|hip|hsa|amd(gcn|gpu|ocl|_comgr|devicelibs)|clang|/(ld\.)?lld|llvm`)
)

// expectOnlyThePrefix checks that every file of ROCm or its compiler that was
// opened or run lies in the home, and that those which must be used were.
func expectOnlyThePrefix(w *testkit.World, used ...string) {
	w.T.Helper()
	var inside strings.Builder
	for _, match := range tracedPath.FindAllStringSubmatch(textOf(w, "trace"), -1) {
		path, err := filepath.EvalSymlinks(match[1])
		switch {
		case err != nil: // A temporary file.
		case strings.HasPrefix(path, w.Home+"/trees/"):
			inside.WriteString(match[1] + "\n")
		case strings.HasPrefix(path, filepath.Dir(w.Dir)), strings.HasPrefix(path, "/usr/share/cmake"), strings.Contains(path, "libdrm_amdgpu"):
			// The test's own files, CMake's modules for HIP, and the host's library for its kernel driver.
		case rocmFile.MatchString(path):
			w.T.Errorf("%s came from outside the prefix", match[1])
		}
	}
	for _, name := range used {
		if !strings.Contains(inside.String(), name) {
			w.T.Errorf("the trace shows no %s from the prefix", name)
		}
	}
}

// sourceRepository holds the checkout as it is now, committed or not.
var sourceRepository = testkit.Once("rocmup.git", func(dir string) error {
	commit := exec.Command("sh", "-ec", `tar -C "$0" -c --exclude=./.git --exclude=./.tools --exclude=./dist . | tar -x
		git init -q; git add -A; git -c user.name=test -c user.email=test@example.invalid commit -qm Snapshot`, testkit.Checkout())
	commit.Dir = dir
	if output, err := commit.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return nil
})

// giveGo lets a newcomer build, with caches that last between runs.
func giveGo(t *testing.T, w *testkit.World) {
	t.Helper()
	names := []string{"GOROOT", "GOPROXY", "GOSUMDB", "GOCACHE", "GOMODCACHE"}
	output, err := exec.Command("go", append([]string{"env"}, names...)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	for i, value := range strings.Split(strings.TrimSpace(string(output)), "\n") {
		w.Env[names[i]] = value
	}
	w.Env["PATH"] += ":" + w.Env["GOROOT"] + "/bin"
	if os.Geteuid() == 0 {
		dir := testkit.CacheDir(t, "go")
		if err := os.Chown(dir, testkit.Nobody, testkit.Nobody); err != nil {
			t.Fatal(err)
		}
		w.Env["GOCACHE"], w.Env["GOMODCACHE"] = dir+"/build", dir+"/modules"
	}
	w.Sh("git config --global safe.directory '*'").OK()
}

func TestInstallShFromSourceToACompiledKernel(t *testing.T) {
	t.Parallel()
	testkit.NeedTools(t, "git", "strace", "bash")
	// The two run in turn, so that the second finds the first's build in the cache.
	t.Run("fresh clone", func(t *testing.T) {
		w := newcomer(t)
		giveGo(t, w)
		w.Env["SHELL"] = "/bin/bash"
		// With AMD's server out of reach, a plain install takes Debian's build.
		w.MirrorAMD(closedServer())
		w.Sh("git clone -q "+sourceRepository(t)+" clone; cd clone; ./install.sh; test -z \"$(git status --porcelain)\"").OK().
			Says("5.2.3-debian", ".bashrc").Prints("rocmup doctor")
		w.Exec("env", "-u", "ROCMUP_HOME", "bash", "-elc", `test "$(id -u)" != 0
			rocmup install 5.2
			`+tracing+`sh -c 'hipcc --offload-arch=gfx906 kernel.hip -o kernel && ./kernel'
			rocmup use system; test -z "${ROCM_PATH-}${LD_LIBRARY_PATH-}"; if ./kernel; then exit 9; fi
			rocmup rollback; ./kernel`).OK().Prints("hip")
		expectKernel(w, "kernel")
		expectOnlyThePrefix(w, "hipcc", "clang", "lld", "hip_runtime.h", "ocml.bc", "libamdhip64.so", "libhsa-runtime64.so")
	})
	t.Run("git URL, piped", func(t *testing.T) {
		w := newcomer(t)
		giveGo(t, w)
		repository := sourceRepository(t)
		w.Sh("sh -s -- --no-toolchain --git file://" + repository + " < " + repository + "/install.sh").OK()
		// This shell is set up before there is a toolchain, and shows no prompt.
		w.Exec("sh", "-elc", "rocmup install 5.2; hipcc --offload-arch=gfx906 kernel.hip -o kernel; ./kernel; rocmup use system; rocmup rollback; ./kernel").OK()
		expectKernel(w, "kernel")
	})
}

// closedServer is the URL of a server that has stopped.
func closedServer() string {
	server := httptest.NewServer(nil)
	server.Close()
	return server.URL
}
