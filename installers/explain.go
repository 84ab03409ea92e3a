package installers

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"rocmup/doctor"
	"rocmup/installers/resolve"
	"rocmup/installers/stage"
	"rocmup/internal/plain"
	"rocmup/internal/set"
	"rocmup/manifest"
	"rocmup/rocm"
	"rocmup/store/tree"
)

// warnOfHardware tells, before any download, of GPUs that the release cannot serve.
func (in *Installer) warnOfHardware(build manifest.Build) {
	for _, finding := range doctor.CheckHardware(in.chooser.Machine, in.options.Manifest, build.Release.Version) {
		in.say("%s", finding)
	}
}

// sayOnce is for what a command would else repeat, because it resolves more than once.
func (in *Installer) sayOnce(subject, format string, args ...any) {
	if !in.said[subject] {
		in.said[subject] = true
		in.say(format, args...)
	}
}

// tellOfGaps says what a plan goes without.
func (in *Installer) tellOfGaps(plan resolve.Plan) {
	for _, lack := range plan.Lacks {
		next := "install it with your package manager"
		if command := in.chooser.Host.CommandFor(lack.Package); command != "" {
			next = "run: " + command
		}
		in.sayOnce(lack.Package.Name, "warning: this machine lacks %s, which %s needs and rocmup cannot supply\n\t%s",
			lack.Package.Name, lack.By, next)
	}
	if len(plan.Restored) > 0 {
		in.sayOnce("restored", "Putting back %s, which the other components need.", plain.Join(plan.Restored))
	}
	for _, name := range in.options.Manifest.IdleCancels() {
		in.sayOnce("cancel "+name, "warning: a site manifest cancels %q, which no fix has\n"+
			"\tfor the fixes, run: rocmup info VERSION", name)
	}
	for _, line := range describeOmissions(plan) {
		in.sayOnce(plan.Build.ToolchainName()+line, "%s", line)
	}
}

func describeOmissions(plan resolve.Plan) (lines []string) {
	var absent []string
	byGPU := map[rocm.Target][]rocm.Component{}
	for _, o := range plan.Omissions {
		switch {
		case o.Unmet != nil:
			lines = append(lines, fmt.Sprintf("warning: going without %s, since %v", o.Component, o.Unmet))
		case !slices.Contains(plan.Components, o.Component):
			absent = append(absent, string(o.Component))
		case o.GPU != "":
			byGPU[o.GPU] = set.Union(byGPU[o.GPU], []rocm.Component{o.Component})
		default:
			absent = append(absent, fmt.Sprintf("%s (part of %s)", o.Package, o.Component))
		}
	}
	if len(absent) > 0 {
		lines = append(lines, fmt.Sprintf("Left out, because this build does not have them: %s.",
			plain.Join(set.Union(absent))))
	}
	for _, gpu := range slices.Sorted(maps.Keys(byGPU)) {
		lines = append(lines, fmt.Sprintf("warning: %s goes without %s: this build has no package for that GPU", gpu,
			plain.Join(byGPU[gpu])))
	}
	return lines
}

// tellOfNoTarget warns, when a toolchain first gets a compiler, that the compiler has nothing to build for.
func (in *Installer) tellOfNoTarget(t, old rocm.Toolchain) {
	hasCompiler := func(t rocm.Toolchain) bool { return slices.Contains(t.Components, "hipcc") }
	if hasCompiler(t) && !hasCompiler(old) && len(t.Selection.Targets())+len(in.chooser.MachineTargets()) == 0 {
		in.say("No AMD GPU was found, so hipcc has no GPU target to build for.\n"+
			"\tpass --offload-arch to it, or run: rocmup install %s --gpu GFX", t.Name)
	}
}

func (in *Installer) tellOfUserFiles(files tree.UserFiles, oldDir string) {
	if len(files.Carried) > 0 {
		in.say("Kept your own files in the toolchain: %s.", firstFew(files.Carried))
	}
	if len(files.Replaced) > 0 {
		in.say("warning: you had changed, deleted or added %s; the toolchain now has the package's files there\n"+
			"\tyours are in %s until gc", firstFew(files.Replaced), oldDir)
	}
}

func firstFew(names []string) string {
	const shown = 5
	if len(names) <= shown {
		return plain.Join(names)
	}
	return fmt.Sprintf("%s and %d more", plain.Join(names[:shown]), len(names)-shown)
}

func (in *Installer) tellOfKernels(build manifest.Build, tree stage.Tree) {
	if len(tree.Receipt.OmittedGPUs) == 0 {
		return
	}
	in.say("Left out the kernel files of %s.", plain.Join(tree.Receipt.OmittedGPUs))
	lacksKernels := func(gpu rocm.Target) bool {
		usable := in.options.Manifest.Hardware.RunnableCode(build, gpu)
		return len(set.Without(usable, tree.Receipt.KernelTargets())) == len(usable)
	}
	if lacking := set.Filter(tree.Toolchain.Selection.Targets(), lacksKernels); len(lacking) > 0 {
		in.say("warning: this release has no kernel files for %s\n\trun: rocmup doctor %s", plain.Join(lacking),
			tree.Toolchain.Name)
	}
}

func joinLines[T fmt.Stringer](items []T, separator string) string {
	lines := make([]string, len(items))
	for i, item := range items {
		lines[i] = item.String()
	}
	return strings.Join(lines, separator)
}
