package wheels

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"strings"

	"rocmup/internal/fault"
	"rocmup/internal/set"
	"rocmup/machine/python"
	"rocmup/manifest"
	"rocmup/rocm"
)

// earlierSet is what a framework was before the last change of its version. It is stored in the environment.
type earlierSet struct {
	Format    int              `json:"format"`
	Framework python.Framework `json:"framework"`
	// Foreign marks a build that is not for ROCm.
	Foreign      bool          `json:"foreign"`
	ROCm         rocm.Version  `json:"rocm"`
	Index        string        `json:"index"`
	Requirements []string      `json:"requirements"`
	FromPyPI     []string      `json:"from_pypi"`
	Triton       string        `json:"triton"`
	GPUs         []rocm.Target `json:"gpus"`
	Code         []rocm.Target `json:"code"`
	Override     string        `json:"override"`
}

const earlierFile, earlierFormat = "earlier.json", 1

// rememberPresent stores the set that is about to be replaced.
func (in Installation) rememberPresent() error {
	var devices []rocm.Target
	for _, p := range in.own().Matching("rocm-sdk-device-*") {
		devices = append(devices, rocm.Target(strings.TrimPrefix(p.Name, "rocm-sdk-device-")))
	}
	plan, found := in.present(in.Known, in.Plan.Framework, in.Plan.GPUs)
	if !found {
		plan = in.foreign()
	} else if isSplit(plan.Set) && plan.Override == "" && len(devices) > 0 {
		plan.GPUs, plan.Code = devices, devices
	}
	s := plan.Set
	if len(s.Requirements) == 0 || leadOf(s).version == leadOf(in.Plan.Set).version {
		return nil
	}
	text, err := json.MarshalIndent(earlierSet{earlierFormat, in.Plan.Framework, !found, s.ROCm, s.Index, s.Requirements,
		s.FromPyPI, s.Triton, plan.GPUs, plan.Code, plan.Override}, "", "  ")
	if err != nil {
		return err
	}
	return replaceFile(in.ownFile(earlierFile), string(text)+"\n")
}

// foreign describes the CUDA or CPU build that the environment has. A label such as +cu128 names PyTorch's index for it.
func (in Installation) foreign() Plan {
	plan := Plan{GPUs: in.Plan.GPUs}
	lead, found := in.own().Named(string(in.Plan.Framework))
	if !found {
		return plan
	}
	if _, label, has := strings.Cut(lead.Version, "+"); has {
		plan.Set.Index = "https://download.pytorch.org/whl/" + label
	}
	plan.Set.Requirements = set.Map(set.Filter(in.own().Matching(parts[in.Plan.Framework]...), func(p python.Package) bool {
		return p.Release().IsZero() && !strings.Contains(p.Name, "rocm") && !p.IsAlias()
	}), func(p python.Package) string { return exactly(p.Name, p.Version).String() })
	return plan
}

// Earlier is the plan that returns to the set before the last change.
func (d Destination) Earlier() (Plan, error) {
	var e earlierSet
	text, err := os.ReadFile(d.ownFile(earlierFile))
	if err == nil {
		err = json.Unmarshal(text, &e)
	}
	const choose = "to take another set, name it, as in: rocmup wheels torch==2.12"
	switch {
	case errors.Is(err, os.ErrNotExist):
		return Plan{}, fault.Errorf("rocmup has replaced no wheels in %s, so there is nothing to undo", d.Dir).Then(choose)
	case err != nil || e.Format != earlierFormat || len(e.Requirements) == 0 || len(e.GPUs) == 0:
		return Plan{}, fault.Errorf("cannot read %s: %w", d.ownFile(earlierFile),
			cmp.Or(err, errors.New("it is damaged, or from a later rocmup"))).Then(choose)
	}
	return Plan{Framework: e.Framework, GPUs: e.GPUs, Code: e.Code, Override: e.Override, isForeign: e.Foreign,
		Set: manifest.WheelSet{Framework: string(e.Framework), ROCm: e.ROCm, Index: e.Index, Requirements: e.Requirements,
			FromPyPI: e.FromPyPI, Triton: e.Triton}}, nil
}
