package resolve

import (
	"fmt"
	"slices"
	"strings"

	"rocmup/internal/fault"
	"rocmup/internal/plain"
	"rocmup/internal/set"
	"rocmup/manifest"
	"rocmup/rocm"
)

// has reports whether a plan holds the main package of a component, for whatever reason.
func (p Planner) has(plan Plan, component rocm.Component) bool {
	return slices.ContainsFunc(p.rootsOf(plan.Goal, []rocm.Component{component}, p.targets(plan.Goal)),
		func(root Root) bool {
			return root.gives != nil &&
				slices.ContainsFunc(plan.Items, func(item Item) bool { return manifest.Patterns(root.Names).Match(item.Name) })
		})
}

// refuseToTakeOut names the components of a plan that hold others in it.
func (p Planner) refuseToTakeOut(plan Plan, held []rocm.Component) error {
	if len(p.Manifest.Contents(plan.Build).Whole) > 0 {
		return fault.Errorf("%s cannot be taken out, since this build is one file", plain.Join(held)).
			Next("for a build of packages, use --from amd")
	}
	all := p.Components(plan.Build, plan.Selection)
	holders := set.Filter(all, func(component rocm.Component) bool {
		alone := plan.Goal
		alone.Libraries = nil
		alone.Selection.Without = set.Without(all, []rocm.Component{component})
		alone.Selection.Without = append(alone.Selection.Without, plan.Selection.Without...)
		its, _ := p.resolve(alone) // It has resolved with the others.
		return slices.ContainsFunc(held, func(c rocm.Component) bool { return p.has(its, c) })
	})
	if len(holders) == 0 || len(holders) == len(all) {
		return fmt.Errorf("%s cannot be taken out, since the rest needs it", plain.Join(held))
	}
	return fault.Errorf("%s cannot be taken out, since it is needed by %s", plain.Join(held), plain.Join(holders)).
		Next("to take those out too, use: --without %s",
			strings.Join(plain.Strings(set.Union(plan.TakeOut, holders)), ","))
}
