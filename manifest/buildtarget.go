package manifest

import (
	"slices"
	"strings"

	"rocmup/internal/fault"
	"rocmup/internal/plain"
	"rocmup/rocm"
)

// These are facts of LLVM's "User Guide for AMDGPU Backend".
var (
	// genericTargets gives the first LLVM that has each.
	genericTargets = map[rocm.Target]int{
		"gfx9-generic": 19, "gfx9-4-generic": 20, "gfx10-1-generic": 19, "gfx10-3-generic": 19, "gfx11-generic": 19,
		"gfx12-generic": 19,
	}
	// features gives the processors that have each.
	features = map[string]Patterns{
		"sramecc": {"gfx90[68a]", "gfx9[45]?", "gfx9-4-generic", "gfx125?"},
		"xnack":   {"gfx801", "gfx810", "gfx9*", "gfx101?", "gfx10-1-generic", "gfx125?"},
	}
)

// featuresLLVM is the first LLVM that takes features as a part of a target.
const featuresLLVM = 12

// firstLLVM is the first major that compiles for a build target, or zero if that is not known.
func (h Hardware) firstLLVM(target rocm.Target) int {
	gpu, _ := h.GPU(target.Processor())
	first := max(gpu.LLVM, genericTargets[target.Processor()])
	if target != target.Processor() {
		return max(first, featuresLLVM)
	}
	return first
}

// checkFeatures returns a target with its features in the compiler's order.
func (h Hardware) checkFeatures(target rocm.Target) (rocm.Target, error) {
	words := strings.Split(string(target), ":")
	_, isKnown := h.GPU(target.Processor())
	slices.Sort(words[1:])
	for i, word := range words[1:] {
		name := strings.TrimRight(word, "+-")
		switch processors := features[name]; {
		case processors == nil || len(word) != len(name)+1 || strings.HasPrefix(words[i], name):
			return "", fault.Errorf("cannot read the features of %q", target).
				Next("name each once and with its sign, as in: gfx90a:sramecc+:xnack-")
		case (isKnown || target.IsGeneric()) && !processors.Match(words[0]):
			return "", fault.Errorf("%s has no feature %s", words[0], name).Next("name it as %s", words[0])
		}
	}
	return rocm.Target(strings.Join(words, ":")), nil
}

// ParseBuildTargets is ParseTargets for GPUs to build for, which keep their features.
func (h Hardware) ParseBuildTargets(text string, also ...rocm.Target) ([]rocm.Target, error) {
	typed, err := h.parseNames(text, also)
	if err != nil {
		return nil, err
	}
	var targets []rocm.Target
	for _, target := range typed {
		if target, err = h.checkFeatures(target); err != nil {
			return nil, err
		}
		if at := slices.IndexFunc(targets, target.Clashes); at >= 0 {
			return nil, fault.Errorf("no program can be built for both %s", plain.Join([]rocm.Target{targets[at], target})).
				Next("name the same features in each, as in: gfx90a:xnack+,gfx90a:xnack-")
		}
		targets = appendTargets(targets, target)
	}
	return targets, nil
}
