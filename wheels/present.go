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

// Unsatisfied lists what the environment's other packages require of a framework, and a plan does not give them.
func (d Destination) Unsatisfied(plan Plan) (demands []string) {
	env, version := d.read(), numbers(leadOf(plan.Set).version)
	for _, p := range set.Filter(d.own(), func(p python.Package) bool { return !isAmong(p.Name, parts[plan.Framework]) }) {
		for _, need := range env.Needs(p) {
			if need.Name != string(plan.Framework) || need.Extra != "" {
				continue
			}
			if bound, _ := parseBound(need.Bound); !bound.Matches(version) {
				demands = append(demands, fmt.Sprintf("%s requires %s%s", p, need.Name, need.Bound))
			}
		}
	}
	return demands
}

// Choose is the package's Choose for this environment. It keeps a ROCm build that the request allows in place of an
// older one. As long as the build can be completed, it also keeps it in place of a newer one: with stay, or if that
// would break another package and was not named.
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
	var holders []string
	if !isNewer && r.Version.IsZero() && r.ROCm.IsZero() {
		holders = set.Without(d.Unsatisfied(chosen), d.Unsatisfied(kept))
	}
	if !isNewer && !stay && len(holders) == 0 {
		return chosen, nil
	}
	switch offered, isOffered := completed(known, r, kept); {
	case isOffered:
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
	} else if len(holders) > 0 {
		kept.Notes = append(kept.Notes, fmt.Sprintf("Keeping %s %s, because %s.\n\tto take the newest all the same, run: %s",
			r.Framework.Title(), version, holders[0], chosen.command()))
	}
	return kept, nil
}

// completed is the index's set for a build that is installed. What is missing comes from it, and what is there stays.
func completed(known *manifest.Manifest, r Request, kept Plan) (Plan, bool) {
	version := leadOf(kept.Set).version
	r.Version, r.ROCm = rocm.Exactly(numbers(version)), rocm.Exactly(kept.Set.ROCm)
	offered, err := Choose(known, r)
	if err != nil || leadOf(offered.Set).version != version {
		return Plan{}, false
	}
	offered.Set.Requirements = set.Map(offered.Set.Requirements, func(text string) string {
		if wanted := parseRequirement(text); isCompanion(wanted.name) && kept.pinned(wanted.name) != "" {
			return wanted.name + wanted.extras + "==" + kept.pinned(wanted.name)
		}
		return text
	})
	return offered, true
}
