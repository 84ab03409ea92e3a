package main

import (
	"cmp"
	"slices"

	"rocmup/home"
	"rocmup/internal/fault"
	"rocmup/internal/plain"
	"rocmup/internal/progress"
	"rocmup/internal/set"
	"rocmup/rocm"
)

// contentsJSON is what an installed toolchain has.
type contentsJSON struct {
	Profile           rocm.Profile     `json:"profile"`
	Components        []rocm.Component `json:"components"`
	OmittedComponents []rocm.Component `json:"omitted_components"`
	GPUs              []rocm.Target    `json:"gpus"`
	Kernels           []rocm.Target    `json:"kernels"`
	OmittedKernels    []rocm.Target    `json:"omitted_kernels"`
	Packages          []plannedJSON    `json:"packages"`
}

func contentsOf(h home.Home, t rocm.Toolchain) (*contentsJSON, error) {
	receipt, err := rocm.ReadReceipt(h.Tree(t.Tree))
	if err != nil {
		return nil, fault.Errorf("cannot tell what %s has: %w", t.Name, err).Next("run: rocmup verify %s", t.Name)
	}
	return &contentsJSON{
		Profile:           t.Selection.Profile,
		Components:        list(t.Components),
		OmittedComponents: list(set.Union(receipt.OmittedComponents, t.Selection.Without)),
		GPUs:              list(t.Selection.GPUs),
		Kernels:           list(set.Without(receipt.KernelTargets(), receipt.OmittedGPUs)),
		OmittedKernels:    list(receipt.OmittedGPUs),
		Packages:          packagesAsJSON(receipt.Packages),
	}, nil
}

func (a *cli) printInstalledContents(t rocm.Toolchain, contents contentsJSON) {
	a.print("")
	a.printTable(slices.DeleteFunc([][]string{
		{"Contents:", t.Contents()},
		{"Components:", plain.Join(contents.Components)},
		{"Builds for:", plain.Join(contents.GPUs)},
		{"Kernels:", plain.Join(contents.Kernels)},
		{"Left out:", plain.Join(slices.Concat(plain.Strings(contents.OmittedComponents),
			plain.Strings(contents.OmittedKernels)))},
	}, func(row []string) bool { return row[1] == "" }))
	rows := [][]string{{"INSTALLED PACKAGE", "VERSION", "DOWNLOAD", "REASON"}}
	for _, p := range slices.SortedFunc(slices.Values(contents.Packages),
		func(a, b plannedJSON) int { return cmp.Compare(a.Name, b.Name) }) {
		rows = append(rows, []string{p.Name, p.Version, progress.Bytes(p.Size), p.Reason})
	}
	a.print("")
	a.printTable(rows)
}
