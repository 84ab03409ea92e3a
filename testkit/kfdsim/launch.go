package kfdsim

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"rocmup/rocm"
)

const logFile = "dev/kfdsim.log"

// Launch is one dispatch of a program's kernel. The runtime's copy and fill kernels are not counted.
type Launch struct {
	// GPU is the real target of the GPU, whatever it passes for.
	GPU rocm.Target
	// Code is the target that the kernel was compiled for.
	Code   rocm.Target
	Kernel string
}

// TakeLaunches returns the launches since the last call.
func (s *Simulator) TakeLaunches() (launches []Launch) {
	s.t.Helper()
	path := filepath.Join(s.dir, logFile)
	log, err := os.ReadFile(path)
	if err == nil {
		err = os.Truncate(path, 0)
	}
	if err != nil {
		s.t.Fatal(err)
	}
	for line := range strings.Lines(string(log)) {
		var launch Launch
		var flags uint32
		if _, err := fmt.Sscanf(line, "launch %s %s %v", &launch.GPU, &launch.Kernel, &flags); err != nil {
			continue // It notes a request that the driver does not know.
		}
		for target, model := range models {
			if model.elfMachine == uint8(flags) {
				launch.Code = target
			}
		}
		launches = append(launches, launch)
	}
	return launches
}
