package rocm

import (
	"slices"
	"strings"
)

// Target is a GPU as the compiler spells it: gfx90a. A build target may also have features, as gfx90a:xnack+ has, or be
// a generic one, whose code runs on a family of GPUs: gfx11-generic.
type Target string

// The words that stand for GPUs wherever a user names some.
const (
	AllGPUs Target = "all"
	AutoGPU Target = "auto"
)

// Processor returns the target without its features.
func (t Target) Processor() Target {
	processor, _, _ := strings.Cut(string(t), ":")
	return Target(processor)
}

// IsGeneric reports whether the target stands for a family of GPUs.
func (t Target) IsGeneric() bool { return strings.HasSuffix(string(t.Processor()), "-generic") }

// Clashes reports whether the compiler refuses the two together. All targets of one processor must name the same features.
func (t Target) Clashes(other Target) bool {
	unsigned := strings.NewReplacer("+", "", "-", "").Replace
	return t.Processor() == other.Processor() && unsigned(string(t)) != unsigned(string(other))
}

// Processors returns the targets without their features.
func Processors(targets []Target) (processors Set[Target]) {
	for _, target := range targets {
		processors = append(processors, target.Processor())
	}
	return SetOf(processors...)
}

// AddTargets returns the union of some build targets, in which a new one replaces the old ones that it clashes with.
func AddTargets(old, added []Target) Set[Target] {
	return SetOf(slices.DeleteFunc(slices.Clone(old), func(t Target) bool { return slices.ContainsFunc(added, t.Clashes) })...).
		With(added)
}

// RemoveTargets returns the build targets that are for none of some processors.
func RemoveTargets(old, processors []Target) Set[Target] {
	return SetOf(slices.DeleteFunc(slices.Clone(old), func(t Target) bool { return slices.Contains(processors, t.Processor()) })...)
}
