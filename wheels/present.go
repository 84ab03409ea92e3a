package wheels

import (
	"cmp"
	"fmt"
	"slices"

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
	built := leads[0].Release()
	s := manifest.WheelSet{Framework: string(framework), ROCm: cmp.Or(built, all[i].ROCm)}
	if framework == python.PyTorch {
		leads = append(leads, set.Filter(own.Matching(companions...), func(p python.Package) bool { return p.Release() == built })...)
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
		if sdk, found := own.Named("rocm"); found && all[i].Build == python.SDK && !built.IsZero() {
			s.Requirements = append(s.Requirements, "rocm[libraries,"+devicesMark+"]=="+sdk.Version)
		}
	}
	// An index is that of the same series, or of AMD's releases before it.
	for _, rows := range sources(known, framework, rocm.Exactly(s.ROCm)) {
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
	version, built := leadOf(kept.Set).version, kept.Set.ROCm
	if !r.Version.Matches(numbers(version)) || !r.ROCm.IsZero() && !r.ROCm.Selects(built) {
		return chosen, err
	}
	isNewer := err != nil || compare(version, leadOf(chosen.Set).version) > 0 || built.Compare(chosen.Set.ROCm) > 0
	if !isNewer && !stay {
		return chosen, nil
	}
	r.Version, r.ROCm = rocm.Exactly(numbers(version)), rocm.Exactly(built)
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
