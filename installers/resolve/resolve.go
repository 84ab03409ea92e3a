// Package resolve turns a goal into a plan: it follows dependencies from the packages that were asked for to all that
// must be unpacked. Release packages come from the build's index. The rest are left to the host, or taken from the host's
// sources where it lacks them.
package resolve

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"rocmup/installers/choose"
	"rocmup/installers/source/hostrepo"
	"rocmup/installers/source/repo"
	"rocmup/internal/set"
	"rocmup/machine/host"
	"rocmup/manifest"
	"rocmup/rocm"
)

// Request is all that a resolution depends on.
type Request struct {
	Manifest *manifest.Manifest
	Build    manifest.Build
	Machine  *host.Machine
	Host     manifest.Host
	// Release holds the release packages, of which Accept picks those that may be used.
	Release repo.Index
	Accept  func(*repo.Package) bool
	// Sources yields the host's package sources, the most fitting first. It is
	// walked only as far as a dependency needs.
	Sources iter.Seq[hostrepo.Group]
	// Unwanted matches dependencies to leave out, such as other GPUs' kernels.
	Unwanted func(name string) bool
	Roots    []Root
	// Fixed are picked before anything else, and never replaced. With Closed, the roots must be among them.
	Fixed  []Pick
	Closed bool
	// Libraries are those that a staged tree lacked. Holds looks for them inside packages.
	Libraries []choose.Library
	Holds     Holds
	// Excuses, if set, says of a dependency that it may go unmet.
	Excuses func(name string) bool
}

// Root is a package that was asked for, by any of its names.
type Root struct {
	Names    []string
	Optional bool
	Reason   string
	// gives lists the components that are there if it is.
	gives []rocm.Component
	// component and gpu are what it is for.
	component rocm.Component
	gpu       rocm.Target
}

// Pick is a package to unpack.
type Pick struct {
	*repo.Package
	Reason string
	// ForHost marks a dependency that is no release package.
	ForHost bool
	// Supplies is the library for whose sake it was added, if no package declares it.
	Supplies string
	// fixed is set for one of Request.Fixed.
	fixed *Item
}

// Lack is something that the host should have, and that no source could give.
type Lack struct {
	Package manifest.HostPackage
	// By is the package that asks for it.
	By string
	// Excuse is the dependency's name, if it would have failed the plan without Request.Excuses.
	Excuse string
}

// Result is a closed set of packages.
type Result struct {
	Picks []Pick
	// Found says of each root whether the index had it.
	Found []bool
	Lacks []Lack
	// Needs holds, by a pick's name, the picks that meet its dependencies, and Answers the roots' names that it provides.
	Needs, Answers map[string][]string
	// SearchFailure says why a library could not be looked for everywhere, or not be taken.
	SearchFailure error
}

// errRestart says that a bound was learned which rules out an earlier pick.
var errRestart = errors.New("restart")

// Resolve returns the packages that the roots need.
func Resolve(request Request) (Result, error) {
	r := &resolver{
		Request:  request,
		contents: request.Manifest.Contents(request.Build),
		fixes:    request.Manifest.FixesFor(request.Build, request.Host),
		system:   hostrepo.ReadInstalled(request.Machine),
		bounds:   map[string][]repo.Relation{},
	}
	// Every restart adds a bound that was not there, and an index has only so many.
	for {
		r.result = Result{Needs: map[string][]string{}, Answers: map[string][]string{}}
		r.offers, r.dead = map[string][]int{}, map[string]error{}
		if err := r.resolveRoots(); !errors.Is(err, errRestart) {
			return r.result, err
		}
	}
}

type resolver struct {
	Request
	contents manifest.Era
	fixes    []manifest.Fix
	system   hostrepo.Installed
	// bounds holds, by name, the relations that a pick has turned out to need.
	bounds map[string][]repo.Relation

	result Result
	// offers holds, by name, the places in Picks of the packages that are or provide it.
	offers map[string][]int
	// dead holds, by URL, the packages that cannot be had, so that no failure is explored twice.
	dead map[string]error
}

// resolveRoots picks every root before any dependency, so that a root serves
// where it is one of several alternatives.
func (r *resolver) resolveRoots() error {
	for _, pick := range r.Fixed {
		r.add(pick)
	}
	for _, root := range r.Roots {
		found, err := r.pickRoot(root)
		if err != nil {
			return err
		}
		r.result.Found = append(r.result.Found, found)
	}
	for _, pick := range slices.Clone(r.result.Picks) {
		if err := r.expand(pick); err != nil {
			return err
		}
	}
	for _, library := range r.Libraries {
		if err := r.supply(library); err != nil {
			return err
		}
	}
	return nil
}

func (r *resolver) pickRoot(root Root) (bool, error) {
	for _, name := range root.Names {
		if r.picked(name) != nil {
			return true, nil
		}
		candidates, err := r.candidates(r.Release, repo.Relation{Name: name}, r.Accept)
		if err != nil {
			return false, err
		}
		if r.Closed {
			candidates = set.Filter(candidates, func(p *repo.Package) bool { return r.picked(p.Name) != nil })
		}
		if len(candidates) == 0 {
			continue
		}
		best := candidates[0]
		if r.picked(best.Name) == nil {
			r.add(Pick{Package: best, Reason: root.Reason})
		}
		if !strings.EqualFold(best.Name, name) {
			r.result.Answers[best.Name] = append(r.result.Answers[best.Name], name)
		}
		return true, nil
	}
	if root.Optional {
		return false, nil
	}
	return false, &AbsentError{Root: root}
}

// expand meets every dependency of a pick. One of an installed package may go unmet: the toolchain has done without.
func (r *resolver) expand(pick Pick) error {
	for _, need := range r.needs(pick) {
		if pick.fixed != nil && r.isSettled(need) {
			continue
		}
		err := r.meet(need)
		lack, name := Lack{Package: manifest.HostPackage{Name: need.String()}, By: pick.Name}, need.Dependency[0].Name
		switch _, isUnmet := errors.AsType[*UnmetError](err); {
		case isUnmet && !pick.ForHost && r.Excuses != nil && r.Excuses(name):
			lack.Excuse = name
			r.result.Lacks = append(r.result.Lacks, lack)
		case isUnmet && pick.fixed != nil && pick.fixed.Installed:
			r.result.Lacks = append(r.result.Lacks, lack)
		case err != nil:
			return err
		}
	}
	return nil
}

// isSettled reports whether a dependency of a fixed package is left as it is. Its relations are those of the index of
// today, so they bind no version and bring no release package, except that of a GPU which is being added.
func (r *resolver) isSettled(need need) bool {
	if slices.ContainsFunc(need.Dependency, func(relation repo.Relation) bool {
		return r.isMet(need, repo.Relation{Name: relation.Name})
	}) {
		return true
	}
	return slices.ContainsFunc(need.Dependency, func(relation repo.Relation) bool {
		named, _ := r.Release.Named(relation.Name) // A damaged entry is nobody's concern here.
		isOfRelease := r.contents.Own.Match(relation.Name) || r.holdsOnlyROCm() && len(named) > 0
		return isOfRelease && (r.Closed || !gpuSuffix.MatchString(relation.Name))
	})
}

func (r *resolver) meet(need need) error {
	if r.wantsHeaders(need) {
		return r.meetHeaders(need)
	}
	if r.isAnyMet(need, need.Dependency) {
		return nil
	}
	unmet := &UnmetError{Package: need.by.Name, Dependency: need.Dependency}
	var elsewhere repo.Dependency
	for _, relation := range need.Dependency {
		isOfRelease := r.contents.Own.Match(relation.Name)
		if isOfRelease || r.holdsOnlyROCm() {
			if taken, err := r.take(r.Release, relation, need, false, unmet); taken || err != nil {
				return err
			}
		}
		if isOfRelease && hostrepo.IsSoname(relation.Name) {
			return nil // Many of AMD's rpms do not list what they provide. The check of the staged tree decides.
		} else if isOfRelease {
			unmet.reject(relation, "the release has no such package")
			continue
		}
		switch presence, installed := r.onHost(relation, need.by); presence {
		case present:
			return nil
		case tooOld:
			unmet.reject(relation, fmt.Sprintf("this machine has %s, and a newer one beside it would shadow that", installed))
			unmet.Command = r.Host.InstallCommand(relation.Name)
		case absent:
			elsewhere = append(elsewhere, relation)
		}
	}
	return r.fetchForHost(need, elsewhere, unmet)
}

// take picks the best candidate whose own dependencies can be met.
func (r *resolver) take(index repo.Index, relation repo.Relation, need need, forHost bool, unmet *UnmetError) (bool, error) {
	accept := r.Accept
	if forHost {
		accept = func(p *repo.Package) bool { return !r.contents.Own.Match(p.Name) }
	} else if hostrepo.IsSoname(relation.Name) && !r.contents.Own.Match(relation.Name) {
		accept = func(p *repo.Package) bool { return r.Accept(p) && !r.bundles(p) }
	}
	candidates, err := r.candidates(index, relation, accept)
	if err != nil {
		return false, err
	}
	for _, candidate := range candidates {
		if earlier := r.picked(candidate.Name); earlier != nil {
			isNamed := strings.EqualFold(candidate.Name, relation.Name)
			switch {
			case earlier.fixed != nil && (forHost || !isNamed):
				r.link(need, earlier.Name)
				return true, nil
			case earlier.fixed != nil:
				unmet.reject(relation, "the toolchain has version "+earlier.Version+", and the server has moved on")
				unmet.Command = "rocmup update " + r.Build.ToolchainName()
			case isNamed:
				key := strings.ToLower(relation.Name)
				r.bounds[key] = append(r.bounds[key], relation)
				return false, errRestart
			}
			continue
		}
		err := r.try(Pick{Package: candidate, Reason: need.reason, ForHost: forHost})
		deeper, isUnmet := errors.AsType[*UnmetError](err)
		if err == nil {
			r.link(need, candidate.Name)
		}
		if !isUnmet {
			return err == nil, err
		}
		unmet.Causes = append(unmet.Causes, deeper)
	}
	if earlier := r.picked(relation.Name); earlier != nil {
		unmet.reject(relation, "the other packages need version "+earlier.Version)
	}
	return false, nil
}

// try adds a pick and all that it needs, or nothing.
func (r *resolver) try(pick Pick) error {
	if err := r.dead[pick.URL]; err != nil {
		return err
	}
	before := r.result
	r.add(pick)
	err := r.expand(pick)
	if err != nil {
		r.dead[pick.URL] = err
		for _, undone := range r.result.Picks[len(before.Picks):] {
			for _, name := range namesOf(undone.Package) {
				r.offers[name] = r.offers[name][:len(r.offers[name])-1]
			}
		}
		r.result = before
	}
	return err
}

func (r *resolver) add(pick Pick) {
	for _, name := range namesOf(pick.Package) {
		r.offers[name] = append(r.offers[name], len(r.result.Picks))
	}
	r.result.Picks = append(r.result.Picks, pick)
}

func (r *resolver) picked(name string) *Pick {
	for _, place := range r.offers[strings.ToLower(name)] {
		if pick := r.result.Picks[place]; strings.EqualFold(pick.Name, name) {
			return &pick
		}
	}
	return nil
}

// isMet reports whether a pick satisfies a relation, and then records that the need is for that one.
func (r *resolver) isMet(need need, relation repo.Relation) bool {
	for _, place := range r.offers[strings.ToLower(relation.Name)] {
		if pick := r.result.Picks[place]; satisfies(pick.Package, relation) {
			r.link(need, pick.Name)
			return true
		}
	}
	return false
}

func (r *resolver) isAnyMet(need need, relations repo.Dependency) bool {
	return slices.ContainsFunc(relations, func(relation repo.Relation) bool { return r.isMet(need, relation) })
}

func (r *resolver) link(need need, name string) {
	if need.by.Package != nil {
		r.result.Needs[need.by.Name] = append(r.result.Needs[need.by.Name], name)
	}
}
