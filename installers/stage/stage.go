// Package stage turns a plan into a tree: it fetches, verifies and unpacks the packages, shapes the tree, and has the
// doctor check it. Whether to commit the tree is for the caller to decide.
package stage

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"rocmup/doctor"
	"rocmup/home"
	"rocmup/installers/choose"
	"rocmup/installers/resolve"
	"rocmup/installers/stage/relocate"
	"rocmup/installers/stage/shape"
	"rocmup/internal/fetch"
	"rocmup/internal/progress"
	"rocmup/internal/set"
	"rocmup/machine/host"
	"rocmup/manifest"
	"rocmup/rocm"
	"rocmup/store/tree"
)

// Stager makes trees for one home and machine.
type Stager struct {
	Home     home.Home
	Manifest *manifest.Manifest
	Machine  *host.Machine
	Client   *fetch.Client
	Progress *progress.Reporter
}

// Site is where trees are made: a store.Change, or a directory that is thrown away.
type Site interface {
	// Stage makes an empty directory for a tree of the named toolchain.
	Stage(name string) (id, dir string, err error)
	// Trees lists the trees with which a new one may share files.
	Trees() []string
}

// Tree is a finished tree that is not yet committed.
type Tree struct {
	Dir       string
	Toolchain rocm.Toolchain
	Receipt   rocm.Receipt
	// Findings are what the doctor says of the tree. An error among them means that it would not work.
	Findings []doctor.Finding
	// Unbuildable holds the selected GPUs for which its compiler can make no code.
	Unbuildable []rocm.Target
	// Old is the tree that it was started from, if any.
	Old *tree.Survey
}

// Staging is a tree in the making.
type Staging struct {
	Stager
	// Wanted are the packages that the older tree could not give. The caller may correct where they come from.
	Wanted []resolve.Item

	plan    resolve.Plan
	layout  manifest.Layout
	builder *tree.Builder
	id, dir string
	// old is nil without an older tree.
	old *tree.Survey
	// packages are those of the plan, with what unpacking has shown of them.
	packages []rocm.Package
}

// Begin starts a plan's tree with the packages that the tree in oldDir, if any, has intact.
func (s Stager) Begin(ctx context.Context, site Site, plan resolve.Plan, oldDir string) (_ *Staging, err error) {
	s.Machine = plan.Machine(s.Manifest, s.Machine)
	making := &Staging{Stager: s, plan: plan, layout: s.Manifest.LayoutOf(plan.Build), packages: plan.Packages()}
	if making.id, making.dir, err = site.Stage(plan.Name()); err != nil {
		return nil, err
	}
	if making.builder, err = tree.NewBuilder(making.dir); err != nil {
		return nil, err
	}
	others := tree.Others{Dirs: site.Trees(), IsDraft: oldDir != plan.Base.Dir}
	if others.IsDraft || plan.Base.Name == plan.Name() {
		others.Earlier = oldDir
	}
	if err := making.builder.ShareWith(others); err != nil {
		return nil, fmt.Errorf("cannot write in %s: %w", making.dir, err)
	}
	depth := tree.ByDates
	if plan.Repair && !others.IsDraft {
		depth = tree.ByContents
	}
	if oldDir != "" {
		if making.old, err = tree.Look(ctx, oldDir, depth); err != nil {
			return nil, err
		}
	}
	return making, making.reuse(ctx)
}

// Finish fetches and unpacks the wanted packages, shapes the tree, and has the doctor check it. The verb says to the
// user what that is for.
func (s *Staging) Finish(ctx context.Context, verb string) (Tree, error) {
	plan, dir := s.plan, s.dir
	t := rocm.Toolchain{
		Name: plan.Name(), Version: plan.Build.Release.Version, Source: plan.Build.Source, Build: plan.Build.Platform,
		Selection: plan.Selection, Components: plan.Components, Implied: plan.Implied, Tree: s.id,
		Prefix: s.Home.Prefix(plan.Name()),
	}
	if err := s.unpackWanted(ctx, verb); err != nil {
		return Tree{}, err
	}
	if err := s.builder.Merge(); err != nil {
		return Tree{}, err
	}
	targets, unbuildable := s.buildTargets()
	shaped := t
	shaped.Selection.GPUs = targets
	if err := shape.Finish(s.builder, dir, s.layout, shaped); err != nil {
		return Tree{}, err
	}
	aliased, err := s.linkAliases(dir)
	if err != nil {
		return Tree{}, err
	}
	t.Layout = shape.Describe(dir, s.layout, shaped)
	staged := relocate.Tree{Builder: s.builder, Dir: dir, Manifest: s.Manifest, Build: plan.Build, Toolchain: t}
	if err := staged.Apply(ctx); err != nil {
		return Tree{}, err
	}
	if err := s.builder.Share(ctx); err != nil {
		return Tree{}, err
	}
	findings, hostLibraries := doctor.CheckStaged(s.Machine, s.Manifest, t, dir)
	receipt, err := s.seal(rocm.Receipt{
		HostLibraries: set.Union(hostLibraries, aliased), Prefix: staged.AbsolutePrefix(),
		Excused: excuses(plan, findings), OmittedComponents: plan.Omitted, Runtimes: plan.Runtimes(s.Manifest, s.Machine),
	})
	return Tree{Dir: dir, Toolchain: t, Receipt: receipt, Findings: findings, Unbuildable: unbuildable, Old: s.old}, err
}

// seal completes the receipt, and writes it and the inventory.
func (s *Staging) seal(receipt rocm.Receipt) (rocm.Receipt, error) {
	receipt.Format, receipt.Packages = rocm.ReceiptFormat, s.packages
	receipt.OmittedGPUs = slices.DeleteFunc(receipt.KernelTargets(), s.keeps)
	text, err := json.MarshalIndent(receipt, "", "  ")
	if err != nil {
		return receipt, err
	}
	if err := s.builder.WriteFile(rocm.ReceiptFile, append(text, '\n'), 0o644); err != nil {
		return receipt, err
	}
	return receipt, s.builder.Finish()
}

// Excuse is the name under which --force excuses a finding.
func Excuse(finding doctor.Finding) string { return cmp.Or(finding.MissingLibrary, string(finding.ID)) }

// excuses lists all that a tree lacks. If it is committed nevertheless, that is what was excused.
func excuses(plan resolve.Plan, findings []doctor.Finding) (names rocm.Set[string]) {
	for _, finding := range doctor.Errors(findings) {
		names = append(names, Excuse(finding))
	}
	for _, lack := range plan.Lacks {
		names = append(names, lack.Excuse)
	}
	if plan.Work != choose.Resolve {
		names = append(names, plan.Base.Receipt.Excused...) // Without the index, no dependency has been looked at.
	}
	return rocm.SetOf(names...).Without([]string{""})
}
