package installers

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"rocmup/installers/internal/repo"
	"rocmup/installers/internal/resolve"
	"rocmup/internal/fetch"
	"rocmup/internal/plain"
	"rocmup/internal/toolchain"
	"rocmup/internal/version"
	"rocmup/manifest"
)

// Plan is every file that a toolchain is made from.
type Plan struct {
	Build manifest.Build
	// Selection has its profile filled in, and its GPUs where the build needs some.
	Selection toolchain.Selection
	// Components are those that the packages give.
	Components []toolchain.Component

	items []item
}

// item is a package of a plan, with the way to open it.
type item struct {
	toolchain.Package
	format repo.Format
}

func (i item) file() fetch.File {
	return fetch.File{URL: i.URL, SHA256: i.SHA256, Size: i.Size, Label: i.Name}
}

func filesOf(items []*item) []fetch.File {
	files := make([]fetch.File, len(items))
	for i, item := range items {
		files[i] = item.file()
	}
	return files
}

// vouch opens the item's downloaded file, which checks a package's own signature.
func (i item) vouch(path string) error {
	payload, err := i.format.Open(path)
	if err != nil {
		return err
	}
	return payload.Close()
}

// Packages lists the plan's files. Their URLs have no passwords.
func (p *Plan) Packages() (packages []toolchain.Package) {
	for _, item := range p.items {
		item.URL = fetch.Redact(item.URL)
		packages = append(packages, item.Package)
	}
	return packages
}

// target is what to make a plan for.
type target struct {
	build     manifest.Build
	selection toolchain.Selection
	// anyPatch lets the index choose the patch of a release that the manifest does not list.
	anyPatch bool
	// pinned holds, by name, the ROCm packages that must be these and no others.
	pinned map[string]toolchain.Package
}

// plan resolves a target. Its errors name the release.
func (in *Installer) plan(ctx context.Context, t target) (*Plan, error) {
	plan := &Plan{Build: t.build, Selection: t.selection}
	plan.Selection.Profile = cmp.Or(plan.Selection.Profile, manifest.DefaultProfile)
	if t.build.Release.Unlisted {
		in.say("ROCm %s is newer than this rocmup's manifest, which ends at %s; trying it by that release's rules",
			t.build.Release.Version.Series(), in.options.Manifest.Newest().Version)
	}
	if err := in.settleGPUs(plan); err != nil {
		return nil, err
	}
	if err := in.resolve(ctx, plan, t); err != nil {
		return nil, in.explain(t.build, err)
	}
	return plan, nil
}

// settleGPUs takes the machine's GPUs if the chosen components come per GPU and none was named.
func (in *Installer) settleGPUs(plan *Plan) error {
	contents := in.options.Manifest.Contents(plan.Build)
	perGPU := slices.DeleteFunc(in.components(plan.Build, plan.Selection), func(component toolchain.Component) bool {
		return !slices.ContainsFunc(contents.Components[component], manifest.PackageName.PerGPU)
	})
	if len(plan.Selection.GPUs) > 0 || len(perGPU) == 0 && plan.Build.Format != manifest.Tar {
		return nil
	}
	if plan.Selection.GPUs = in.machineTargets(); len(plan.Selection.GPUs) > 0 {
		return nil
	}
	return fmt.Errorf("%s has %s for each GPU apart, and no AMD GPU is in sight\n\tname the GPUs, as in: --gpu gfx90a,gfx1100",
		describe(plan.Build), cmp.Or(plain.Join(perGPU), "a file"))
}

func (in *Installer) resolve(ctx context.Context, plan *Plan, t target) error {
	index, err := in.ownIndex(ctx, plan)
	if err != nil {
		return err
	}
	if t.anyPatch && plan.Build.Release.Unlisted && plan.Build.Shared {
		if plan.Build.Release.Version, err = newestPatch(index, plan.Build.Release.Version); err != nil {
			return err
		}
	}
	roots, rootComponents := in.roots(plan, index)
	result, err := resolve.Resolve(resolve.Request{
		Manifest: in.options.Manifest, Build: plan.Build, Machine: in.options.Machine, Host: in.host,
		Release:  index,
		Accept:   func(p *repo.Package) bool { return isOfRelease(p, plan.Build) && t.allows(p) },
		Sources:  in.dependencySources(ctx),
		Unwanted: func(name string) bool { return isForOtherGPU(name, plan.Selection.GPUs) },
		Roots:    roots,
	})
	if err != nil {
		return &indexError{location: index.Location(), cause: cmp.Or(ctx.Err(), err)}
	}
	for i, found := range result.Found {
		if found {
			plan.Components = append(plan.Components, rootComponents[i]...)
		}
	}
	plan.Components = tidy(plan.Components)
	set, _ := in.options.Manifest.Expand(plan.Selection) // normalise has checked it.
	if absent := without(set.Needs, plan.Components); len(absent) > 0 {
		return &indexError{location: index.Location(), cause: fmt.Errorf("it has no package for %s", plain.Join(tidy(absent)))}
	}
	for _, pick := range result.Picks {
		plan.items = append(plan.items, item{format: pick.Format, Package: toolchain.Package{
			Name: pick.Name, Version: pick.Version, URL: pick.URL, Size: pick.Size, Reason: pick.Reason, ForHost: pick.ForHost,
			SHA256: cmp.Or(pick.SHA256, t.pinned[pick.Name].SHA256), Replaces: pick.Replaces, InstalledSize: pick.InstalledSize,
		}})
	}
	in.warnOf(result.Lacks)
	return nil
}

func (in *Installer) ownIndex(ctx context.Context, plan *Plan) (repo.Index, error) {
	if plan.Build.Format == manifest.Tar {
		return in.tarballIndex(plan)
	}
	return in.releaseIndex(ctx, plan.Build)
}

// roots lists the packages that the selection names, and the components that each one gives.
func (in *Installer) roots(plan *Plan, index repo.Index) (roots []resolve.Root, gives [][]toolchain.Component) {
	components := in.components(plan.Build, plan.Selection)
	if plan.Build.Format == manifest.Tar {
		return []resolve.Root{{Names: index.Names(), Reason: "holds every component"}}, [][]toolchain.Component{components}
	}
	contents := in.options.Manifest.Contents(plan.Build)
	for _, component := range components {
		for i, name := range contents.Components[component] {
			gpus := []toolchain.Target{""}
			if name.PerGPU() {
				gpus = plan.Selection.GPUs
			}
			for _, gpu := range gpus {
				roots = append(roots, resolve.Root{Names: name.Spellings(plan.Build, gpu), Optional: name.Optional(), Reason: "component " + string(component)})
				// A component's first package is the component; the others are its extras.
				if gives = append(gives, nil); i == 0 {
					gives[len(gives)-1] = []toolchain.Component{component}
				}
			}
		}
	}
	return roots, gives
}

func (t target) allows(p *repo.Package) bool {
	pinned, isPinned := t.pinned[p.Name]
	return !isPinned || p.Version == pinned.Version && (p.SHA256 == "" || p.SHA256 == pinned.SHA256)
}

// isOfRelease keeps a plan to one release where an index holds several.
func isOfRelease(p *repo.Package, build manifest.Build) bool {
	return !build.Shared || releaseOf(p) == build.Release.Version
}

func releaseOf(p *repo.Package) version.Version {
	release, _ := version.Parse(p.Version[strings.IndexByte(p.Version, ':')+1:]) // What is no version belongs to no release.
	return release
}

// newestPatch finds a series' newest release in an index that holds several.
func newestPatch(index repo.Index, newest version.Version) (version.Version, error) {
	for _, name := range index.Names() {
		packages, err := index.Named(name)
		if err != nil {
			return newest, err
		}
		for _, p := range packages {
			if release := releaseOf(p); release.Series() == newest.Series() && release.Compare(newest) > 0 {
				newest = release
			}
		}
	}
	return newest, nil
}

var gpuSuffix = regexp.MustCompile(`-(gfx[0-9a-fx]+)$`)

// isForOtherGPU spots what a package for all GPUs would pull in beside the chosen ones.
func isForOtherGPU(name string, gpus []toolchain.Target) bool {
	suffix := gpuSuffix.FindStringSubmatch(name)
	return suffix != nil && !slices.ContainsFunc(gpus, manifest.Family(suffix[1]).Holds)
}
