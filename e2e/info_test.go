package e2e

import (
	"strings"
	"testing"

	"rocmup/testkit"
)

func TestInfoIsBriefAndNamesRealPackages(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t)
	for request, names := range map[string][]string{
		"3.0":             {"hip-hcc", "rocm-opencl: add comgr", "rocblas"},
		"6.4 --from el9":  {"hip-devel", "rocblas"},
		"7.14":            {"amdrocm-runtime7.14", "rocblas"},
		"7.12 --from amd": {"amdrocm-llvm7.12"},
	} {
		brief := w.Line("info "+request).OK().Prints(names...).Says("--all").Omits("{series}", "{gfx}").Stdout
		lines := strings.Split(brief, "\n")
		if len(lines) > 55 {
			t.Errorf("info %s has %d lines:\n%s", request, len(lines), brief)
		}
	}
	w.Line("info 7.14 --all").OK().Prints("amdrocm-blas7.14-GFX", "drop sudo").Omits("{")
}

func TestInfoOfALinkedDirectory(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t)
	dir := w.LinkableTree()
	w.Do("link mine build")
	w.Line("info mine").OK().Prints("6.1.2", dir)
	w.Line("info mine --json").OK().Prints(`"version": "6.1.2"`, `"source": "linked"`, `"default": true`, dir)
}
