package manifest

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"rocmup/internal/fault"
	"rocmup/internal/plain"
	"rocmup/rocm"
	"rocmup/rocm/gpuname"
)

// ParseTargets turns what people type for GPUs into GPU targets, each once and in the order given. It takes gfx
// names, whose features (gfx90a:xnack-) it drops, and product names ("RX 7900 XTX", "mi300x"), separated by commas,
// semicolons or blanks. The words in also, such as "auto" or a GPU that only the kernel knows, are passed through.
func (h Hardware) ParseTargets(text string, also ...rocm.Target) (processors []rocm.Target, _ error) {
	targets, err := h.parseNames(text, also)
	for _, target := range targets {
		processors = appendTargets(processors, target.Processor())
	}
	return processors, err
}

func (h Hardware) parseNames(text string, also []rocm.Target) (targets []rocm.Target, _ error) {
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ';' }) {
		for words := strings.Fields(item); len(words) > 0; {
			found, used := h.leadingName(words, also)
			if used == 0 {
				return nil, h.unknownName(strings.TrimSpace(item), also)
			}
			targets, words = appendTargets(targets, found...), words[used:]
		}
	}
	return targets, nil
}

// leadingName reads the GPU target or the product that some words start with.
func (h Hardware) leadingName(words []string, also []rocm.Target) (targets []rocm.Target, used int) {
	target := rocm.Target(strings.ToLower(words[0]))
	if slices.Contains(slices.Concat(h.targetNames(), also), target.Processor()) {
		return []rocm.Target{target}, 1
	}
	if IsTarget(target.Processor()) && (Sighting{Families: h.Families}).Has(target.Processor()) {
		return []rocm.Target{target}, 1
	}
	return gpuname.Leading(h.products(), words)
}

func (h Hardware) targetNames() []rocm.Target {
	return append(h.KnownTargets(), slices.Sorted(maps.Keys(genericTargets))...)
}

var targetName = regexp.MustCompile(`^gfx[0-9]{1,3}[0-9a-f]{2}$`)

// IsTarget reports whether a name has the form of a GPU target, known or not.
func IsTarget(name rocm.Target) bool { return targetName.MatchString(string(name)) }

func (h Hardware) products() (products []gpuname.Product) {
	for _, gpu := range h.GPUs {
		for _, name := range gpu.Products {
			products = append(products, gpuname.Product{Target: gpu.Target, Name: name})
		}
	}
	return append(products, gpuname.BuiltIn()...)
}

func (h Hardware) unknownName(name string, also []rocm.Target) error {
	known := plain.Strings(slices.Concat(h.targetNames(), also))
	if !strings.HasPrefix(strings.ToLower(name), "gfx") {
		for _, product := range h.products() {
			known = append(known, product.Name)
		}
	}
	return fault.Errorf("there is no GPU target %q; the nearest are %s", name, plain.Join(plain.Nearest(name, known))).
		Next("name a GPU as gfx1100 or as \"RX 7900 XTX\"; for a newer one, run: rocmup list --available --refresh")
}
