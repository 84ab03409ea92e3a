package installers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"rocmup/installers/internal/shape"
	"rocmup/internal/archive"
	"rocmup/internal/checksum"
	"rocmup/internal/fetch"
	"rocmup/internal/plain"
	"rocmup/internal/progress"
	"rocmup/internal/store"
	"rocmup/internal/toolchain"
	"rocmup/internal/tree"
	"rocmup/manifest"
)

// staging is a tree in the making.
type staging struct {
	*Installer
	plan    *Plan
	layout  manifest.Layout
	builder *tree.Builder
	// kept holds the GPUs whose kernel files go in. Empty, it holds all.
	kept []toolchain.Target
}

// build makes a plan's tree, checks it and puts it into the change.
func (in *Installer) build(ctx context.Context, change *store.Change, plan *Plan) error {
	if err := in.stage(ctx, change, plan); err != nil {
		return in.explain(plan.Build, err)
	}
	return nil
}

func (in *Installer) stage(ctx context.Context, change *store.Change, plan *Plan) error {
	t := in.toolchainOf(plan)
	id, dir, err := change.Stage(t.Name)
	if err != nil {
		return err
	}
	old, _ := change.State().Named(t.Name)
	had := in.receiptOf(old)
	s := staging{Installer: in, plan: plan, layout: in.options.Manifest.LayoutOf(plan.Build), kept: in.keptTargets(t, had)}
	if s.builder, err = tree.NewBuilder(dir); err != nil {
		return err
	}
	wanted, err := s.reuse(ctx, in.options.Home.Tree(old.Tree), had)
	if err != nil {
		return err
	}
	if err := s.unpackAll(ctx, wanted); err != nil {
		return err
	}
	if err := shape.Finish(s.builder, dir, s.layout, t); err != nil {
		return err
	}
	t.Tree, t.Layout = id, shape.Describe(dir, s.layout, t)
	hostLibraries, err := in.checkStaged(t, dir)
	if err != nil {
		return err
	}
	if err := s.seal(hostLibraries); err != nil {
		return err
	}
	change.Put(t)
	return nil
}

// keptTargets adds to a toolchain's GPUs those that they may have to pass for, and
// those whose kernels it has had so far: another project may run on them.
func (in *Installer) keptTargets(t toolchain.Toolchain, had toolchain.Receipt) []toolchain.Target {
	if len(t.Selection.GPUs) == 0 {
		return nil
	}
	kept := slices.Concat(t.Selection.GPUs, without(kernelTargets(had.Packages), had.OmittedGPUs))
	for _, target := range t.Selection.GPUs {
		if gpu, known := in.options.Manifest.Hardware.GPU(target); known && !gpu.WorksWith(t.Version) {
			kept = append(kept, gpu.StandIns(t.Version)...)
		}
	}
	return tidy(kept)
}

func kernelTargets(packages []toolchain.Package) (targets []toolchain.Target) {
	for _, p := range packages {
		targets = append(targets, p.Kernels...)
	}
	return tidy(targets)
}

func (s staging) keeps(target toolchain.Target) bool {
	return len(s.kept) == 0 || slices.Contains(s.kept, target)
}

// reuse links the packages that an older tree has intact, and returns the rest.
func (s staging) reuse(ctx context.Context, oldDir string, old toolchain.Receipt) (wanted []*item, _ error) {
	had := byName(old.Packages)
	var inventory tree.Inventory
	if len(had) > 0 {
		inventory, _ = tree.ReadInventory(oldDir) // Without one nothing is reused.
	}
	for i := range s.plan.items {
		item := &s.plan.items[i]
		was, reused := had[item.Name]
		reused = reused && was.SHA256 == item.SHA256 && was.ForHost == item.ForHost &&
			!slices.ContainsFunc(was.Kernels, func(target toolchain.Target) bool { return slices.Contains(old.OmittedGPUs, target) && s.keeps(target) })
		if reused {
			var err error
			if reused, err = s.builder.Reuse(ctx, oldDir, inventory, item.Name); err != nil {
				return nil, err
			}
		}
		if reused {
			item.Kernels = was.Kernels
		} else {
			wanted = append(wanted, item)
		}
	}
	return wanted, nil
}

func (s staging) unpackAll(ctx context.Context, wanted []*item) error {
	size := s.sizeOf(wanted)
	if len(wanted) > 0 {
		s.say("Installing %s: %s", describe(s.plan.Build), size)
	}
	if err := s.checkSpace(size, len(s.kept) > 0); err != nil {
		return err
	}
	task := s.options.Progress.Start("unpacking", size.unpacked)
	defer task.Done()
	err := s.client.GetAll(ctx, filesOf(wanted), func(i int, path string) error { return s.unpack(ctx, wanted[i], path, task) })
	if err != nil {
		return err
	}
	return s.builder.Settle()
}

func (s staging) unpack(ctx context.Context, item *item, path string, task *progress.Task) error {
	open := func() (tree.Payload, error) { return item.format.Open(path) }
	payload, err := open()
	if err != nil {
		err = fmt.Errorf("cannot open %s from %s: %w", item.Name, fetch.Redact(s.client.Rewrite(item.URL)), err)
	} else {
		defer payload.Close()
		err = s.builder.Unpack(ctx, tree.Source{
			Package: item.Name, Payload: payload, Reopen: open, DeclaredSize: item.InstalledSize,
			Replaces: item.Replaces, Place: s.placer(item), Progress: task,
		})
	}
	if item.SHA256 != "" {
		return err
	}
	if errors.Is(err, archive.ErrDamaged) {
		s.client.Forget(item.file()) // With no hash, only this shows a bad download.
	}
	if err == nil {
		item.SHA256, err = checksum.File(ctx, path)
	}
	return err
}

// placer says where a package's files go, and notes the GPUs that it has files for.
func (s staging) placer(item *item) func(string) (string, bool) {
	if item.ForHost {
		return shape.PlaceForHost
	}
	// Outside their root, AMD's packages hold only what ties them into the system.
	keepRest := s.plan.Build.Source == toolchain.Distro || s.plan.Build.Format == manifest.Tar
	return func(archivePath string) (string, bool) {
		treePath, keep := shape.PlaceOwn(s.layout.Roots, archivePath, keepRest)
		if target, isKernel := shape.KernelTarget(s.layout.KernelDirs, treePath); keep && isKernel {
			if !slices.Contains(item.Kernels, target) {
				item.Kernels = append(item.Kernels, target)
			}
			keep = s.keeps(target)
		}
		return treePath, keep
	}
}

// seal writes the receipt and the inventory.
func (s staging) seal(hostLibraries []string) error {
	receipt := toolchain.Receipt{Format: toolchain.ReceiptFormat, Packages: s.plan.Packages(), HostLibraries: hostLibraries}
	found := kernelTargets(receipt.Packages)
	if receipt.OmittedGPUs = slices.DeleteFunc(slices.Clone(found), s.keeps); len(receipt.OmittedGPUs) > 0 {
		s.say("Left out the kernel files of %s.", plain.Join(receipt.OmittedGPUs))
		if lacking := without(s.plan.Selection.GPUs, found); len(lacking) > 0 {
			s.say("warning: this release has no kernel files for %s\n\trun: rocmup doctor %s", plain.Join(lacking), s.plan.Build.ToolchainName())
		}
	}
	text, err := json.MarshalIndent(receipt, "", "  ")
	if err != nil {
		return err
	}
	if err := s.builder.WriteFile(toolchain.ReceiptFile, append(text, '\n'), 0o644); err != nil {
		return err
	}
	return s.builder.Finish()
}
