package doctor

import (
	"strings"
	"testing"

	"rocmup/home"
	"rocmup/testkit/fakemachine"
)

func TestABuildDirectoryOfAnotherToolchainIsReportedInAPinnedProject(t *testing.T) {
	request := scenario{machine: radeon6800, tree: release("6.2.4", 18)}.request(t)
	files := fakemachine.Empty(t)
	request.Dir, request.Installed.Home = files.Path("/project"), home.Home{Dir: files.Path("/home")}
	files.Write("/project/build/CMakeCache.txt", "hip_DIR:PATH="+request.Installed.Home.Prefix("5.7.1")+"/lib/cmake/hip\n")
	if got := printed(examine(t, request).Findings); strings.Contains(got, "5.7.1") {
		t.Errorf("without a pin, got:\n%s", got)
	}
	files.Write("/project/.rocm-version", "6.2\n")
	if got := printed(examine(t, request).Findings); !strings.Contains(got, "5.7.1") || !strings.Contains(got, "-Uhip_DIR") {
		t.Errorf("got:\n%s", got)
	}
}
