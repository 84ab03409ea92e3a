package gpus

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"rocmup/internal/set"
)

// Search finds the fewest changes to the variables after which the GPUs are set up well and the goal, if any, is met.
// It tries each on the model, so a fix never trades one finding for another. It prefers changes with which the
// examined program also runs, and is nil if none helps.
func (r *Runtime) Search(goal func(*Runtime) bool) []Setting {
	var candidates [][]Setting
	for _, visibility := range r.visibilityChoices() {
		for _, override := range r.overrideChoices() {
			settings := slices.Concat(override, visibility)
			changed := r.With(settings...)
			// Taking away an override that the libraries need would only bring back the advice to set it.
			if len(settings) > 0 && changed.IsSetUpWell() && (goal == nil || goal(changed)) &&
				(changed.servesFirst() || !r.overrideHelps()) {
				candidates = append(candidates, settings)
			}
		}
	}
	slices.SortStableFunc(candidates, func(a, b []Setting) int { return cmp.Compare(len(a), len(b)) })
	running := set.Filter(candidates, func(settings []Setting) bool { return r.With(settings...).LaunchesProgram() })
	served := set.Filter(candidates, func(settings []Setting) bool { return r.With(settings...).servesFirst() })
	best, _ := set.First(slices.Concat(running, served, candidates))
	return best
}

// Unsetting takes away those of some variables that are set.
func (r *Runtime) Unsetting(names ...string) []Setting {
	return set.Map(set.Filter(names, r.IsSet), func(name string) Setting { return Setting{Name: name, Unset: true} })
}

// Showing leaves only some GPUs visible. HIP's lists go, because they would count afresh among those.
func (r *Runtime) Showing(nodes ...Node) []Setting {
	return append([]Setting{{Name: ROCRVisible, Value: r.Indices(nodes...)}}, r.Unsetting(HIPVisible, CUDAVisible)...)
}

// Indices lists nodes as ROCR_VISIBLE_DEVICES counts them.
func (r *Runtime) Indices(nodes ...Node) string {
	var indices []string
	for i, n := range r.Reachable {
		if slices.ContainsFunc(nodes, n.is) {
			indices = append(indices, strconv.Itoa(i))
		}
	}
	return strings.Join(indices, ",")
}

func (r *Runtime) visibilityChoices() [][]Setting {
	choices := [][]Setting{
		nil, r.Unsetting(HIPVisible), r.Unsetting(ROCRVisible), r.Unsetting(HIPVisible, CUDAVisible),
		r.Unsetting(ROCRVisible, HIPVisible, CUDAVisible),
	}
	// All the cards come first, then each kind alone.
	groups := [][]Node{set.Filter(r.Visible(), func(n Node) bool { return !n.Card.Spec.Integrated })}
	alike := func(a, b Node) bool { return a.Card.Spec.Target == b.Card.Spec.Target }
	for _, n := range slices.CompactFunc(slices.Clone(r.Reachable), alike) {
		groups = append(groups, set.Filter(r.Reachable, func(other Node) bool { return alike(n, other) }))
	}
	for _, group := range groups {
		if len(group) > 0 && len(group) < len(r.Reachable) {
			choices = append(choices, r.Showing(group...))
		}
	}
	return choices
}

func (r *Runtime) overrideChoices() [][]Setting {
	perNode := r.Unsetting(set.Without(r.OverrideVariables(), []string{Override})...)
	choices := [][]Setting{nil, r.Unsetting(r.OverrideVariables()...)}
	for _, g := range r.Cards {
		for _, value := range set.Without(r.GoodOverrides(g), []string{r.Env[Override]}) {
			choices = append(choices, append([]Setting{{Name: Override, Value: value}}, perNode...))
			if name := r.nodeOverride(g); name != Override && len(r.Cards) > 1 {
				choices = append(choices, []Setting{{Name: name, Value: value}})
			}
		}
	}
	return choices
}

// IsSetUpWell reports whether the variables leave a program some GPU, and draw no finding.
func (r *Runtime) IsSetUpWell() bool {
	_, aborts := r.Aborting()
	if aborts || len(r.Reachable) > 0 && len(r.Visible()) == 0 || slices.ContainsFunc(r.OverrideVariables(), r.IsMalformed) {
		return false
	}
	hasCard := slices.ContainsFunc(r.Reachable, func(n Node) bool { return n.Card.IsUsableCard() && r.Drives(n.Card) })
	return !slices.ContainsFunc(r.InView(), func(g Card) bool {
		return r.IsWronglyOverridden(g) || hasCard && g.Spec.Integrated && r.IsVisible(g)
	})
}

func (r *Runtime) servesFirst() bool {
	g, found := set.First(r.InUse())
	if n, visible := set.First(r.Visible()); visible {
		g = n.Card
	}
	return !found || r.Serves(r.Target(g))
}

// overrideHelps reports whether an override is what makes the libraries work on a GPU.
func (r *Runtime) overrideHelps() bool {
	return slices.ContainsFunc(r.InUse(), func(g Card) bool {
		return r.IsOverridden(g) && !r.IsWronglyOverridden(g) && !r.Serves(g.Spec.Target) && r.Serves(r.Target(g))
	})
}
