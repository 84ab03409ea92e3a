package wheels

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"rocmup/internal/fault"
	"rocmup/internal/set"
	"rocmup/machine/host"
	"rocmup/machine/python"
	"rocmup/manifest"
	"rocmup/rocm"
)

// present describes the ROCm build of a framework that the environment has, as a plan for some GPUs.
func (d Destination) present(known *manifest.Manifest, framework python.Framework, gpus []rocm.Target) (Plan, bool) {
	env, own := d.read(), d.own()
	all := env.Frameworks()
	i := slices.IndexFunc(all, func(f python.Installed) bool { return f.Framework == framework && f.Build.IsROCm() })
	leads := own.Matching(map[python.Framework]string{python.PyTorch: "torch", python.JAX: "jax-rocm*"}[framework])
	if i < 0 || len(leads) == 0 {
		return Plan{}, false
	}
	s, built := manifest.WheelSet{Framework: string(framework), ROCm: all[i].ROCm}, labelOf(leads[0].Version)
	if framework == python.PyTorch {
		leads = append(leads, set.Filter(own.Matching(companions...), func(p python.Package) bool {
			return labelOf(p.Version) == built
		})...)
	}
	for _, p := range leads {
		if all[i].Build == python.Split && p.Name != "torchaudio" {
			p.Name += "[" + devicesMark + "]"
		}
		s.Requirements = append(s.Requirements, p.Name+"=="+p.Version)
	}
	if framework == python.JAX {
		for _, p := range own.Matching("jax", "jaxlib") {
			s.FromPyPI = append(s.FromPyPI, p.Name+"=="+p.Version)
		}
		if all[i].Build == python.SDK && built != "" {
			s.Requirements = append(s.Requirements, "rocm[libraries,"+devicesMark+"]=="+string(built))
		}
	}
	// An index is that of the same series, or of AMD's releases before it.
	for _, rows := range sources(known, framework, built.release()) {
		oldest := rows[len(rows)-1]
		if isSplit(oldest) == isSplit(s) && (oldest.ROCm.Series() == s.ROCm.Series() ||
			isSplit(s) && oldest.Listed && oldest.ROCm.Major <= s.ROCm.Major) {
			s.Index, s.Triton = oldest.Index, oldest.Triton
			break
		}
	}
	if tritons := own.Tritons(); len(tritons) == 1 && !isSplit(s) {
		s.Triton = tritons[0].Name
	}
	plan := Plan{Framework: framework, Set: s, GPUs: gpus, Code: gpus, Override: env.Override()}
	if v := numbers(plan.Override); !v.IsZero() {
		plan.Code = []rocm.Target{host.TargetNumbered(uint64(v.Major), uint64(v.Minor), uint64(v.Patch))}
	}
	return plan, true
}

// Choose is the package's Choose for this environment. It keeps a ROCm build that the request allows in place of an
// older one, and with stay also in place of a newer one, as long as it can be completed.
func (d Destination) Choose(known *manifest.Manifest, r Request, stay bool) (Plan, error) {
	chosen, err := Choose(known, r)
	kept, found := d.present(known, r.Framework, r.GPUs)
	if !found {
		return chosen, err
	}
	version, built := leadOf(kept.Set).version, builtFor(kept.Set)
	if !r.Version.Matches(numbers(version)) || !r.ROCm.IsZero() && !r.ROCm.matches(built) {
		return chosen, err
	}
	isNewer := err != nil || compare(version, leadOf(chosen.Set).version) > 0 || compare(built, builtFor(chosen.Set)) > 0
	if !isNewer && !stay {
		return chosen, nil
	}
	r.Version, r.ROCm = rocm.Exactly(numbers(version)), built.release()
	switch offered, missing := Choose(known, r); {
	case missing == nil && leadOf(offered.Set).version == version:
		// What is missing comes from the index, and what is there stays.
		offered.Set.Requirements = slices.Clone(offered.Set.Requirements)
		for i, text := range offered.Set.Requirements {
			if wanted := parseRequirement(text); isCompanion(wanted.name) && kept.pinned(wanted.name) != "" {
				offered.Set.Requirements[i] = wanted.name + wanted.extras + "==" + kept.pinned(wanted.name)
			}
		}
		kept = offered
	case isNewer:
		kept.isUnlisted = true
	default:
		return chosen, nil
	}
	kept.Notes = append(set.Filter(chosen.Notes, func(note string) bool { return !slices.Contains(kept.Notes, note) }),
		kept.Notes...)
	if isNewer && err == nil {
		kept.instead = "to take the older set, run: " + chosen.command()
		kept.Notes = append(kept.Notes, fmt.Sprintf("Keeping %s %s, which is newer than %s.\n\t%s",
			r.Framework.Title(), version, chosen.Title(), kept.instead))
	}
	return kept, nil
}

// earlierSet is what a framework was before the last change of its version. It is stored in the environment.
type earlierSet struct {
	Format    int              `json:"format"`
	Framework python.Framework `json:"framework"`
	// Other names a build that is not ROCm's. The fields below are then empty.
	Other        string        `json:"other,omitempty"`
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
	replaced := in.Replaced()
	if len(replaced) == 0 {
		return nil
	}
	var devices []rocm.Target
	for _, p := range in.own().Matching("rocm-sdk-device-*") {
		devices = append(devices, rocm.Target(strings.TrimPrefix(p.Name, "rocm-sdk-device-")))
	}
	plan, found := in.present(in.Known, in.Plan.Framework, in.Plan.GPUs)
	if found && isSplit(plan.Set) && plan.Override == "" && len(devices) > 0 {
		plan.GPUs, plan.Code = devices, devices
	}
	s := plan.Set
	if found && leadOf(s).version == leadOf(in.Plan.Set).version {
		return nil
	}
	earlier := earlierSet{earlierFormat, in.Plan.Framework, "", s.ROCm, s.Index, s.Requirements, s.FromPyPI, s.Triton,
		plan.GPUs, plan.Code, plan.Override}
	if !found {
		earlier.Other = strings.Join(replaced.Strings(), ", ")
	}
	text, err := json.MarshalIndent(earlier, "", "  ")
	if err != nil {
		return err
	}
	return replaceFile(in.ownFile(earlierFile), string(text)+"\n")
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
	case err == nil && e.Other != "":
		return Plan{}, fault.Errorf("the set before was not a ROCm build: %s", e.Other).
			Next("to return to it, run `rocmup wheels --unguard`, and install it as you did then")
	case err != nil || e.Format != earlierFormat || len(e.Requirements) == 0 || len(e.Code) == 0:
		return Plan{}, fault.Errorf("cannot read %s: %w", d.ownFile(earlierFile),
			cmp.Or(err, errors.New("it is damaged, or from a later rocmup"))).Then(choose)
	}
	return Plan{Framework: e.Framework, GPUs: e.GPUs, Code: e.Code, Override: e.Override, Set: manifest.WheelSet{
		Framework: string(e.Framework), ROCm: e.ROCm, Index: e.Index, Requirements: e.Requirements, FromPyPI: e.FromPyPI,
		Triton: e.Triton}}, nil
}
