package realrocm

import (
	"path/filepath"
	"regexp"
	"strings"

	"rocmup/testkit"
)

// Tracing starts a command line whose use of files WantOnlyThePrefix can check.
const Tracing = "strace -f --seccomp-bpf -qq -z -A -o $HOME/trace -e trace=openat,open,execve -e signal=none "

var (
	tracedPath = regexp.MustCompile(`(?:openat|open|execve)\((?:AT_FDCWD, )?"(/[^"]+)"`)
	rocmFile   = regexp.MustCompile(`(?i)rocm|hip|hsa|amd(gcn|gpu|ocl|_comgr|devicelibs)|clang|/(ld\.)?lld|llvm`)
)

// WantOnlyThePrefix checks that every file of ROCm or its compiler that was
// opened or run lies in the home, and that those which must be used were.
func WantOnlyThePrefix(w *testkit.World, used ...string) {
	w.T.Helper()
	var inside strings.Builder
	for _, match := range tracedPath.FindAllStringSubmatch(w.Read("trace"), -1) {
		path, err := filepath.EvalSymlinks(match[1])
		switch {
		case err != nil: // A temporary file.
		case strings.HasPrefix(path, w.Home+"/trees/"):
			inside.WriteString(match[1] + "\n")
		case strings.HasPrefix(path, filepath.Dir(w.Dir)), strings.HasPrefix(path, "/usr/share/cmake"):
			// The test's own files, and CMake's modules for HIP.
		case strings.Contains(path, "libdrm"), strings.HasPrefix(path, "/dev/"):
			// The host's library for its kernel driver, and the runtime's shared memory.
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
