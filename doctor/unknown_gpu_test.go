package doctor

import "testing"

func TestAnUnknownGPUIsCalledUnknown(t *testing.T) {
	runScenarios(t, []scenario{{
		name: "newer than the table", machine: func(m machine) { m.GPU(0x7fff, 130100) }, release: "10.2.0",
		want: []string{"warning gpu-unsupported"}, says: []string{"gfx1310", "is unknown", "--refresh"},
	}})
}
