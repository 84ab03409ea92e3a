// Package stage turns a plan into a tree: it fetches, verifies and unpacks the packages, shapes the tree, and has the
// doctor check it. Whether to commit the tree is for the caller to decide.
package stage

import (
	"context"
	"encoding/json"
	"slices"

	"golang.org/x/sync/errgroup"

	"rocmup/doctor"
	"rocmup/home"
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
	Purpose  Purpose
}

// Purpose is what a tree is made for, as the verb that the user sees.
type Purpose string

// The purposes. A repair trusts nothing of the old tree that it has not read, and a check makes a tree to throw away.
const (
	Install Purpose = "Installing"
	Repair  Purpose = "Repairing"
	Check   Purpose = "Checking"
)

// Tree is a finished tree that is not yet committed.
type Tree struct {
	// Toolchain lacks only its Tree, which the store gives.
	Toolchain rocm.Toolchain
	Receipt   rocm.Receipt
	// Findings are what the doctor says of the tree. An error among them means that it would not work.
	Findings []doctor.Finding
	// Unbuildable holds the selected GPUs for which its compiler can make no code.
	Unbuildable []rocm.Target
	UserFiles   tree.UserFiles
}

// staging is a tree in the making.
type staging struct {
	Stager
	plan    resolve.Plan
	layout  manifest.Layout
	builder *tree.Builder
	// packages are those of the plan, with what unpacking has shown of them.
	packages []rocm.Package
	// kept holds the GPUs whose kernel files go in, or nothing if all do. Those of dropped stay out.
	kept, dropped []rocm.Target
}

// Build fills the empty directory dir. Packages that the tree in oldDir has intact are linked from there.
func (s Stager) Build(ctx context.Context, plan resolve.Plan, dir, oldDir string) (_ Tree, err error) {
	name := plan.Build.ToolchainName()
	t := rocm.Toolchain{
		Name: name, Version: plan.Build.Release.Version, Source: plan.Build.Source, Build: plan.Build.Platform,
		Selection: plan.Selection, Components: plan.Components, Prefix: s.Home.Prefix(name),
	}
	old, _ := rocm.ReadReceipt(oldDir) // Without one, nothing is reused.
	making := &staging{Stager: s, plan: plan, layout: s.Manifest.LayoutOf(plan.Build), packages: plan.Packages()}
	making.kept, making.dropped = making.keptTargets(old), making.droppedTargets()
	if making.builder, err = tree.NewBuilder(dir); err != nil {
		return Tree{}, err
	}
	making.builder.TrustDates = s.Purpose != Repair
	inventory, _ := tree.ReadInventory(oldDir) // Without one, nothing is reused.
	if err := making.unpackAll(ctx, dir, oldDir, old, inventory); err != nil {
		return Tree{}, err
	}
	// Merging keeps one core busy, and another can look through the old tree meanwhile.
	var additions []string
	var merging errgroup.Group
	if s.Purpose == Install {
		merging.Go(func() (err error) {
			additions, err = inventory.Additions(oldDir)
			return err
		})
	}
	merging.Go(making.builder.Merge)
	if err := merging.Wait(); err != nil {
		return Tree{}, err
	}
	targets, unbuildable := making.buildTargets()
	shaped := t
	shaped.Selection.GPUs = targets
	if err := shape.Finish(making.builder, dir, making.layout, shaped); err != nil {
		return Tree{}, err
	}
	aliased, err := making.linkAliases(dir)
	if err != nil {
		return Tree{}, err
	}
	t.Layout = shape.Describe(dir, making.layout, shaped)
	staged := relocate.Tree{Builder: making.builder, Dir: dir, Manifest: s.Manifest, Build: plan.Build, Toolchain: t}
	if err := staged.Apply(ctx); err != nil {
		return Tree{}, err
	}
	if s.Purpose != Check {
		if _, err := making.builder.Share(ctx, s.Home.Trees()); err != nil {
			return Tree{}, err
		}
	}
	findings, hostLibraries := doctor.CheckStaged(s.Machine, s.Manifest, t, dir)
	var userFiles tree.UserFiles
	if s.Purpose == Install {
		if userFiles, err = making.builder.Carry(ctx, oldDir, additions); err != nil {
			return Tree{}, err
		}
	}
	receipt, err := making.seal(rocm.Receipt{
		HostLibraries: set.Union(hostLibraries, aliased), Prefix: staged.AbsolutePrefix(),
		Forced: plan.Force && len(doctor.Errors(findings))+len(plan.Lacks) > 0,
	})
	return Tree{Toolchain: t, Receipt: receipt, Findings: findings, Unbuildable: unbuildable, UserFiles: userFiles}, err
}

// seal completes the receipt, and writes it and the inventory.
func (s *staging) seal(receipt rocm.Receipt) (rocm.Receipt, error) {
	receipt.Format, receipt.Packages = rocm.ReceiptFormat, s.packages
	for _, omission := range s.plan.Omissions {
		receipt.OmittedComponents = set.Union(receipt.OmittedComponents,
			set.Without([]rocm.Component{omission.Component}, s.plan.Components))
	}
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
