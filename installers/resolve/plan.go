package resolve

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"rocmup/installers/choose"
	"rocmup/installers/source"
	"rocmup/installers/source/hostrepo"
	"rocmup/installers/source/repo"
	"rocmup/internal/fetch"
	"rocmup/internal/plain"
	"rocmup/internal/set"
	"rocmup/manifest"
	"rocmup/rocm"
)

// Plan is every file that a goal's toolchain is made from. Nothing changes it once it is made.
type Plan struct {
	choose.Goal
	// Components are those that the packages give.
	Components []rocm.Component
	Items      []Item
	Lacks      []Lack
	// Omissions are the optional parts of the goal that the build cannot give.
	Omissions []Omission
	// Restored are components that were taken out earlier, and that the others now need.
	Restored []rocm.Component
	// SearchFailure tells of package sources that could not be searched for the goal's libraries.
	SearchFailure error
}

// Item is a package of a plan, with the way to open it.
type Item struct {
	rocm.Package
	Opener repo.Opener
}

// Omission is a component, or a part of one, that a plan goes without.
type Omission struct {
	Component rocm.Component
	// Package is empty if the whole build lacks the component.
	Package string
	// GPU is set if only this GPU goes without it.
	GPU rocm.Target
	// Unmet is set if the package exists, and needs something that cannot be had.
	Unmet *UnmetError
}

// File is the item's download.
func (i Item) File() fetch.File {
	return fetch.File{URL: i.URL, SHA256: i.SHA256, Size: i.Size, Label: i.Name}
}

// Packages lists the plan's files. Their URLs have no passwords.
func (p Plan) Packages() (packages []rocm.Package) {
	for _, item := range p.Items {
		item.URL = fetch.Redact(item.URL)
		packages = append(packages, item.Package)
	}
	return packages
}

// Planner makes plans from one index, for one machine.
type Planner struct {
	choose.Chooser
	Index     repo.Index
	HostRepos iter.Seq[hostrepo.Group]
	Holds     Holds
}

// Plan resolves a goal. A component that an earlier request took out comes back if something now depends on it.
func (p Planner) Plan(goal choose.Goal) (Plan, error) {
	plan, err := p.resolve(goal)
	if err != nil {
		return plan, err
	}
	needed := set.Filter(goal.Selection.Without, func(c rocm.Component) bool { return p.has(plan, c) })
	if len(needed) == 0 {
		return plan, nil
	}
	refused := set.Filter(needed, func(c rocm.Component) bool { return slices.Contains(goal.TakeOut, c) })
	if len(refused) > 0 {
		return Plan{}, p.refuseToTakeOut(plan, refused)
	}
	goal.Selection.Without = set.Without(goal.Selection.Without, needed)
	plan, err = p.Plan(goal)
	plan.Restored = set.Union(plan.Restored, needed)
	return plan, err
}

// resolve leaves out an optional component whose dependencies cannot be had.
func (p Planner) resolve(goal choose.Goal) (Plan, error) {
	profile, _ := p.Manifest.Expand(goal.Selection) // The chooser has checked it.
	plan := Plan{Goal: goal}
	for _, component := range set.Union(p.Manifest.Contents(goal.Build).Lacks(slices.Concat(profile.Prefers, profile.Wants))) {
		plan.Omissions = append(plan.Omissions, Omission{Component: component})
	}
	gpus := p.targets(goal)
	roots := p.roots(goal, gpus)
	request := Request{
		Manifest: p.Manifest, Build: goal.Build, Machine: p.Machine, Host: p.Host, Release: p.Index, Sources: p.HostRepos,
		Holds: p.Holds, Libraries: goal.Libraries, Force: goal.Force, Closed: goal.Closed,
		Also:     slices.Sorted(maps.Keys(goal.Pinned)),
		Accept:   func(candidate *repo.Package) bool { return accepts(goal, candidate) },
		Unwanted: func(name string) bool { return len(gpus) > 0 && isForOtherGPU(name, gpus) },
	}
	for {
		request.Roots = roots
		result, err := Resolve(request)
		if err == nil {
			return plan.complete(result, roots, profile, p.Index)
		}
		unmet, isUnmet := errors.AsType[*UnmetError](err)
		var dropped []rocm.Component
		for _, root := range roots {
			if isUnmet && unmet.Deepest().Failure == nil &&
				slices.ContainsFunc(root.Names, manifest.Patterns{unmet.Package}.Match) {
				dropped = set.Union(dropped, []rocm.Component{root.component})
			}
		}
		if len(dropped) == 0 || len(set.Without(dropped, profile.Needs)) < len(dropped) || slices.Contains(dropped, "") {
			return Plan{}, &IndexError{p.Index.Location(), err}
		}
		for _, component := range dropped {
			plan.Omissions = append(plan.Omissions, Omission{Component: component, Package: unmet.Package, Unmet: unmet})
		}
		roots = set.Filter(roots, func(root Root) bool { return !slices.Contains(dropped, root.component) })
	}
}

func (p Plan) complete(result Result, roots []Root, profile manifest.ProfileDef, index repo.Index) (Plan, error) {
	p.Lacks, p.SearchFailure = result.Lacks, result.SearchFailure
	for i, root := range roots {
		if result.Found[i] {
			p.Components = set.Union(p.Components, root.gives)
		} else {
			p.Omissions = append(p.Omissions, Omission{Component: root.component, Package: root.Names[0], GPU: root.gpu})
		}
	}
	if absent := set.Without(profile.Needs, p.Components); len(absent) > 0 {
		return Plan{}, &IndexError{index.Location(), fmt.Errorf("it has no package for %s", plain.Join(set.Union(absent)))}
	}
	for _, pick := range result.Picks {
		item := itemOf(pick)
		item.SHA256 = cmp.Or(item.SHA256, p.Pinned[item.Name].SHA256)
		p.Items = append(p.Items, item)
	}
	return p, nil
}

func itemOf(pick Pick) Item {
	return Item{Opener: pick.Opener, Package: rocm.Package{
		Name: pick.Name, Version: pick.Version, URL: pick.URL, Size: pick.Size, SHA256: pick.SHA256,
		Type:   string(pick.Opener.Type()),
		Reason: pick.Reason, Supplies: pick.Supplies, ForHost: pick.ForHost, Replaces: pick.Replaces,
		InstalledSize: pick.InstalledSize,
	}}
}

// accepts keeps a plan to its pinned packages, and to one release where an index holds several.
func accepts(goal choose.Goal, p *repo.Package) bool {
	if goal.Build.Shared && source.ReleaseOf(p) != goal.Build.Release.Version {
		return false
	}
	pinned, isPinned := goal.Pinned[p.Name]
	return !isPinned || p.Version == pinned.Version && (p.SHA256 == "" || p.SHA256 == pinned.SHA256)
}
