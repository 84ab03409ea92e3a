package doctor

import (
	"testing"

	"rocmup/rocm"
)

func TestAToolchainIsJudgedByTheHeadersThatItsLaunchersWouldChoose(t *testing.T) {
	gcc := func(m machine, version string) {
		m.Write("/usr/lib/gcc/x86_64-linux-gnu/"+version+"/crtbegin.o", "")
		m.Dir("/usr/include/c++/" + version)
	}
	for _, s := range []scenario{
		{name: "all are too new", machine: with(func(m machine) { gcc(m, "16") }), tree: release("6.2.4", 18),
			want: []string{"warning cxx-headers"}, says: []string{"GCC 16", "GCC 14", "rocmup install 6.2.4"}},
		{name: "the host has older ones too", machine: with(func(m machine) { gcc(m, "16"); gcc(m, "13") }), tree: release("6.2.4", 18)},
		{name: "the toolchain has its own", machine: with(func(m machine) { gcc(m, "16") }),
			tree: func(m machine) { m.ROCm("", "6.2.4", 18); m.Dir("/.host/include/c++/14") }},
	} {
		t.Run(s.name, func(t *testing.T) {
			request := s.request(t)
			request.Toolchain.Name, request.Toolchain.Source, request.Toolchain.Build = "6.2.4", rocm.AMD, "jammy"
			request.Toolchain.LinkedDir, request.Current = "", request.Toolchain
			s.check(t, examine(t, request).Findings)
		})
	}
}
